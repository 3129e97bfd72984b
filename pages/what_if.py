"""Paint, draw, drag a patch or use the camera, and see the opinion change."""

import streamlit as st

from pages.parts.controls.canvas import brush_controls, painted
from pages.parts.controls.options import method_control, options_controls
from pages.parts.feedback import input_errors_shown
from pages.parts.image_page import ImagePage
from pages.parts.pickers.image import pick_second_image
from pages.parts.results.charts import show_maps, show_warnings
from pages.parts.results.live import live_view
from pages.parts.results.score_card import show_opinions
from pages.parts.results.strips import show_rows
from pages.parts.state import links
from uncertainty_core.analysis.explanation import ExplainRequest
from uncertainty_core.figures.content.blocks import Input, Row
from uncertainty_core.figures.content.map_panels import map_panel
from uncertainty_core.figures.content.words import answer, familiarity, verdict
from uncertainty_core.maps import ALWAYS
from uncertainty_core.preprocessing.fitting import unstack
from uncertainty_core.text import escape

PAINT, BLANK, PATCH, CAMERA = "paint", "blank", "patch", "camera"
STARTS = {PAINT: "Paint over it", BLANK: "Start blank", PATCH: "Drag a patch", CAMERA: "Camera"}

page = ImagePage()
preprocessing = page.model.spec.preprocessing
with page.tools:
    start = links.choice(
        st.segmented_control, "Start", STARTS, "start", label_visibility="collapsed"
    )
    if start == PATCH:
        patch = pick_second_image(page.model, page.choice, "Patch").image
    elif start != CAMERA:
        (options,) = options_controls(page.model, [method_control(page.model)], **page.weighing)
if start == PATCH:
    page.headline("Drag the patch, and the maps follow.")
    name = page.input.image.digest[:12] + patch.digest[:12]
    live_view(page.model, page.display, name, page.input.image.pixels, patch.pixels)
    links.stop()
if start == CAMERA:
    page.plain_headline("Show the camera something.", "The maps follow as fast as the model can.")
    live_view(page.model, page.display, "camera", None, None)
    links.stop()
blank = start == BLANK
ground = unstack(preprocessing.blank())[0] if blank else page.input.image

with st.container(horizontal=True, gap="large", key="what-if"):
    easel, outcome = st.container(key="easel", gap="xsmall"), st.container(key="maps-column")
with easel, input_errors_shown(ends_page=True):
    canvas = st.container()
    brush = brush_controls(preprocessing)
    centre = blank and preprocessing.handwriting
    centre = centre and st.toggle(
        "Centre and resize the digit", True, **links.persist("centre-drawing")
    )
    with canvas:
        source = "" if blank else page.choice.id
        image = painted(ground, source, brush, preprocessing if centre else None)

request = ExplainRequest(options=options)
before = page.compute(request, [Input(ground)]).result
figure = page.compute(request, [Input(image)])
result, untouched = figure.result, image.digest == ground.digest
if blank:
    hint = "Draw on the square. The opinion follows each stroke."
    page.plain_headline("Draw something." if untouched else verdict(result), hint)
else:
    page.headline(verdict(result), "Paint on it; the opinion follows each stroke.")
page.offer_export(figure)

with outcome:
    if len(options.shown) <= len(ALWAYS):
        show_maps(result, page.style, "maps-painted")
    else:  # one row would leave each too small
        show_rows([Row([map_panel(result, name) for name in options.shown], 2)], page.style, 400)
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
