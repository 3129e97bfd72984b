"""Paint, draw, drag a patch or use the camera, and see the opinion change."""

import streamlit as st

from pages.parts.controls.canvas import brush_controls, painted
from pages.parts.controls.options import method_control, request_controls
from pages.parts.image_page import Bench, ending_on_bad_input
from pages.parts.pickers.image import pick_second_image
from pages.parts.results.charts import show_maps, show_warnings
from pages.parts.results.live import live_view
from pages.parts.results.score_card import show_opinions
from pages.parts.results.strips import show_rows
from pages.parts.state import links
from pages.parts.state.links import kept
from uncertainty_core.figures.content.blocks import Row
from uncertainty_core.figures.content.map_panels import map_panel
from uncertainty_core.figures.content.result import Input
from uncertainty_core.figures.content.words import answer, familiarity, verdict
from uncertainty_core.maps import ALWAYS
from uncertainty_core.markdown import escape
from uncertainty_core.networks.preprocessing import unstack
from uncertainty_core.requests.maps import ExplainView

PAINT, BLANK, PATCH, CAMERA = STARTS = ("Paint over it", "Start blank", "Drag a patch", "Camera")

bench = Bench(has_charts=True)
preprocessing = bench.model.spec.preprocessing
with bench.tools:
    start = st.segmented_control(
        "Start",
        STARTS,
        default=PAINT,
        required=True,
        **kept("start"),
        label_visibility="collapsed",
    )
    if start == PATCH:
        patch = pick_second_image(bench.model, bench.choice, "Patch").image
    elif start != CAMERA:
        (options,) = request_controls(bench.model, [method_control(bench.model)])
if start == PATCH:
    bench.say("Drag the patch, and the maps follow.")
    name = bench.input.image.digest[:12] + patch.digest[:12]
    live_view(bench.model, name, bench.input.image.pixels, patch.pixels)
    links.stop()
if start == CAMERA:
    bench.say_only("Show the camera something.", "The maps follow as fast as the model can.")
    live_view(bench.model, "camera", None, None)
    links.stop()
blank = start == BLANK
ground = unstack(preprocessing.blank())[0] if blank else bench.input.image

with st.container(horizontal=True, gap="large", key="what-if"):
    easel, outcome = st.container(key="easel", gap="xsmall"), st.container(key="maps-column")
with easel, ending_on_bad_input():
    canvas = st.container()
    brush = brush_controls(preprocessing)
    centre = blank and preprocessing.handwriting
    centre = centre and st.toggle("Centre and resize the digit", True, **kept("centre-drawing"))
    with canvas:
        image = painted(ground, brush, preprocessing if centre else None)

view = ExplainView(options=options, shown=bench.shown)
before = bench.show(ExplainView(options=options), [Input(ground)]).result
exhibit = bench.show(view, [Input(image)])
result, untouched = exhibit.result, image.digest == ground.digest
if blank:
    hint = "Draw on the square. The opinion follows each stroke."
    bench.say_only("Draw something." if untouched else verdict(result), hint)
else:
    bench.say(verdict(result), "Paint on it; the opinion follows each stroke.")
bench.offer(exhibit)

with outcome:
    if len(options.shown) <= len(ALWAYS):
        show_maps(result, bench.style, "maps-painted")
    else:  # one row would leave each too small
        show_rows([Row([map_panel(result, name) for name in options.shown], 2)], bench.style, 400)
        show_warnings(result)
    with st.container(width=420, gap="xsmall"):
        show_opinions(
            {
                f"Before: {answer(before)}" if not blank else "Blank": before.opinion,
                f"Now: {answer(result)}": result.opinion,
                "After CLEAR": result.adjusted,
            }
        )
        st.caption(escape(familiarity(result)))
