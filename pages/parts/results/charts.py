"""Maps, charts and tables on the page."""

from collections.abc import Callable, Sequence
from html import escape as html
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from pages.parts.feedback import show_warning
from pages.parts.results.strips import show_rows
from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.figures.content.blocks import Chart, Row
from uncertainty_core.figures.content.explanations import notes_of
from uncertainty_core.figures.content.map_panels import class_panels, main_panels
from uncertainty_core.figures.content.panels import Panel, Style
from uncertainty_core.figures.drawing.plotly_figures import (
    RowLayout,
    chart_figure,
    make_clickable,
    panel_row,
)
from uncertainty_core.inputs.image import Pixels
from uncertainty_core.text import escape

CLASSES_PER_ROW, CLASS_SIDE = 6, 192
PLOT_CONFIG = {"displayModeBar": False, "doubleClick": "reset", "showTips": False}


def show_maps(
    result: Findings,
    style: Style,
    key: str,
    titles: bool = True,
    bars: bool = True,
    original: Pixels | None = None,
) -> None:
    """The input and its maps, with any reason to doubt them."""
    panels = list(main_panels(result, original).values())
    layout = RowLayout(len(panels), 18 if len(panels) < 5 else 17, titles, bars)
    _show_panel_row(panel_row(panels, style, layout), panels, key, layout, result.image.digest)
    if bars:
        st.caption(escape(notes_of(panels)))
    show_warnings(result)


def show_warnings(result: Findings) -> None:
    for warning in result.warnings:
        show_warning(warning)


def show_class_maps(result: Findings, style: Style) -> None:
    panels = class_panels(result)
    show_rows([Row(panels, CLASSES_PER_ROW, bars=False)], style, CLASS_SIDE)
    others = len(result.origin.classes) - len(panels)
    if others and not result.ingredients.is_local and result.maps.skipped_belief < 0.004:
        rest = "The other class holds" if others == 1 else f"The other {others:,} classes hold"
        st.caption(f"{rest} too little belief to change the maps.")


def show_clickable(
    panels: Sequence[Panel], style: Style, key: str, on_click: Callable[[float, float], None]
) -> None:
    """``on_click`` is told how far down and across a panel the click was, as shares."""
    height, width = panels[0].image.shape[:2]

    def clicked() -> None:
        for point in st.session_state[key].selection.points[:1]:
            on_click(point["y"] / height, point["x"] / width)

    layout = RowLayout(len(panels), 16)
    figure = make_clickable(panel_row(panels, style, layout), panels)
    _show_panel_row(figure, panels, key, layout, "", on_select=clicked, selection_mode="points")


def show_table(table: pd.DataFrame, numbers: str) -> None:
    """A small table, with each float in the format ``numbers``. Its first column names the rows."""
    head = "".join(
        f'<th scope="col">{html(name[:1].upper() + name[1:])}</th>' for name in table.columns[1:]
    )
    rows = "".join(
        f'<tr><th scope="row">{html(str(name))}</th>'
        + "".join(f"<td>{numbers.format(value)}</td>" for value in values)
        + "</tr>"
        for name, *values in table.itertuples(index=False)
    )
    st.html(f'<div class="numbers"><table><tr><td></td>{head}</tr>{rows}</table></div>')


def show_charts(
    charts: Sequence[Chart], key: str, height: int, widths: Sequence[float] = ()
) -> None:
    """Side by side under their titles, and one above another in a narrow window."""
    shares = "".join(
        f".st-key-charts-{key} > :nth-child({n}) {{ flex-grow: {width} !important }}"
        for n, width in enumerate(widths, start=1)
    )
    if shares:
        st.html(f"<style>{shares}</style>")
    with st.container(horizontal=True, gap="medium", key=f"charts-{key}"):
        for number, chart in enumerate(charts):
            with st.container(gap=None):
                st.markdown(f"**{escape(chart.title)}**")
                show_chart(chart, f"{key}-{number}", height)


def show_chart(
    chart: Chart, key: str, height: int, on_click: Callable[[float], None] | None = None
) -> None:
    """``on_click`` is told the place on the x axis."""

    def clicked() -> None:
        if on_click and (points := st.session_state[key].selection.points):
            on_click(points[0]["x"])

    names = ", ".join(series.name for series in chart.series)
    st.plotly_chart(
        chart_figure(chart, clickable=on_click is not None),
        height=height,
        key=key,
        config=PLOT_CONFIG,
        on_select=clicked if on_click else "ignore",
        selection_mode="points",
        alt=f"{chart.title}: {names}, against {chart.x_label}",
    )


def residual_note(result: Findings) -> str:
    """How well the attributions add up to the class score, for the methods that promise to."""
    if result.residual is None:
        return ""
    if result.origin.options.method == "ig":
        return f"Convergence delta {result.residual:.2g} after {result.origin.options.steps} steps."
    share = "under 0.01%" if result.residual < 1e-4 else f"{result.residual:.2%}"
    return f"Completeness residual {share}."


def _show_panel_row(
    figure: go.Figure,
    panels: Sequence[Panel],
    key: str,
    layout: RowLayout,
    digest: str,
    **more: Any,
) -> None:
    """A chart whose height follows its width, so that the maps grow with the window."""
    height, width = panels[0].image.shape[:2]
    figure.update_layout(uirevision=f"{digest} {height} {width}")  # a zoom lasts for the image
    alt = "; ".join(f"{panel.title}, {panel.why_empty or panel.subtitle}" for panel in panels)
    share, margins = 100 * layout.panel_width * min(height / width, 1.25), sum(layout.margins)
    sizes = f"--height: calc({share:.1f}cqw + {margins}px); --columns: {min(layout.columns, 5)}"
    st.html(f"<style>.st-key-row-{key} {{ {sizes} }}</style>")
    with st.container(key=f"row-{key}"):
        st.plotly_chart(figure, height="stretch", key=key, config=PLOT_CONFIG, alt=alt, **more)
