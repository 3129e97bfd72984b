"""Plotly figures, for the browser. Text colour is left to the page's theme."""

import base64
import html
import io
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import PIL.Image
import plotly.graph_objects as go
from matplotlib.colors import Colormap, to_hex
from numpy.typing import NDArray

from uncertainty_core.figures.content.palette import Style
from uncertainty_core.figures.content.panels import Panel, shorten
from uncertainty_core.inputs.image import shrink, to_bytes

GAP = 0.02
MESH = 28
LEVELS = 255


def data_url(pixels: NDArray[Any], kind: Literal["png", "jpeg"] = "png") -> str:
    """Pixels in [0, 1] as an image that needs no request and no file."""
    buffer = io.BytesIO()
    PIL.Image.fromarray(to_bytes(pixels)).save(buffer, kind, compress_level=3, quality=90)
    return f"data:image/{kind};base64," + base64.b64encode(buffer.getvalue()).decode()


def palette_of(colours: Colormap) -> bytes:
    """255 colours, and a last one for where a map does not reach."""
    return colours((np.arange(LEVELS) + 0.5) / LEVELS, bytes=True)[:, :3].tobytes() + bytes(3)


def shares_url(shares: NDArray[Any], colours: Colormap) -> str:
    """Values in [0, 1] as a PNG whose palette a browser can swap. NaN is clear."""
    levels = np.where(np.isnan(shares), LEVELS, np.minimum(shares * LEVELS, LEVELS - 1)).astype(
        np.uint8
    )
    picture, buffer = PIL.Image.fromarray(levels), io.BytesIO()
    picture.putpalette(palette_of(colours))
    picture.save(buffer, "png", compress_level=3, transparency=LEVELS)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def colour_strip(colours: Colormap) -> str:
    return shares_url(np.linspace(0, 1, 128)[None], colours)


def overlay_url(panel: Panel, style: Style, side: int) -> str:
    """The map alone, at full opacity, with no side longer than ``side``."""
    if not panel.has_bar:
        return data_url(shrink(panel.overlay(replace(style, opacity=1)), side))
    assert panel.values is not None
    shares = np.where(np.isnan(panel.values), np.float32(np.nan), panel.shares(style))
    return shares_url(shrink(shares, side), style.colour_map(panel.quantity))


def hue_of(panel: Panel) -> str:
    """What a browser knows the map's own palette by. Empty if no other can take its place."""
    return str(panel.quantity.hue) if panel.quantity.scale == "amounts" else ""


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
            parts["images"].append(_bar(style.colour_map(panel.quantity)) | in_frame)
    margin = dict(zip("tblr", (*layout.margins, 0, 0), strict=True))
    return go.Figure(traces, parts | {"margin": margin, "dragmode": "zoom"})


def make_clickable(figure: go.Figure, panels: Sequence[Panel]) -> go.Figure:
    """Lay a mesh of unseen points over a ``panel_row``, since only points can be selected."""
    figure.update_traces(hoverinfo="skip", hovertemplate=None)
    for index, panel in enumerate(panels):
        assert panel.values is not None
        rows, columns = ((np.arange(MESH) + 0.5) * side // MESH for side in panel.values.shape)
        y, x = (axis.ravel().astype(int) for axis in np.meshgrid(rows, columns))
        drawn, suffix = ~np.isnan(panel.values[y, x]), index + 1 if index else ""
        unseen = {"marker": {"opacity": 0}}
        figure.add_scatter(
            x=x[drawn],
            y=y[drawn],
            xaxis=f"x{suffix}",
            yaxis=f"y{suffix}",
            mode="markers",
            customdata=panel.values[y, x][drawn],
            hovertemplate="%{customdata:.3f}<extra></extra>",
            selected=unseen,
            unselected=unseen,
            **unseen,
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
        "colorscale": [(step, to_hex(colours(step))) for step in np.linspace(0, 1, 33)],
        "opacity": style.opacity,
        "showscale": False,
        "hoverongaps": False,
        "hovertemplate": f"<b>{panel.quantity.name} %{{z:.3f}}</b><br>{where}",
    }
    return [image | {"hoverinfo": "skip"}, heatmap]


def _labels(panel: Panel, style: Style, layout: RowLayout, bar: bool) -> list[dict[str, Any]]:
    size = layout.type_size
    above = {"x": 0, "y": 1, "xanchor": "left", "yanchor": "bottom", "align": "left"}
    small = {"size": max(12, size - 4)}
    labels: list[dict[str, Any]] = []
    if layout.titles:
        subtitle = "<br>".join(plain(shorten(x, 26)) for x in panel.subtitle.split("; ", 1))
        title = {"text": f"<b>{plain(panel.title)}</b>", "font": {"size": size}}
        labels.append(above | title | {"yshift": 2 * size + 2})
        labels.append(
            above | {"text": subtitle, "font": small, "yanchor": "top", "yshift": 2 * size + 2}
        )
    for tag in panel.tags():
        place = {"x": tag.across, "y": 1 - tag.down, "xanchor": "auto", "yanchor": "middle"}
        look = {"font": small | {"color": "white"}, "bgcolor": "rgba(0,0,0,0.7)"}
        labels.append(
            place | look | {"text": plain(shorten(tag.text, 16)), "bordercolor": tag.colour}
        )
    if panel.why_empty:
        text = "<br>".join(textwrap.wrap(panel.why_empty, 14))
        font = small | {"color": "white"}
        labels.append(
            {"x": 0.5, "y": 0.5, "text": text, "font": font, "bgcolor": "rgba(0,0,0,0.55)"}
        )
    if bar:
        for x, text in enumerate(panel.bar_ends(style)):
            place = {"x": x, "y": -0.085, "xanchor": ("left", "right")[x], "yanchor": "top"}
            labels.append(place | {"text": plain(shorten(text, 14)), "font": small})
    return labels


def _bar(colours: Colormap) -> dict[str, Any]:
    """A colour bar tied to its panel's frame. Plotly's own would drift away as the page narrows."""
    place = {"x": 0, "y": -0.03, "sizex": 1, "sizey": 0.045, "sizing": "stretch"}
    return place | {"source": colour_strip(colours)}
