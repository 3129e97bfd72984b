"""The one control that exports what a page shows."""

import mimetypes
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Any, get_args

import streamlit as st

from pages.parts.controls.display import LatestStyle
from pages.parts.state.links import kept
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


def export_control(
    figure: ResultFigure[object],
    latest: LatestStyle | None = None,
    more: Callable[[], None] | None = None,
) -> None:
    """Files are made when they are clicked. ``more`` draws a page's own additions."""
    with st.popover("Export", icon=":material/download:", key=f"export-{figure.name}"):
        _contents(figure, latest or LatestStyle())
        if more:
            more()


def figure_controls(style: Style) -> FigureOptions:
    """The same on every page, since a paper's figures should match."""

    def pick(label: str, options: dict[str, str], **more: Any) -> str:
        usual, name = next(iter(options)), f"print-{label}"
        return st.segmented_control(
            label,
            list(options),
            default=usual,
            required=True,
            format_func=options.__getitem__,
            **kept(name),
            **more,
        )

    size = pick(
        "Size", SIZES, help="The columns are 3.35 and 7 inches wide. Type is at least 7 pt."
    )
    usual = FigureOptions.for_size(size)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        theme = pick("Theme", {"light": "Light", "dark": "Dark"})
        dpi = st.number_input(
            "Dots per inch", 50, 1200, usual.dpi, 50, width=150, **kept("print-dpi")
        )
    with st.container(horizontal=True):
        switches = {
            name: st.checkbox(label, getattr(usual, name), **kept(f"print-{size}-{name}"))
            for name, label in {
                "words": "Sentences",
                "bars": "Colour bars",
                "letters": "Panel letters",
            }.items()
        }
    return FigureOptions.of(size=size, theme=theme, dpi=dpi, **switches, **vars(style))


def export_buttons(
    figure: ResultFigure[object], figure_options: FigureOptions, latest: LatestStyle | None = None
) -> ResultFigure[object]:
    """Returns the figure as its files show it."""
    is_scan = is_medical(figure)
    asked = _ask_about_scan(figure) if is_scan else None

    @capture_warnings()  # the page has said what is withheld
    def made(kind: str, include_input: bool | None = asked, **choices: Any) -> bytes:
        look = figure_options.model_copy(update=vars(latest.style)) if latest else figure_options
        return export(figure, kind, look, include_input=include_input, **choices)

    def button(label: str, kind: str, suffix: str = "", **choices: Any) -> None:
        name = f"{figure.name}{suffix}.{kind}"
        download(label, lambda: made(kind, **choices), name)

    if figure.blocks:
        with st.container(horizontal=True, gap="xsmall"):
            for kind in (*get_args(FigureFormat), "gif") if figure.film else get_args(FigureFormat):
                button(kind.upper(), kind)
    tables = list(figure.all_tables())
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="bottom"):
        if tables:
            table = st.selectbox("Numbers", tables, width=130, **kept(f"table-{'-'.join(tables)}"))
            button("CSV", "csv", f"-{table}", table=table)
            button("LaTeX", "tex", f"-{table}", table=table)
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


@st.fragment
def _contents(figure: ResultFigure[object], latest: LatestStyle) -> None:
    with st.container(gap="xsmall", width=420):
        export_buttons(
            figure, figure_controls(latest.style) if figure.blocks else FigureOptions(), latest
        )
