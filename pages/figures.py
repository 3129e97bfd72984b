"""Compose pinned results into one figure: images by methods, or images by models."""

import streamlit as st

from pages.parts.controls.display import display_controls
from pages.parts.controls.export import export_buttons, figure_controls
from pages.parts.controls.options import method_titles
from pages.parts.controls.pins import ACROSS, compose, pick_several, pinned_rows, pins
from pages.parts.feedback import compute_figure, input_errors_shown
from pages.parts.state import links
from uncertainty_core.figures.content.map_panels import INPUT
from uncertainty_core.maps import MAPS
from uncertainty_core.server.jobs import SERVER

PREVIEW_WIDTH = 1800

st.header("Compose a figure", anchor=False)
if not pins():
    st.markdown("Pin a few results in Explore. Each becomes a row here, across methods or models.")
    st.page_link("pages/explore.py", label="Go to Explore", icon=":material/search:")
    links.stop()

with st.container(horizontal=True, vertical_alignment="bottom"):
    across = links.select(st.segmented_control, "Columns", ACROSS, "across")
    pinned, columns = pins().values(), [""]
    if across == "Methods":
        methods = method_titles(*(SERVER.catalogue.model(pin.model) for pin in pinned))
        about = "Those that work with every pinned model."
        own = (pin.options.method_name for pin in pinned)
        columns = pick_several(
            "Methods", {str(x): y for x, y in methods.items()}, own, help=about, width=560
        )
    elif across == "Models":
        names = [*SERVER.catalogue.models(), *(pin.model for pin in pinned)]
        columns = pick_several(
            "Models", {x: x for x in names}, (x.model for x in pinned), width=560
        )
    panels = pick_several(
        "Panels",
        {INPUT: "Input"} | {name: kind.quantity.name for name, kind in MAPS.items()},
        [INPUT, *(name for pin in pinned for name in pin.options.shown)],
        help="They are drawn in the order in which you choose them.",
        width=400,
    )
    size = st.container(width="content")
    display = display_controls(has_preview=True)
with st.sidebar:
    rows = pinned_rows(across)
if not (columns and set(panels) - {INPUT}):
    st.info(f"Choose at least one {'map' if columns else across.lower().removesuffix('s')}.")
    links.stop()

with input_errors_shown(ends_page=True):
    request, models, inputs = compose(rows, columns, across, panels, display.weighing)
    figure = compute_figure(request, models, inputs, st.empty())
with st.container(horizontal=True, gap="medium", key="result"):
    preview = st.container(key="preview", gap="xsmall")
    with st.container(border=True, key="export-column", gap="xsmall"):
        figure_options = figure_controls(display.style, size)
        exported = export_buttons(figure, figure_options, display)
small = figure_options.at_width(PREVIEW_WIDTH)
preview.image(
    small.file(exported.blocks, "png"), output_format="PNG", width="stretch", alt=exported.caption
)
preview.text(exported.caption)
