"""Draw a chart with Plotly, for the browser. Text colour is left to the page's theme."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from uncertainty_core.figures.content.blocks import Chart, Series
from uncertainty_core.figures.content.palette import NEUTRAL
from uncertainty_core.figures.drawing.plotly_maps import plain


def chart_figure(chart: Chart, clickable: bool = False) -> go.Figure:
    """``clickable`` gives each line unseen markers, since only markers can be selected."""
    shapes: list[dict[str, Any]] = []
    tall = {"yref": "paper", "y0": 0, "y1": 1}
    if chart.band:
        low, high, name = chart.band
        fill = {"fillcolor": NEUTRAL, "opacity": 0.18, "line": {"width": 0}, "layer": "below"}
        shapes.append({"x0": low, "x1": high, "name": name, "showlegend": True} | tall | fill)
    if chart.cursor is not None:
        line = {"type": "line", "line": {"color": NEUTRAL, "width": 2}, "opacity": 1}
        shapes.append({"x0": chart.cursor, "x1": chart.cursor} | tall | line)
    axis = {"zeroline": False, "fixedrange": True, "automargin": True, "tickfont": {"size": 13}}
    ticks = {"tickvals": list(chart.ticks), "ticktext": list(map(plain, chart.ticks.values()))}
    rows = {"tickvals": list(chart.rows), "ticktext": list(map(plain, chart.rows.values()))}
    listed = sum(not each.tag for each in chart.series) + bool(chart.band)
    layout = {
        "xaxis": axis
        | {"title": _title(chart.x_label, 6), "range": chart.x_range}
        | (ticks if chart.ticks else {}),
        "yaxis": axis
        | {"title": _title(chart.y_label, 16), "range": chart.y_range}
        | (rows if chart.rows else {}),
        "shapes": shapes,
        "annotations": [_tag(each) for each in chart.series if each.tag],
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0, "font_size": 13},
        "showlegend": (listed > 1 or chart.keyed) and not chart.rows,
        "margin": {"l": 0, "r": 8, "t": 12, "b": 0},
        "hovermode": "x" if clickable else "closest",
        "bargap": 0.15,
    }
    return go.Figure([_trace(each, clickable, bool(chart.rows)) for each in chart.series], layout)


def _title(text: str, standoff: int) -> dict[str, Any]:
    return {"text": plain(text), "standoff": standoff, "font": {"size": 13}}


def _trace(series: Series, clickable: bool, sideways: bool) -> dict[str, Any]:
    name = plain(series.name)
    trace = {
        "x": np.asarray(series.x, float),
        "y": np.asarray(series.y, float),
        "name": name,
        "opacity": series.opacity,
        "showlegend": not series.tag,
        "hovertemplate": f"{name}: %{{{'x' if sideways else 'y'}:.3g}}<extra></extra>",
    }
    if series.bars:
        steady = {"unselected": {"marker": {"opacity": 1}}}
        return (
            trace
            | steady
            | {
                "type": "bar",
                "orientation": "h" if sideways else "v",
                "marker": {"color": series.colour},
            }
        )
    parts = {"lines": series.dash, "markers": series.marker or clickable}
    size, opacity = (series.size * 1.4, 1) if series.marker else (1, 0)
    return trace | {
        "type": "scatter",
        "mode": "+".join(filter(parts.get, parts)),
        "line": {"color": series.colour, "dash": series.dash, "width": 2.5},
        "marker": {"color": series.colour, "symbol": series.marker, "size": size, "line_width": 0},
        "unselected": {"marker": {"opacity": opacity}},
    }


def _tag(series: Series) -> dict[str, Any]:
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    place = {"x": x[y.argmax()], "y": y.max(), "yanchor": "bottom"}
    return place | {"text": f"<b>{plain(series.name)}</b>", "showarrow": False, "font_size": 14}
