"""Draw a chart, a picture, a colour bar or text with Matplotlib, each into axes of its own."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.patches import Patch

from uncertainty_core.figures.content.blocks import Chart, Series
from uncertainty_core.figures.content.panels import NEUTRAL, OWN_COLOURS, Panel, Style, Tag
from uncertainty_core.figures.drawing.fonts import LEADING, width_of, wrap_text
from uncertainty_core.figures.drawing.paper import Theme
from uncertainty_core.maps.uam import Map
from uncertainty_core.text import printable

_DASHES = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-.", None: "none"}
_MARKERS = {"circle": "o", "square": "s", "diamond": "D", "x": "X", "star": "*", None: ""}
Font = dict[str, Any]

TYPE_SIZE = 9  # on a user's own axes
COARSE = 64  # pixels along a side
MOST_OUTLINE = 6  # times height plus width; a longer one is of a speckled map


def legend_lines(chart: Chart, width: float, size: float) -> tuple[int, int]:
    """The lines and the columns that the legend takes above a chart of ``width`` inches."""
    names = [each.name for each in chart.series if not each.tag]
    names += [chart.band[2]] if chart.band else []
    if chart.rows or not chart.own_legend or (len(names) < 2 and not chart.keyed):
        return 0, 0
    widths = np.array([width_of(name, size) + 3 * size / 72 for name in names])  # with their keys

    def fits(columns: int) -> bool:
        return sum(column.max() for column in np.array_split(widths, columns)) <= width + size / 72

    columns = max(filter(fits, range(1, len(names) + 1)), default=1)
    lines = math.ceil(len(names) / columns)
    even = math.ceil(len(names) / lines)
    return lines, even if fits(even) else columns


def draw_chart(
    axes: Axes, chart: Chart, theme: Theme, size: float, cell: float, width: float
) -> None:
    """The axes are ``width`` inches wide, and with their labels ``cell``."""
    axes.set_axis_on()
    axes.set_facecolor(theme.background)
    entries = [(_draw(axes, each, theme, size, bool(chart.rows)), each) for each in chart.series]
    legend = {each.name: artist for artist, each in entries if not each.tag}
    if chart.band:
        band = axes.axvspan(*chart.band[:2], color=NEUTRAL, alpha=0.18, linewidth=0, zorder=0)
        legend[chart.band[2]] = band
    if chart.cursor is not None:
        axes.axvline(chart.cursor, color=theme.muted, linewidth=0.8)
    if chart.x_range:
        axes.set_xlim(*chart.x_range)
    if chart.y_range:
        axes.set_ylim(*chart.y_range)
    names = list(map(printable, chart.ticks.values()))
    crowded = any(width_of(name, size) > 0.9 * width / len(names) for name in names)
    if names:  # crowded names take two lines, and the axis's own name gives way
        staggered = [f"\n{name}" if crowded and n % 2 else name for n, name in enumerate(names)]
        axes.set_xticks(list(chart.ticks), staggered, parse_math=False)
    if chart.rows:
        axes.set_yticks(list(chart.rows), map(printable, chart.rows.values()), parse_math=False)
    axes.margins(x=0.02, y=0.08)
    font: Font = {"size": size, "color": theme.muted, "parse_math": False}
    axes.set_xlabel("" if crowded else printable(chart.x_label), labelpad=2, **font)
    axes.set_ylabel(printable(chart.y_label), labelpad=2, **font)
    axes.tick_params(labelsize=size, colors=theme.muted, length=2, width=0.6, pad=2)
    axes.yaxis.get_offset_text().set(size=size)
    axes.grid(axis="y", color=theme.faint, linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set(color=theme.muted, linewidth=0.6)
    if columns := legend_lines(chart, cell, size)[1]:
        anchor = 0.5 - 0.33 * (cell - width) / width, 1
        _draw_legend(axes, legend, columns, anchor, theme, size)


def draw_legend(axes: Axes, chart: Chart, theme: Theme, size: float, width: float) -> None:
    """The legend of ``chart`` alone, in axes of ``width`` inches."""
    lines = {each.name: _draw(axes, each, theme, size, False) for each in chart.series}
    _draw_legend(axes, lines, legend_lines(chart, width, size)[1], (0.5, 0), theme, size)


def _draw_legend(
    axes: Axes,
    entries: dict[str, Any],
    columns: int,
    anchor: tuple[float, float],
    theme: Theme,
    size: float,
) -> None:
    spacing = {"borderpad": 0, "borderaxespad": 0.4, "labelspacing": 0.3, "columnspacing": 0.9}
    key = axes.legend(
        list(entries.values()),
        ["name"] * len(entries),  # set below: Matplotlib hides names that start with "_"
        loc="lower center",
        bbox_to_anchor=anchor,
        ncols=columns,
        fontsize=size,
        frameon=False,
        handlelength=1.7,
        handletextpad=0.4,
        **spacing,
    )
    for text, name in zip(key.get_texts(), entries, strict=True):
        text.set(text=printable(name), color=theme.text, parse_math=False)


def _draw(axes: Axes, series: Series, theme: Theme, size: float, sideways: bool) -> Any:
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    if series.bars and sideways:
        return axes.barh(y, x, 0.8, color=series.colour, alpha=series.opacity)
    if series.bars:
        step = np.diff(x).min() if len(x) > 1 else 1
        return axes.bar(x, y, 0.85 * step, color=series.colour, alpha=series.opacity)
    if series.tag:
        font = {"size": size, "color": theme.text, "weight": "bold", "ha": "center", "va": "bottom"}
        place = x[y.argmax()], y.max()
        offset: dict[str, Any] = {"xytext": (0, 1), "textcoords": "offset points"}
        axes.annotate(printable(series.name), place, parse_math=False, **offset, **font)  # type: ignore[arg-type]
    return axes.plot(
        x,
        y,
        color=series.colour,
        linestyle=_DASHES[series.dash],
        linewidth=size / 6.5,
        marker=_MARKERS[series.marker],
        markersize=series.size * size / 12,
        markeredgewidth=0,
        alpha=series.opacity,
    )[0]


def draw_lines(axes: Axes, lines: Sequence[str], font: Font) -> None:
    for number, line in enumerate(lines):
        axes.text(0, 1 - (number + 0.76) / len(lines), line, font, parse_math=False)


def draw_head(axes: Axes, lines: Sequence[str], font: Font, is_turned: bool) -> None:
    upright = font | {"rotation": 90 * is_turned, "ha": "center", "va": "bottom"}
    axes.text(0.5, 0.02, "\n".join(lines), upright, parse_math=False)


def draw_label(axes: Axes, lines: Sequence[str], font: Font) -> None:
    turned = font | {"rotation": 90, "ha": "right", "va": "center", "ma": "center"}
    axes.text(1, 0.5, "\n".join(lines), turned, parse_math=False)


def draw_picture(
    axes: Axes, panel: Panel, style: Style, size: float, width: float, keys: Sequence[str] = ()
) -> None:
    """Small images keep their square pixels. ``width`` is in inches, and ``size`` in points.

    Args:
        keys: Stand for the names on the picture, which a legend then gives.
    """
    axes.imshow(panel.blended(style), interpolation="nearest")
    axes.set_anchor("NW")
    if panel.has_bar and style.colours == OWN_COLOURS and panel.quantity.scale == "amounts":
        _draw_half_line(axes, panel.shares(style), size)
    tags = panel.tags()
    if keys:
        tags = [replace(tag, text=key) for tag, key in zip(tags, keys, strict=True)]
    for tag in tags if keys or names_fit(panel, size, width) else ():
        _draw_tag(axes, tag, size, width)
    if panel.why_empty:
        lines = wrap_text(panel.why_empty, 0.86 * width, size, bold=False)
        if len(lines) * size * LEADING / 72 > 0.8 * width:
            lines = [printable(panel.why_empty.partition(":")[0])]
        font = {"size": size, "color": "white", "ha": "center", "va": "center"}
        box = {"facecolor": "black", "alpha": 0.55, "linewidth": 0, "pad": 1}
        text = "\n".join(lines)
        axes.text(0.5, 0.5, text, font, transform=axes.transAxes, bbox=box, parse_math=False)


def _draw_half_line(axes: Axes, shares: Map, size: float) -> None:
    """Around what is above half of the scale, which in greyscale print may pass for picture."""
    above = shares > 0.5
    edges = sum(np.count_nonzero(np.diff(above, axis=axis)) for axis in (0, 1))
    if min(above.shape) > COARSE and 0 < edges < MOST_OUTLINE * sum(above.shape):
        axes.contour(shares, [0.5], colors="black", linewidths=size / 18)


def names_fit(panel: Panel, size: float, width: float) -> bool:
    names = list((panel.names or {}).values())
    height = width * panel.image.shape[0] / panel.image.shape[1]
    has_room = len(names) < 2 or min(width, height) >= 15 * size / 72
    return has_room and all(width_of(name, size) <= 0.85 * width for name in names)


def draw_corner(axes: Axes, text: str, size: float, width: float) -> None:
    """On a picture. A word is never broken."""
    if text and width_of(max(text.split(), key=len), size) <= width:
        lines = "\n".join(wrap_text(text, 0.95 * width, size, bold=False, most=3))
        box = {"facecolor": "black", "alpha": 0.6, "linewidth": 0, "pad": 1}
        font: Font = {"size": size, "color": "white", "va": "top", "parse_math": False}
        axes.annotate(lines, (0, 1), (1, -1), "axes fraction", "offset points", bbox=box, **font)


def draw_keys(axes: Axes, keys: Sequence[tuple[float, str, Tag]], font: Font, width: float) -> None:
    """A line of a legend: each key at its place in inches, and then its name."""
    for left, key, tag in keys:
        axes.text(left / width, 0.45, key, font | {"color": "white"}, va="center", bbox=_box(tag))
        place = (left + width_of(f"{key}  ", font["size"])) / width, 0.45
        axes.text(*place, printable(tag.text), font, va="center", parse_math=False)


def draw_on(axes: Axes | None, panel: Panel, style: Style) -> AxesImage:
    """On a user's axes. A map keeps its values and scale, so that a colour bar can be added."""
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.gca()
    axes.set_title(printable(panel.title), parse_math=False)
    axes.set_axis_off()
    if panel.values is None or not panel.has_bar or panel.why_empty:
        width = axes.bbox.width / axes.figure.dpi
        draw_picture(axes, panel, style, TYPE_SIZE, width)
        if not names_fit(panel, TYPE_SIZE, width):
            patches = [Patch(color=x.colour, label=printable(x.text)) for x in panel.tags()]
            key = axes.legend(
                handles=patches,
                loc="upper left",
                bbox_to_anchor=(0, 0),
                fontsize=TYPE_SIZE,
                frameon=False,
            )
            for text in key.get_texts():
                text.set_parse_math(False)
        axes.set_anchor("C")
        return axes.images[-1]
    axes.imshow(panel.underlay, interpolation="nearest")
    (low, high), colours = panel.limits(style), style.colour_map(panel.quantity)
    return axes.imshow(
        panel.values, colours, vmin=low, vmax=high, alpha=style.opacity, interpolation="nearest"
    )


