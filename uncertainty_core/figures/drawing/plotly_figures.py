"""Maps and charts that can be zoomed and clicked, by Plotly. Text colour is left to the page."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go

from uncertainty_core.figures.content.blocks import Chart, Series
from uncertainty_core.figures.content.panels import NEUTRAL, Panel, Style, shorten
from uncertainty_core.figures.drawing.image_urls import colour_strip, data_url, hue_of

GAP = 0.02
MESH = 28


@dataclass(frozen=True)
class RowLayout:
    """How many panels fit in a row, their titles' size in pixels, and what surrounds them."""

    columns: int
    type_size: int
    titles: bool = True
    bars: bool = True

    @property
    def panel_width(self) -> float:
        """As a share of the row's."""
        return (1 + GAP) / self.columns - GAP

    @property
    def margins(self) -> tuple[int, int]:
        """The pixels above and below the panels."""
        return round(self.type_size * 3.6) if self.titles else 0, 42 if self.bars else 0


def panel_row(panels: Sequence[Panel], style: Style, layout: RowLayout) -> go.Figure:
    """Panels side by side, which zoom and pan together and show their values on hover."""
    traces: list[dict[str, Any]] = []
    parts: dict[str, Any] = {"annotations": [], "images": []}
    height, width = panels[0].image.shape[:2]
    for index, panel in enumerate(panels):
        suffix = str(index + 1) if index else ""
        x, y = f"x{suffix}", f"y{suffix}"
        left = index * (layout.panel_width + GAP)
        axis = {"visible": False, "constrain": "domain"}
        parts[f"xaxis{suffix}"] = axis | {
            "domain": [left, min(1, left + layout.panel_width)],
            "range": [-0.5, width - 0.5],
            "anchor": y,
            "constraintoward": "left",
            "matches": "x" if index else None,
        }
        parts[f"yaxis{suffix}"] = axis | {
            "range": [height - 0.5, -0.5],
            "anchor": x,
            "constraintoward": "top",
            "matches": "y" if index else None,
            "scaleanchor": False if index else "x",
        }
        on_axes, in_frame = {"xaxis": x, "yaxis": y}, {"xref": f"{x} domain", "yref": f"{y} domain"}
        traces += [trace | on_axes for trace in _traces(panel, style)]
        has_bar = layout.bars and panel.has_bar
        parts["annotations"] += [
            {"showarrow": False, "borderpad": 0} | note | in_frame
            for note in _labels(panel, style, layout, has_bar)
        ]
        if has_bar:
            parts["images"].append(_bar(panel, style) | in_frame)
    margin = dict(zip("tblr", (*layout.margins, 0, 0), strict=True))
    return go.Figure(traces, parts | {"margin": margin, "dragmode": "zoom"})


