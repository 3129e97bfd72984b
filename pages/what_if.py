"""Draw a digit, or paint over the image, and see the opinion change."""

import streamlit as st

from pages.parts.bench import Bench, ending_on_bad_input
from pages.parts.canvas import brush_controls, painted
from pages.parts.links import kept
from pages.parts.request import method_control, request_controls
from pages.parts.score_card import show_opinions
from pages.parts.viewer import show_maps
from uncertainty_core.figures.exhibit import Input
from uncertainty_core.figures.words import familiarity, verdict
from uncertainty_core.markdown import escape
from uncertainty_core.networks.preprocessing import unstack
from uncertainty_core.views.maps import ExplainView

STARTS = ("Paint over the image", "Start blank")

bench = Bench()
preprocessing = bench.model.spec.preprocessing
with bench.tools:
    start = st.segmented_control(
        "Start",
        STARTS,
        default=STARTS[0],
        required=True,
        **kept("start"),
        label_visibility="collapsed",
    )
    (options,) = request_controls(bench.model, [method_control(bench.model)])
blank = start == STARTS[1]
ground = unstack(preprocessing.blank())[0] if blank else bench.input.image

with st.container(horizontal=True, gap="large", key="what-if"):
    easel, outcome = st.container(key="easel", gap="xsmall"), st.container(key="maps-column")
with easel, ending_on_bad_input():
    canvas = st.container()
    brush = brush_controls(preprocessing)
    centre = blank and preprocessing.handwriting and st.toggle("Centre and resize the digit", True)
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
    show_maps(result, bench.style, "maps-painted")
    with st.container(width=420, gap="xsmall"):
        show_opinions(
            {
                f"Before: “{before.label}”" if not blank else "Blank": before.opinion,
                f"Now: “{result.label}”": result.opinion,
                "After CLEAR": result.adjusted,
            }
        )
        st.caption(escape(familiarity(result)))
