"""Draw a plate with Matplotlib, for files. No pyplot: its state is not thread-safe."""

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from uncertainty_core.figures.lettering import LEADING, letter, longest_word, wrap
from uncertainty_core.figures.palette import Style
from uncertainty_core.figures.panels import Panel, scale_ticks
from uncertainty_core.figures.paper import LIGHT, SCREEN, Paper, Theme
from uncertainty_core.figures.plate import Chart, Charts, Plate, Row, Text
from uncertainty_core.figures.sheet_chart import draw_chart, legend_lines

_REAL_TEXT: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "savefig.bbox": None}
_SETTINGS = threading.Lock()


def draw(
    plate: Plate, style: Style, paper: Paper = SCREEN, theme: Theme = LIGHT, letters: bool = False
) -> Figure:
    """``plate`` on ``paper``. ``letters`` puts (a), (b), … before titles."""
    zoom = 1.0
    for _ in range(4):  # smaller panels can wrap their titles anew, so one try may not do
        sheet = _Sheet(style, paper, theme, zoom, letters)
        for block in plate:
            sheet.add(block)
        excess = sheet.used + paper.margin - (paper.height or np.inf)
        if excess <= 0 or not sheet.elastic:
            break
        zoom *= max(0.2, 0.99 - excess / sheet.elastic)
    return sheet.close()


def encode(figure: Figure, kind: str = "png", dpi: int = 180) -> bytes:
    """The figure as a PNG, or as a PDF or SVG whose text stays text."""
    buffer = io.BytesIO()
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(kind)
    with _SETTINGS, matplotlib.rc_context(_REAL_TEXT), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it would quote users' text in a log
        figure.savefig(buffer, format=kind, dpi=dpi, facecolor="auto", metadata=undated)
    return buffer.getvalue()


