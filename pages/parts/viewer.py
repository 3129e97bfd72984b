"""A result's verdict and maps."""

from collections.abc import Callable, Sequence

import streamlit as st

from pages.parts.choice import Choice
from pages.parts.feedback import show_warning
from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.palette import Style
from uncertainty_core.figures.panels import Panel, class_panels, laid_over, main_panels
from uncertainty_core.figures.plate import Chart
from uncertainty_core.figures.screen import Layout, panel_row
from uncertainty_core.figures.screen_chart import chart_figure
from uncertainty_core.figures.words import verdict
from uncertainty_core.inputs.image import Pixels
from uncertainty_core.markdown import escape

CLASSES_PER_ROW = 6
PLOT_CONFIG = {"displayModeBar": False, "doubleClick": "reset", "showTips": False}


def show_verdict(result: Findings, choice: Choice, model: Model) -> None:
    st.header(escape(verdict(result)), anchor=False)
    label = choice.item.label
    truth = "" if label is None else f"True label: {model.spec.class_name(label)}"
    parts = (choice.item.name, truth, choice.credit, *result.image.notes)
    st.caption(escape(" · ".join(filter(None, parts))))


def show_maps(
    result: Findings,
    style: Style,
    key: str,
    titles: bool = True,
    bars: bool = True,
    original: Pixels | None = None,
) -> None:
    """The input and its three maps, with any reason to doubt them."""
    _row(
        laid_over(main_panels(result), result, original),
        result,
        style,
        key,
        Layout(4, 18, titles, bars),
    )
    for warning in result.warnings:
        show_warning(warning)


def show_class_maps(result: Findings, style: Style) -> None:
    panels = class_panels(result)
    for start in range(0, len(panels), CLASSES_PER_ROW):
        row = panels[start : start + CLASSES_PER_ROW]
        _row(row, result, style, f"classes-{start}", Layout(CLASSES_PER_ROW, 15, bars=False))
    others = len(result.origin.classes) - len(panels)
    if others and result.maps.skipped_belief < 0.004:
        rest = "The other class holds" if others == 1 else f"The other {others} classes hold"
        st.caption(f"{rest} too little belief to change the maps.")


def show_chart(
    chart: Chart, key: str, height: int = 300, on_click: Callable[[float], None] | None = None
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


def _row(panels: Sequence[Panel], result: Findings, style: Style, key: str, layout: Layout) -> None:
    """A chart whose height follows its width, so that the maps grow with the window."""
    figure = panel_row(panels, style, layout)
    height, width = panels[0].image.shape[:2]
    # A zoom lasts until the image changes.
    figure.update_layout(uirevision=f"{result.image.digest} {height} {width}")
    alt = "; ".join(f"{panel.title}, {panel.why_empty or panel.subtitle}" for panel in panels)
    share, margins = 100 * layout.panel_width * min(height / width, 1.25), sum(layout.margins)
    st.html(f"<style>.st-key-row-{key} {{ --height: calc({share:.1f}cqw + {margins}px) }}</style>")
    with st.container(key=f"row-{key}"):
        st.plotly_chart(figure, height="stretch", key=key, config=PLOT_CONFIG, alt=alt)
