"""The one control that exports what a page shows."""

from collections.abc import Callable
from typing import Any, get_args

import streamlit as st

from pages.parts.controls.display import LatestStyle
from pages.parts.controls.downloads import download
from pages.parts.state.links import kept
from uncertainty_core.front.figures import FigureFormat, FigureOptions, ResultFigure, Style, export

SIZES = {
    "screen": "Screen",
    "one-column": "One column",
    "two-columns": "Two columns",
    "slide": "Slide",
}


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
) -> None:
    def made(kind: str, **choices: Any) -> bytes:
        look = figure_options.model_copy(update=vars(latest.style)) if latest else figure_options
        return export(figure, kind, look, **choices)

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
            included = figure.source is None or st.checkbox(
                "Include the input",
                not figure.is_medical,
                key=f"input-{figure.name}-{figure.is_medical}",  # never kept: it may free a scan
                help="Lets doubtmap reproduce compute it all anew. The figure shows it either way.",
            )
            with slot:
                button("ZIP with everything", "zip", include_input=included)


@st.fragment
def _contents(figure: ResultFigure[object], latest: LatestStyle) -> None:
    with st.container(gap="xsmall", width=420):
        export_buttons(
            figure, figure_controls(latest.style) if figure.blocks else FigureOptions(), latest
        )
