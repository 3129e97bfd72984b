"""The one control that exports what a page shows."""

import mimetypes
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, get_args

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.parts.controls.display import Display
from pages.parts.state import links
from uncertainty_core.errors import capture_warnings
from uncertainty_core.figures.content.blocks import ResultFigure
from uncertainty_core.figures.content.panels import Style
from uncertainty_core.figures.content.redaction import is_burned_in, is_medical, redacted
from uncertainty_core.figures.drawing.options import FigureFormat, FigureOptions
from uncertainty_core.figures.storage.export import export

SIZES = {
    "screen": "Screen",
    "one-column": "One column",
    "two-columns": "Two columns",
    "slide": "Slide",
}
THEMES = {"light": "Light", "dark": "Dark"}
SWITCHES = {"words": "Sentences", "bars": "Colour bars", "letters": "Panel letters"}
TO_REPRODUCE = "With it, the figure can be computed anew from the ZIP alone."
UNDECLARED = "Scans are cut to the anatomy. Text on the anatomy itself stays, so look first."
DECLARED = "The header declares text in the pixels, so the files show no picture unless you ask."


def download(label: str, make: Callable[[], bytes], name: str) -> None:
    """A button that makes its file only when it is clicked, and leaves the page as it is."""
    # Without this mark, Excel reads UTF-8 as the computer's old code page.
    start = BOM_UTF8 if name.endswith(".csv") else b""
    st.download_button(
        label,
        lambda: start + make(),
        f"doubtmap-{name}",
        mimetypes.guess_type(name)[0],
        on_click="ignore",
        icon=":material/download:",
    )


def export_control(figure: ResultFigure[object], display: Display | None = None) -> None:
    """The Export popover. Files are made when they are clicked."""
    with st.popover("Export", icon=":material/download:", key=f"export-{figure.name}"):
        _contents(figure, display or Display())


@st.fragment
def _contents(figure: ResultFigure[object], display: Display) -> None:
    with st.container(gap="xsmall", width=420):
        options = figure_controls(display.style) if figure.blocks else FigureOptions()
        export_buttons(figure, options, display)


def figure_controls(style: Style, size_slot: DeltaGenerator | None = None) -> FigureOptions:
    """The same on every page, since a paper's figures should match."""
    about = "The columns are 3.35 and 7 inches wide. Type is at least 7 pt."
    with size_slot or nullcontext():
        size = links.select(st.segmented_control, "Size", SIZES, "print-Size", help=about)
    usual = FigureOptions.for_size(size)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        theme = links.select(st.segmented_control, "Theme", THEMES, "print-Theme")
        dpi = st.number_input(
            "Dots per inch", 50, 1200, usual.dpi, 50, width=150, **links.persist("print-dpi")
        )
    with st.container(horizontal=True):
        switches = {
            name: st.checkbox(label, getattr(usual, name), **links.persist(f"print-{size}-{name}"))
            for name, label in SWITCHES.items()
        }
    return FigureOptions.of(size=size, theme=theme, dpi=dpi, **switches, **vars(style))


def export_buttons(
    figure: ResultFigure[object], options: FigureOptions, display: Display
) -> ResultFigure[object]:
    """Returns the figure as its files show it."""
    is_scan = is_medical(figure)
    asked = _ask_about_scan(figure) if is_scan else None

    def button(label: str, kind: str, include_input: bool | None = asked, **table: Any) -> None:
        @capture_warnings()  # the page has said what is withheld
        def make() -> bytes:
            styled = options.model_copy(update=vars(display.style))
            return export(figure, kind, styled, include_input=include_input, **table)

        download(label, make, f"{'-'.join([figure.name, *table.values()])}.{kind}")

    if figure.blocks:
        with st.container(horizontal=True, gap="xsmall"):
            for kind in (*get_args(FigureFormat), "gif") if figure.film else get_args(FigureFormat):
                button(kind.upper(), kind)
    tables = list(figure.all_tables())
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="bottom"):
        if tables:
            key = f"table-{'-'.join(tables)}"
            table = links.select(st.selectbox, "Numbers", tables, key, width=130)
            button("CSV", "csv", table=table)
            button("LaTeX", "tex", table=table)
        if figure.arrays:
            button("NPZ", "npz")
    if figure.blocks:
        with st.container(horizontal=True, vertical_alignment="center"):
            slot = st.empty()
            included = bool(asked) or not is_scan
            if figure.source and not is_scan:
                key = f"input-{figure.name}"
                included = st.checkbox("Include the input", True, key=key, help=TO_REPRODUCE)
            with slot:
                button("ZIP with everything", "zip", include_input=included)
    with capture_warnings():
        return redacted(figure, asked)


def _ask_about_scan(figure: ResultFigure[object]) -> bool | None:
    """The tick is never kept, nor carried over to another scan."""
    declared, inputs = is_burned_in(figure), figure.source.inputs if figure.source else ()
    st.caption(DECLARED if declared else UNDECLARED)
    scan = hash(tuple(each.image.digest for each in inputs) or figure.caption)
    ticked = st.checkbox(
        "Show the picture, and include the input" if declared else "Include the input",
        key=f"input-{figure.name}-{scan}",
        help=f"The ZIP then holds the scan uncut, and maps are stored whole. {TO_REPRODUCE}",
    )
    return ticked or None