def make_clickable(figure: go.Figure, panels: Sequence[Panel]) -> go.Figure:
    """Lay a mesh of invisible points over a ``panel_row``, since only points can be selected."""
    figure.update_traces(hoverinfo="skip", hovertemplate=None)
    for index, panel in enumerate(panels):
        assert panel.values is not None
        rows, columns = ((np.arange(MESH) + 0.5) * side // MESH for side in panel.values.shape)
        y, x = (axis.ravel().astype(int) for axis in np.meshgrid(rows, columns))
        drawn, suffix = ~np.isnan(panel.values[y, x]), index + 1 if index else ""
        invisible = {"marker": {"opacity": 0}}
        figure.add_scatter(
            x=x[drawn],
            y=y[drawn],
            xaxis=f"x{suffix}",
            yaxis=f"y{suffix}",
            mode="markers",
            customdata=panel.values[y, x][drawn],
            hovertemplate="%{customdata:.3f}<extra></extra>",
            selected=invisible,
            unselected=invisible,
            **invisible,
        )
    return figure.update_layout(showlegend=False, hovermode="closest")


def plain(text: str) -> str:
    """``text`` as typed, where Plotly would read tags, templates or TeX into it."""
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%{", "%&#123;")


def _traces(panel: Panel, style: Style) -> list[dict[str, Any]]:
    where = "row %{y}, column %{x}<extra></extra>"
    image = {
        "type": "image",
        "source": data_url(panel.underlay if panel.has_bar else panel.blended(style)),
    }
    if not panel.has_bar:
        return [image | {"hovertemplate": "%{z}<br>" + where}]
    colours = style.colour_map(panel.quantity)
    low, high = panel.limits(style)
    heatmap = {
        "type": "heatmap",
        "z": panel.values,
        "zmin": low,
        "zmax": high,
        "colorscale": [(step, _css(*colours(step, bytes=True))) for step in np.linspace(0, 1, 33)],
        "opacity": style.opacity,
        "showscale": False,
        "meta": hue_of(panel),
        "hoverongaps": False,
        "hovertemplate": f"<b>{panel.quantity.name} %{{z:.3f}}</b><br>{where}",
    }
    return [image | {"hoverinfo": "skip"}, heatmap]


def _css(red: int, green: int, blue: int, alpha: int) -> str:
    return f"rgba({red},{green},{blue},{alpha / 255:.3f})"


def _labels(panel: Panel, style: Style, layout: RowLayout, bar: bool) -> list[dict[str, Any]]:
    size = layout.type_size
    small = {"size": max(12, size - 4)}
    white = small | {"color": "white"}
    labels: list[dict[str, Any]] = []
    if layout.titles:
        above = {"x": 0, "y": 1, "xanchor": "left", "align": "left", "yshift": 2 * size + 2}
        title = f"<b>{plain(panel.title)}</b>"
        subtitle = "<br>".join(plain(shorten(x, 26)) for x in panel.subtitle.split("; ", 1))
        labels.append(above | {"text": title, "font": {"size": size}, "yanchor": "bottom"})
        labels.append(above | {"text": subtitle, "font": small, "yanchor": "top"})
    for tag in panel.tags():
        place = {"x": tag.across, "y": 1 - tag.down, "xanchor": "auto", "yanchor": "middle"}
        look = {"font": white, "bgcolor": "rgba(0,0,0,0.7)", "bordercolor": tag.colour}
        labels.append(place | look | {"text": plain(shorten(tag.text, 16))})
    if panel.why_empty:
        text, shade = "<br>".join(textwrap.wrap(panel.why_empty, 14)), "rgba(0,0,0,0.55)"
        labels.append({"x": 0.5, "y": 0.5, "text": text, "font": white, "bgcolor": shade})
    if bar:
        for x, text in enumerate(panel.bar_ends(style)):
            place = {"x": x, "y": -0.085, "xanchor": ("left", "right")[x], "yanchor": "top"}
            labels.append(place | {"text": plain(shorten(text, 14)), "font": small})
    return labels


def _bar(panel: Panel, style: Style) -> dict[str, Any]:
    """A colour bar tied to its panel's frame. Plotly's own would drift away as the page narrows."""
    place = {"x": 0, "y": -0.03, "sizex": 1, "sizey": 0.045, "sizing": "stretch"}
    return place | {"source": colour_strip(style.colour_map(panel.quantity)), "name": hue_of(panel)}


def chart_figure(chart: Chart, clickable: bool = False) -> go.Figure:
    """``clickable`` gives each line invisible markers, since only markers can be selected."""
    shapes: list[dict[str, Any]] = []
    tall = {"yref": "paper", "y0": 0, "y1": 1}
    if chart.band:
        low, high, name = chart.band
        fill = {"fillcolor": NEUTRAL, "opacity": 0.18, "line": {"width": 0}, "layer": "below"}
        shapes.append({"x0": low, "x1": high, "name": name, "showlegend": True} | tall | fill)
    if chart.cursor is not None:
        line = {"type": "line", "line": {"color": NEUTRAL, "width": 2}, "opacity": 1}
        shapes.append({"x0": chart.cursor, "x1": chart.cursor} | tall | line)
    listed = sum(not each.tag for each in chart.series) + bool(chart.band)
    layout = {
        "xaxis": _axis(chart.x_label, 6, chart.x_range, chart.ticks),
        "yaxis": _axis(chart.y_label, 16, chart.y_range, chart.rows),
        "shapes": shapes,
        "annotations": [_tag(each) for each in chart.series if each.tag],
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0, "font_size": 13},
        "showlegend": (listed > 1 or chart.keyed) and not chart.rows,
        "margin": {"l": 0, "r": 8, "t": 12, "b": 0},
        "hovermode": "x" if clickable else "closest",
        "bargap": 0.15,
    }
    return go.Figure([_trace(each, clickable, bool(chart.rows)) for each in chart.series], layout)


def _axis(
    label: str, standoff: int, limits: tuple[float, float] | None, names: Mapping[float, str]
) -> dict[str, Any]:
    axis = {"zeroline": False, "fixedrange": True, "automargin": True, "tickfont": {"size": 13}}
    title = {"text": plain(label), "standoff": standoff, "font": {"size": 13}}
    ticks = {"tickvals": list(names), "ticktext": list(map(plain, names.values()))} if names else {}
    return {**axis, "title": title, "range": limits, **ticks}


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
        return trace | {
            "type": "bar",
            "orientation": "h" if sideways else "v",
            "marker": {"color": series.colour},
            "unselected": {"marker": {"opacity": 1}},
        }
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
