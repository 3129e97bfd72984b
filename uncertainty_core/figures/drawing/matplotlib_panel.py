"""Draw pictures, colour bars and text with Matplotlib, each into axes of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from uncertainty_core.figures.content.palette import Style
from uncertainty_core.figures.content.panels import Panel, Tag, shorten
from uncertainty_core.figures.drawing.lettering import LEADING, width_of, wrap
from uncertainty_core.inputs.text import printable

Font = dict[str, Any]

LEAST_LETTERS = 8
INCHES_PER_TAG = 0.7  # of a panel's width; more names would cover one another


def draw_lines(axes: Axes, lines: Sequence[str], font: Font) -> None:
    for number, line in enumerate(lines):
        axes.text(0, 1 - (number + 0.76) / len(lines), line, font, parse_math=False)


def draw_label(axes: Axes, lines: Sequence[str], font: Font) -> None:
    turned = font | {"rotation": 90, "ha": "right", "va": "center", "ma": "center"}
    axes.text(1, 0.5, "\n".join(lines), turned, parse_math=False)


def draw_picture(axes: Axes, panel: Panel, style: Style, size: float, width: float) -> None:
    """Small images keep their square pixels. ``width`` is in inches, and ``size`` in points."""
    axes.imshow(panel.blended(style), interpolation="nearest")
    axes.set_anchor("NW")
    for tag in panel.tags()[: max(1, int(width / INCHES_PER_TAG))]:
        _draw_tag(axes, tag, size, width)
    if panel.why_empty:
        lines = wrap(panel.why_empty, 0.86 * width, size, bold=False)
        if len(lines) * size * LEADING / 72 > 0.8 * width:
            lines = [printable(panel.why_empty.partition(":")[0])]
        font = {"size": size, "color": "white", "ha": "center", "va": "center"}
        ground = {"facecolor": "black", "alpha": 0.55, "linewidth": 0, "pad": 1}
        text = "\n".join(lines)
        axes.text(0.5, 0.5, text, font, transform=axes.transAxes, bbox=ground, parse_math=False)


def draw_bar(axes: Axes, panel: Panel, style: Style, font: Font, width: float) -> None:
    colours = style.colour_map(panel.quantity)(np.linspace(0, 1, 256))
    axes.imshow(colours[None], aspect="auto", extent=(0, 1, 0, 1), interpolation="nearest")
    for x, label in enumerate(panel.bar_ends(style)):
        lines = (
            wrap(label, 0.48 * width, font["size"], bold=False, most=2) if panel.ends else [label]
        )
        side = ("left", "right")[x]
        axes.text(x, -0.4, "\n".join(lines), font, ha=side, ma=side, va="top", parse_math=False)


def _draw_tag(axes: Axes, tag: Tag, size: float, width: float) -> None:
    """A name that is too long for its panel is cut, and one in a thumbnail is left out."""
    letters = int(0.9 * width / width_of("n", size))
    if letters < LEAST_LETTERS:
        return
    text = shorten(printable(tag.text), letters)
    half = min(0.5, width_of(text, size) / width / 2 + 0.03)
    font = {"size": size, "color": "white", "ha": "center", "va": "center"}
    ground = {"boxstyle": "round,pad=0.25", "facecolor": (0, 0, 0, 0.7), "edgecolor": tag.colour}
    place = float(np.clip(tag.across, half, 1 - half)), 1 - tag.down
    axes.text(*place, text, font, transform=axes.transAxes, bbox=ground, parse_math=False)
