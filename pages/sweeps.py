"""Change the image step by step, and watch the opinion and the maps follow."""

from dataclasses import replace

import streamlit as st

from pages.parts.controls.options import method_control, options_controls
from pages.parts.image_page import ImagePage
from pages.parts.pickers.image import pick_second_image
from pages.parts.results.charts import show_charts
from pages.parts.results.strips import show_frames, show_rows
from pages.parts.state import links
from uncertainty_core.analysis.sweep import CHANGES, CornerFill, SweepRequest
from uncertainty_core.figures.content import sweeps
from uncertainty_core.text import escape

CORNERS: dict[CornerFill, str] = {
    "auto": "As suits the model",
    "fill": "Fill colour",
    "mirror": "Mirror",
}

page = ImagePage()
inputs = [page.input]
corners: CornerFill = "auto"
with page.tools:
    titles = {name: change.title for name, change in CHANGES.items()}
    name = links.choice(
        st.selectbox, "Change", titles, "change", label_visibility="collapsed", width=190
    )
    change = CHANGES[name]
    with st.popover("Range", icon=":material/straighten:"):
        step = 1.0 if change.limits[1] > 20 else 0.05
        span = links.range_slider(
            change.axis, change.limits, change.usual, "span", f"span-{name}", step=step
        )
        frames = links.slider(
            "Frames", 3, 73, SweepRequest().frames, "frames", help="Each gets its own maps."
        )
        if name == "rotation":
            about = "On a photo, plain corners would themselves look unfamiliar."
            corners = links.choice(st.selectbox, "Corners", CORNERS, "corners", help=about)
    if name == "blend":
        inputs.append(pick_second_image(page.model, page.choice))
    (options,) = options_controls(page.model, [method_control(page.model)], **page.weighing)

request = SweepRequest(options=options, change=name, span=span, frames=frames, corners=corners)
figure = page.compute(request, inputs)
sweep = figure.result
page.headline(sweeps.sweep_story(sweep), sweep.note)
page.offer_export(figure)

charts = st.container()
with st.container(horizontal=True, gap="large", key="film"):
    strip, scrubber = st.container(key="film-strip"), st.container(gap="xsmall", key="film-frame")
with scrubber:
    index = show_frames(sweep, page.style)
with charts:
    marked = [replace(chart, cursor=sweep.amounts[index]) for chart in sweeps.sweep_charts(sweep)]
    show_charts(marked, "sweep", 230)
with strip:
    show_rows(sweeps.film_strip(sweep), page.style, side=128)
    st.caption(escape(sweeps.strip_note(sweep)))