class _Sheet:
    """A page of fixed width that is filled from the top, and cut to length at the end."""

    def __init__(
        self, style: Style, paper: Paper, theme: Theme, zoom: float, letters: bool
    ) -> None:
        self.figure = Figure(facecolor=theme.ground)
        self.style, self.paper, self.theme, self.zoom = style, paper, theme, zoom
        self.letters: Iterator[str] | None = map(letter, count()) if letters else None
        self.em, self.width = paper.type_size / 72, paper.width - 2 * paper.margin
        self.used, self.elastic = paper.margin, 0.0
        self.placed: list[tuple[Axes, tuple[float, float, float, float]]] = []

    def add(self, block: Text | Row | Charts) -> None:
        if isinstance(block, Text):
            self.used += 0.5 * self.em * (block.role == "heading")
            self.used += self._write(block, self.paper.margin, self.used, self.width) + self.em / 3
        elif isinstance(block, Row):
            self._row(block)
        else:
            side_by_side = max(1, min(len(block.charts), int(self.width / (17 * self.em))))
            for start in range(0, len(block.charts), side_by_side):
                self._charts(block.charts[start : start + side_by_side], side_by_side, block.shape)

    def close(self) -> Figure:
        length = max(self.used + self.paper.margin, self.paper.height or 0)
        self.figure.set_size_inches(self.paper.width, length)
        for axes, (left, top, width, height) in self.placed:
            box = np.array([left, length - top - height, width, height])
            axes.set_position(tuple(box / np.tile([self.paper.width, length], 2)))
        return self.figure

    def _row(self, row: Row) -> None:
        left = self.paper.margin + (0 if row.label is None else 2.6 * self.em)
        room, columns = self.paper.width - self.paper.margin - left, row.columns
        gap = self.em * (0.9 if columns <= 5 else 0.35)
        titles = " ".join(panel.title for panel in row.panels) * row.titles
        least = min(longest_word(titles, self.paper.type_size), 7 * self.em)
        while columns > 1 and row.label is None and (room + gap) / columns - gap < least:
            columns = (columns + 1) // 2
        cell = (room + gap) / columns - gap
        step = max(cell * self.zoom, min(cell, least))
        for start in range(0, len(row.panels), columns):
            self._panels(
                row, row.panels[start : start + columns], left, step, cell * self.zoom, gap
            )

    def _panels(
        self, row: Row, panels: Sequence[Panel], left: float, step: float, width: float, gap: float
    ) -> None:
        lefts = left + np.arange(len(panels)) * (step + gap)
        if row.titles:
            self.used += self.em / 3
            titles = [self._titled(panel.title, row.label is None) for panel in panels]
            for texts in (titles, [Text(panel.subtitle, "note") for panel in panels]):
                self.used += max(
                    self._write(text, x, self.used, step)
                    for text, x in zip(texts, lefts, strict=True)
                )
            self.used += self.em / 6
        height = width * max(panel.image.shape[0] / panel.image.shape[1] for panel in panels)
        if row.label:
            axes = self._axes(self.paper.margin, self.used, 2.3 * self.em, height)
            name = (f"({next(self.letters)}) " if self.letters else "") + row.label
            lines = wrap(name, height + gap, self.paper.small_type, bold=False, most=2)
            font = self._font("note") | {"color": self.theme.ink, "ha": "right", "va": "center"}
            axes.text(1, 0.5, "\n".join(lines), font, rotation=90, ma="center", parse_math=False)
        for panel, x in zip(panels, lefts, strict=True):
            self._picture(panel, self._axes(x, self.used, width, height), width)
            if row.bars and panel.values is not None:
                self._bar(panel, x, self.used + height + self.em / 3, width)
        has_bar = row.bars and any(panel.values is not None for panel in panels)
        self.used += height + (2.4 * self.em if has_bar else gap)
        self.elastic += height

    def _picture(self, panel: Panel, axes: Axes, width: float) -> None:
        axes.imshow(panel.blended(self.style), interpolation="nearest")
        axes.set_anchor("NW")
        if panel.why_empty:
            size = self.paper.small_type
            lines = wrap(panel.why_empty, 0.86 * width, size, bold=False)
            if len(lines) * size * LEADING / 72 > 0.8 * width:
                lines = [panel.why_empty.partition(":")[0]]
            axes.text(
                *(0.5, 0.5, "\n".join(lines)),
                {"size": size, "color": "white", "ha": "center", "va": "center"},
                transform=axes.transAxes,
                bbox={"facecolor": "black", "alpha": 0.55, "linewidth": 0, "pad": 1},
            )

    def _bar(self, panel: Panel, left: float, top: float, width: float) -> None:
        axes = self._axes(left, top, width, 0.55 * self.em)
        colours = self.style.colour_map(panel.quantity)(np.linspace(0, 1, 256))
        axes.imshow(colours[None], aspect="auto", extent=(0, 1, 0, 1), interpolation="nearest")
        for x, (_, label) in enumerate(scale_ticks(*panel.limits(self.style))):
            axes.text(x, -0.4, label, self._font("note"), ha=("left", "right")[x], va="top")

    def _charts(self, charts: Sequence[Chart], columns: int, shape: float) -> None:
        gap, em, size = 1.2 * self.em, self.em, self.paper.small_type
        cell = (self.width + gap) / columns - gap
        lefts = self.paper.margin + np.arange(len(charts)) * (cell + gap)
        self.used += em / 3
        self.used += max(
            self._write(self._titled(chart.title, True), x, self.used, cell)
            for chart, x in zip(charts, lefts, strict=True)
        )
        width = cell - 4.4 * em
        height = max(width * shape, 7 * em) * self.zoom
        self.used += (0.5 + 1.4 * max(legend_lines(chart, width, size)[0] for chart in charts)) * em
        for chart, x in zip(charts, lefts, strict=True):
            axes = self._axes(x + 3.8 * em, self.used, width, height)
            draw_chart(axes, chart, self.theme, size, width)
        self.used += height + 3.4 * em
        self.elastic += height

    def _titled(self, title: str, lettered: bool) -> Text:
        start = f"({next(self.letters)}) " if self.letters and lettered and title else ""
        return Text(start + title, "heading")

    def _write(self, text: Text, left: float, top: float, width: float) -> float:
        """Set ``text`` in a column, and return its height."""
        font = self._font(text.role)
        lines = wrap(text.text, width, font["size"], font["weight"] == "bold")
        leading = font["size"] * LEADING / 72
        if lines:
            axes = self._axes(left, top, width, leading * len(lines))
            for number, line in enumerate(lines):
                axes.text(0, 1 - (number + 0.76) / len(lines), line, font, parse_math=False)
        return leading * len(lines)

    def _font(self, role: str) -> dict[str, Any]:
        size = {"title": 1.3 * self.paper.type_size, "note": self.paper.small_type}
        return {
            "size": size.get(role, self.paper.type_size),
            "weight": "bold" if role in ("title", "heading") else "normal",
            "color": self.theme.muted if role == "note" else self.theme.ink,
        }

    def _axes(self, left: float, top: float, width: float, height: float) -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        self.placed.append((axes, (left, top, width, height)))
        return axes