def draw_bar(
    axes: Axes, panel: Panel, style: Style, font: Font, width: float, is_inline: bool = False
) -> None:
    """Its ends are named below it, or beside it."""
    colours = style.colour_map(panel.quantity)(np.linspace(0, 1, 256))[None, :, :3]
    axes.imshow(colours, aspect="auto", extent=(0, 1, 0, 1), interpolation="nearest")
    if is_inline:
        for x, label in enumerate(panel.bar_ends(style)):
            axes.text(
                x, 0.4, f" {label} ", font, ha=("right", "left")[x], va="center", parse_math=False
            )
        return
    for x, label in enumerate(panel.bar_ends(style)):
        lines = (
            wrap_text(label, 0.48 * width, font["size"], bold=False, most=2)
            if panel.ends
            else [label]
        )
        side = ("left", "right")[x]
        axes.text(x, -0.4, "\n".join(lines), font, ha=side, ma=side, va="top", parse_math=False)


def _draw_tag(axes: Axes, tag: Tag, size: float, width: float) -> None:
    text = printable(tag.text)
    half = min(0.5, width_of(text, size) / width / 2 + 0.03)
    font = {"size": size, "color": "white", "ha": "center", "va": "center"}
    place = float(np.clip(tag.across, half, 1 - half)), 1 - tag.down
    axes.text(*place, text, font, transform=axes.transAxes, bbox=_box(tag), parse_math=False)


def _box(tag: Tag) -> dict[str, Any]:
    return {"boxstyle": "round,pad=0.15", "facecolor": (0, 0, 0, 0.7), "edgecolor": tag.colour}
