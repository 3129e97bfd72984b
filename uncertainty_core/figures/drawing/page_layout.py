"""Lay a figure's blocks out on paper, for files. No pyplot: its state is not thread-safe."""

import io
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count, groupby, takewhile
from string import ascii_lowercase
from typing import Any

import matplotlib
import matplotlib.text
import numpy as np
from matplotlib.figure import Figure

from uncertainty_core.figures.content.blocks import (
    Block,
    Chart,
    Charts,
    FigureContent,
    Legend,
    Row,
    Text,
)
from uncertainty_core.figures.content.panels import Panel, Style
from uncertainty_core.figures.drawing.fonts import (
    LEADING,
    fallbacks,
    longest_word,
    width_of,
    wrap_text,
)
from uncertainty_core.figures.drawing.grid_layout import GridLayout, Placement
from uncertainty_core.figures.drawing.matplotlib_axes import (
    draw_bar,
    draw_chart,
    draw_label,
    draw_legend,
    draw_lines,
    legend_lines,
)
from uncertainty_core.figures.drawing.paper import LIGHT, SCREEN, SMALLEST_TYPE, Paper, Theme

PICTURES_SHARE = 0.6  # of a slide's width, when charts stand beside them

ZOOMS = np.linspace(1, 0.2, 33).tolist()
_REAL_TEXT: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "savefig.bbox": None}
_REAL_TEXT["text.hinting"] = "no_hinting"  # which would make lines longer than was measured
_SETTINGS = threading.Lock()


def draw(
    blocks: FigureContent,
    style: Style,
    paper: Paper = SCREEN,
    theme: Theme = LIGHT,
    letters: bool = False,
) -> Figure:
    """``blocks`` on ``paper``. ``letters`` puts (a), (b), … before titles."""

    if any(map(_is_grid, blocks)) and not paper.height:
        paper = replace(paper, margin=paper.margin / 4)

    def filled(zoom: float, pictures: float) -> _PageLayout:
        type_size = max(SMALLEST_TYPE, paper.type_size * zoom**0.5)
        zoomed = replace(paper, type_size=type_size)
        layout = _PageLayout(style, zoomed, theme, zoom, pictures, letters)
        layout.fill(blocks)
        return layout

    def fits(layout: _PageLayout) -> bool:
        return layout.used + paper.margin <= (paper.height or np.inf)

    # Everything shrinks until it fits. Then the pictures take back any room that is left.
    zoom = next((each for each in ZOOMS if fits(filled(each, each))), ZOOMS[-1])
    layouts = (filled(zoom, pictures) for pictures in ZOOMS if pictures > zoom)
    return (next(filter(fits, layouts), None) or filled(zoom, zoom)).figure()


def encode(figure: Figure, kind: str = "png", dpi: int = 180) -> bytes:
    """The figure as a PNG, or as a PDF or SVG whose text stays text."""
    buffer = io.BytesIO()
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(kind)
    with _typeset([figure]):
        figure.savefig(buffer, format=kind, dpi=dpi, facecolor="auto", metadata=undated)
    return buffer.getvalue()


def encode_pages(figures: Sequence[Figure], dpi: int, comment: str = "") -> bytes:
    """One PDF with a page for each, and any ``comment`` in the first one's lower margin."""
    from matplotlib.backends.backend_pdf import PdfPages  # slow to import

    buffer = io.BytesIO()
    with _typeset(figures), PdfPages(buffer, metadata={"CreationDate": None}) as pages:
        if comment:
            pages.attach_note(comment.encode(errors="replace").decode(), [10, 10, 34, 34])
        for figure in figures:
            pages.savefig(figure, dpi=dpi, facecolor="auto")
    return buffer.getvalue()


@contextmanager
def _typeset(figures: Sequence[Figure]) -> Iterator[None]:
    """Give each text the fonts that its script needs, and keep it as text while it is saved."""
    settings = _REAL_TEXT
    for text in (each for figure in figures for each in figure.findobj(matplotlib.text.Text)):
        if families := fallbacks(text.get_text()):
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))
            text.set_fontweight("normal")  # few have a bold, and Matplotlib logs each lack
            settings = _REAL_TEXT | {"pdf.fonttype": 3}  # type 42 cannot hold OpenType outlines
    with _SETTINGS, matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it would quote users' text in a log
        yield


def _is_grid(block: Block) -> bool:
    return isinstance(block, Row) and block.in_grid


def _joined(blocks: FigureContent) -> FigureContent:
    """On wide and short paper, an explanation's two short rows of maps become one."""
    rows = [x for x in blocks if isinstance(x, Row) and x.bars and x.titles and x.label is None]
    rows = [row for row in rows if not row.in_grid]
    panels = [panel for row in rows for panel in row.panels]
    if len(rows) != 2 or len(panels) > 5 or rows[0].panels[-1].names is None:
        return blocks
    return [Row(panels, len(panels)) if x is rows[0] else x for x in blocks if x is not rows[1]]


