"""Compose pinned results into one figure: images by methods, or images by models."""

from typing import Any

import streamlit as st

from pages.parts import jobs, links
from pages.parts.bench import ending_on_bad_input
from pages.parts.display import display_controls
from pages.parts.export import export_buttons, printing_controls
from pages.parts.grid import compose, pinned_rows
from pages.parts.pins import pins
from uncertainty_core.attribution import METHODS
from uncertainty_core.backend.catalogue import CATALOGUE
from uncertainty_core.figures.map_panels import INPUT
from uncertainty_core.maps import MAPS

PREVIEW_WIDTH = 1400

st.header("Compose a figure", anchor=False)
if not pins():
    st.markdown("Pin a few results in Explore. Each becomes a row here, across methods or models.")
    st.page_link("pages/explore.py", label="Go to Explore", icon=":material/search:")
    links.stop()

with st.sidebar:
    rows = pinned_rows()
with st.container(horizontal=True, vertical_alignment="bottom"):
    across = st.segmented_control(
        "Columns", ["Methods", "Models"], default="Methods", required=True
    )
    if across == "Methods":
        usual = list(dict.fromkeys(pin.options.method for pin, _ in rows))
        columns: list[Any] = st.multiselect(
            "Methods", list(METHODS), usual, lambda name: METHODS[name].title, width=260
        )
    else:
        names = list(dict.fromkeys(pin.model for pin, _ in rows))
        columns = st.multiselect("Models", list(CATALOGUE.models()), names, width=260)
    about = "They are drawn in the order in which you choose them."
    titles = {INPUT: "Input"} | {name: kind.quantity.name for name, kind in MAPS.items()}
    pinned = [INPUT, *dict.fromkeys(name for pin, _ in rows for name in pin.options.shown)]
    panels = st.multiselect(
        "Panels", list(titles), pinned, titles.__getitem__, key="panels", help=about, width=430
    )
    display = display_controls()
if not (columns and set(panels) - {INPUT}):
    st.info(f"Choose at least one of the {across.lower()}, and one map.")
    links.stop()

with ending_on_bad_input():
    view, models, inputs = compose(rows, columns, across == "Models", panels, display.shown)
    exhibit = jobs.run(lambda tick: view.make(models, inputs, tick), view, st.empty())
with st.container(horizontal=True, gap="medium", key="result"):
    preview = st.container(key="preview", gap="xsmall")
    with st.container(border=True, key="export-column", gap="xsmall"):
        printing = printing_controls(display.style)
        export_buttons(exhibit, printing)
small = printing.at_width(PREVIEW_WIDTH)
preview.image(
    small.file(exhibit.plate, "png"), output_format="PNG", width="stretch", alt=exhibit.caption
)
preview.text(exhibit.caption)
