"""Compose pinned results into one figure: images by methods, or images by models."""

import streamlit as st

from pages.parts.controls.display import display_controls
from pages.parts.controls.export import export_buttons, figure_controls
from pages.parts.controls.pins import compose, pick_several, pinned_rows, pins
from pages.parts.feedback import compute_figure, input_errors_shown
from pages.parts.state import links
from uncertainty_core.attribution import METHODS
from uncertainty_core.figures.content.map_panels import INPUT
from uncertainty_core.maps import MAPS
from uncertainty_core.server.jobs import SERVER

PREVIEW_WIDTH = 1400

st.header("Compose a figure", anchor=False)
if not pins():
    st.markdown("Pin a few results in Explore. Each becomes a row here, across methods or models.")
    st.page_link("pages/explore.py", label="Go to Explore", icon=":material/search:")
    links.stop()

with st.container(horizontal=True, vertical_alignment="bottom"):
    across = links.select(st.segmented_control, "Columns", ["Methods", "Models"], "across")
    pinned = pins().values()
    if across == "Methods":
        methods: dict[str, str] = {name: method.title for name, method in METHODS.items()}
        columns = pick_several(
            "Methods", methods, (x.options.method_name for x in pinned), width=260
        )
    else:
        names = {name: name for name in SERVER.catalogue.models()}
        columns = pick_several("Models", names, (pin.model for pin in pinned), width=260)
    panels = pick_several(
        "Panels",
        {INPUT: "Input"} | {name: kind.quantity.name for name, kind in MAPS.items()},
        [INPUT, *(name for pin in pinned for name in pin.options.shown)],
        help="They are drawn in the order in which you choose them.",
        width=430,
    )
    display = display_controls(has_preview=True)
with st.sidebar:
    rows = pinned_rows(across == "Models")
if not (columns and set(panels) - {INPUT}):
    st.info(f"Choose at least one of the {across.lower()}, and one map.")
    links.stop()

with input_errors_shown(ends_page=True):
    request, models, inputs = compose(rows, columns, across == "Models", panels, display.weighing)
    figure = compute_figure(request, models, inputs, st.empty())
with st.container(horizontal=True, gap="medium", key="result"):
    preview = st.container(key="preview", gap="xsmall")
    with st.container(border=True, key="export-column", gap="xsmall"):
        figure_options = figure_controls(display.style)
        exported = export_buttons(figure, figure_options, display)
small = figure_options.at_width(PREVIEW_WIDTH)
preview.image(
    small.file(exported.blocks, "png"), output_format="PNG", width="stretch", alt=exported.caption
)
preview.text(exported.caption)