def _sharing_an_axis(stacked: Sequence[Chart]) -> list[Chart]:
    """A chart leaves the name of its x axis to the one below, if it is the same."""
    return [
        replace(chart, x_label="") if below and below.x_label == chart.x_label else chart
        for chart, below in zip(stacked, [*stacked[1:], None], strict=True)
    ]


class _PageLayout:
    """A column that is filled from the top, in inches. Nothing is drawn until all is placed."""

    def __init__(
        self, style: Style, paper: Paper, theme: Theme, zoom: float, pictures: float, letters: bool
    ) -> None:
        self.style, self.paper, self.theme, self.zoom = style, paper, theme, zoom
        self.picture_zoom = pictures
        alphabet = (letter * times for times in count(1) for letter in ascii_lowercase)  # z, aa, bb
        self.letters = alphabet if letters else None
        self.em, self.used = paper.type_size / 72, paper.margin
        self.left, self.width = paper.margin, paper.width - 2 * paper.margin
        self.placed: list[Placement] = []

    def fill(self, blocks: FigureContent) -> None:
        blocks = _joined(blocks) if self.paper.is_wide else blocks
        kinds = {type(block) for block in blocks}
        if not (self.paper.is_landscape and {Row, Charts} <= kinds):
            self._add(blocks)
            return
        head = list(takewhile(lambda block: isinstance(block, Text), blocks))
        self._add(head)
        left, width, top, bottom = self.left, self.width, self.used, self.used
        split = PICTURES_SHARE * width
        for kind, start, end in ((Row, 0, split - self.em), (Charts, split + self.em, width)):
            self.left, self.width, self.used = left + start, end - start, top
            self._add([block for block in blocks if isinstance(block, kind)])
            bottom = max(bottom, self.used)
        self.left, self.width, self.used = left, width, bottom
        self._add([block for block in blocks[len(head) :] if isinstance(block, Text)])

    def figure(self) -> Figure:
        size = self.paper.width, max(self.used + self.paper.margin, self.paper.height or 0)
        figure = Figure(size, facecolor=self.theme.background)
        for (left, top, width, height), paint in self.placed:
            box = np.array([left, size[1] - top - height, width, height]) / np.tile(size, 2)
            axes = figure.add_axes(tuple(box))
            axes.set_axis_off()
            paint(axes)
        return figure

    def _add(self, blocks: Sequence[Block]) -> None:
        for in_grid, run in groupby(blocks, _is_grid):
            if in_grid:
                centring = self.width * (1 - self.picture_zoom) / 2
                with self._grid(self.left + centring, self.width - 2 * centring) as grid:
                    grid.fill([block for block in run if isinstance(block, Row)])
            else:
                self._add_plain(run)

    @contextmanager
    def _grid(self, left: float, width: float) -> Iterator[GridLayout]:
        font = self._font("notice")
        yield (
            grid := GridLayout(
                left, width, self.used, font, self.style, self._lettered, self.placed
            )
        )
        self.used = grid.used

    def _add_plain(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            if isinstance(block, Row):
                self._row(block)
            elif isinstance(block, Charts):
                columns = max(1, min(len(block.charts), int(self.width / (19 * self.em))))
                flatter = block.shape * (columns / len(block.charts)) ** 0.4
                charts = _sharing_an_axis(block.charts) if columns == 1 else block.charts
                for start in range(0, len(charts), columns):
                    self._charts(charts[start : start + columns], columns, flatter)
            elif isinstance(block, Legend):
                self._legend(Chart("", "", "", block.series, keyed=True))
            elif block.text:
                self.used += self.em / 2 if block.role == "heading" else 0
                self._write([block], [self.left], self.width)
                self.used += self.em / 3

    def _row(self, row: Row) -> None:
        indent, columns = 0 if row.label is None else 2.6 * self.em, row.columns
        gap = self.em * (0.9 if columns <= 5 else 0.45)
        room = (self.width - indent) * self.picture_zoom + gap
        least = longest_word(" ".join(x.title for x in row.panels), self.paper.type_size)
        least += 2 * self.em if self.letters and row.label is None else 0
        while row.titles and columns > 1 and room / columns - gap < min(least, 9 * self.em):
            columns = (columns + 1) // 2
        centring = (self.width - indent - room + gap) / 2 if self.paper.is_landscape else 0
        for start in range(0, len(row.panels), columns):
            panels = row.panels[start : start + columns]
            self._panels(row, panels, self.left + centring + indent, room / columns - gap, gap)
            row = replace(row, label=row.label and "")

    def _panels(
        self, row: Row, panels: Sequence[Panel], left: float, width: float, gap: float
    ) -> None:
        lefts, em = left + np.arange(len(panels)) * (width + gap), self.em
        if row.titles:
            self.used += em / 3
            lettered = row.label is None and row.pictures
            titles = [
                Text(self._lettered(x.title) if lettered else x.title, "heading") for x in panels
            ]
            self._write(titles, lefts, width)
            self._write([Text(panel.subtitle, "note") for panel in panels], lefts, width)
            self.used += em / 6
        shape = max(x.image.shape[0] / x.image.shape[1] for x in panels)
        height = width * shape if row.pictures else 0
        small = self._font("note")
        # A row is at least as tall as the word at its side.
        overhang = max(0, longest_word(row.label or "", small["size"]) * 0.9 - height - gap) / 2
        self.used += overhang
        if row.label:
            name = self._lettered(row.label) if height > 6 * em else row.label
            lines = wrap_text(name, max(height + gap, 6.2 * em), small["size"], bold=False, most=2)
            label = partial(draw_label, lines=lines, font=small | {"color": self.theme.text})
            self.placed.append(((left - 2.6 * em, self.used, 2.3 * em, height), label))
        with self._grid(self.left, self.width) as grid:
            grid.pictures(panels if row.pictures else (), lefts.tolist(), width, height, 0)
        for panel, x in zip(panels, lefts, strict=True):
            if row.bars and panel.has_bar:
                bar = partial(draw_bar, panel=panel, style=self.style, font=small, width=width)
                self.placed.append(((x, self.used + em / 3, width, 0.55 * em), bar))
        has_bar = row.bars and any(panel.has_bar for panel in panels)
        below = (3.4 if any(panel.ends for panel in panels) else 2.4) * em  # names take two lines
        self.used += overhang + (below if has_bar else gap)
        with self._grid(self.left, self.width) as grid:
            grid.legend(panels if row.pictures else (), width)

    def _charts(self, charts: Sequence[Chart], columns: int, shape: float) -> None:
        gap, em, size = 1.2 * self.em, self.em, self.paper.small_type
        cell = (self.width + gap) / columns - gap
        lefts = self.left + np.arange(len(charts)) * (cell + gap)
        titles = [Text(self._lettered(chart.title), "heading") for chart in charts]
        self.used += em / 3
        self._write(titles, lefts, cell)
        self.used += (0.6 + 1.25 * max(legend_lines(chart, cell, size)[0] for chart in charts)) * em
        height = max((cell - 4.9 * em) * shape * self.zoom, (7 if self.zoom == 1 else 5) * em)
        height = max(height, 1.2 * em * max(len(chart.rows) for chart in charts))
        for chart, x in zip(charts, lefts, strict=True):
            indent = max([4.1 * em, *(width_of(name, size) + em for name in chart.rows.values())])
            width = cell - indent - 0.8 * em
            paint = partial(
                draw_chart, chart=chart, theme=self.theme, size=size, cell=cell, width=width
            )
            self.placed.append(((x + indent, self.used, width, height), paint))
        self.used += height + (3.4 if any(chart.x_label for chart in charts) else 1.9) * em

    def _legend(self, chart: Chart) -> None:
        size, room = self.paper.small_type, 0.9 * self.width
        height = (1 + 1.25 * legend_lines(chart, room, size)[0]) * self.em
        paint = partial(draw_legend, chart=chart, theme=self.theme, size=size, width=room)
        self.placed.append(((self.left, self.used, self.width, height), paint))
        self.used += height + self.em / 3

    def _lettered(self, title: str) -> str:
        return f"({next(self.letters)}) {title}" if self.letters and title else title

    def _write(self, texts: Sequence[Text], lefts: Iterable[float], width: float) -> None:
        """Set ``texts`` side by side, and move down by the tallest."""
        top = self.used
        for text, left in zip(texts, lefts, strict=True):
            font = self._font(text.role)
            if lines := wrap_text(text.text, width, font["size"], font["weight"] == "bold"):
                height = len(lines) * font["size"] * LEADING / 72
                paint = partial(draw_lines, lines=lines, font=font)
                self.placed.append(((left, top, width, height), paint))
                self.used = max(self.used, top + height)

    def _font(self, role: str) -> dict[str, Any]:
        small = self.paper.small_type
        sizes = {"title": 1.3 * self.paper.type_size, "note": small, "notice": small}
        return {
            "size": sizes.get(role, self.paper.type_size),
            "weight": "bold" if role in ("title", "heading") else "normal",
            "color": self.theme.muted if role == "note" else self.theme.text,
        }
