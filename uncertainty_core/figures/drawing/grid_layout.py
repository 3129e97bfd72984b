"""Lay out a grid for print: each column is headed once, and no row wraps. Lengths are in inches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from matplotlib.axes import Axes

from uncertainty_core.figures.content.blocks import Row
from uncertainty_core.figures.content.panels import Panel, Style, Tag
from uncertainty_core.figures.drawing import matplotlib_axes as on_axes
from uncertainty_core.figures.drawing.fonts import LEADING, width_of, wrap_text
from uncertainty_core.figures.drawing.matplotlib_axes import Font

Placement = tuple[tuple[float, float, float, float], Callable[[Axes], None]]
"""An axes' left, top, width and height, and what to draw in it."""

GAP = 0.22  # ems


@dataclass
class GridLayout:
    """It is filled from ``used`` downwards. ``lettered`` may put (a), (b), … before a text."""

    left: float
    width: float
    used: float
    font: Font
    style: Style
    lettered: Callable[[str], str]
    placed: list[Placement] = field(default_factory=list)

    @property
    def size(self) -> float:
        return float(self.font["size"])

    @property
    def line(self) -> float:
        return self.size * LEADING / 72

    def fill(self, rows: Sequence[Row]) -> None:
        gap, columns = GAP * self.size / 72, max(row.columns for row in rows)
        names, lines = [row.label and self.lettered(row.label) for row in rows], 0
        while True:  # more lines for the labels leave less height for each line
            width = (self.width - lines * self.line + gap) / columns - gap
            heights = [
                width * max(x.image.shape[0] / x.image.shape[1] for x in row.panels) for row in rows
            ]
            labels = [
                self._wrapped(x or "", max(y, 3 * self.line))
                for x, y in zip(names, heights, strict=True)
            ]
            if max(map(len, labels)) <= lines or (lines + 1) * self.line > self.width / 3:
                break
            lines += 1
        lefts = [self.left + lines * self.line + n * (width + gap) for n in range(columns)]
        for row, label, height in zip(rows, labels, heights, strict=True):
            if row.titles:
                self._heads(row.panels, lefts, width, has_letters=not any(names))
            if label:
                paint = partial(on_axes.draw_label, lines=label, font=self.font)
                self.placed.append(((self.left, self.used, lines * self.line - gap, height), paint))
            self.pictures(row.panels, lefts, width, height, gap)
            if row.bars:
                last = rows[: rows.index(row) + 1][::-1]  # a map may be missing from the lowest
                same = [
                    x.panels
                    for x in last
                    if [y.title for y in x.panels] == [y.title for y in row.panels]
                ]
                self._bars(
                    [max(x, key=lambda y: y.has_bar) for x in zip(*same, strict=True)], lefts, width
                )
            self.legend(row.panels, width)

    def pictures(
        self,
        panels: Sequence[Panel],
        lefts: Sequence[float],
        width: float,
        height: float,
        gap: float,
    ) -> None:
        def paint(axes: Axes, panel: Panel, keys: Sequence[str]) -> None:
            on_axes.draw_picture(axes, panel, self.style, self.size, width, keys)
            on_axes.draw_corner(axes, panel.corner, self.size, width)

        for panel, left, keys in zip(panels, lefts, self._keys(panels, width), strict=False):
            self.placed.append(
                ((left, self.used, width, height), partial(paint, panel=panel, keys=list(keys)))
            )
        self.used += height + gap

    def legend(self, panels: Sequence[Panel], width: float) -> None:
        """The names that do not fit on panels of that ``width``, under their numbers."""
        tags = {key: tag for keys in self._keys(panels, width) for key, tag in keys.items()}
        lines, left = list[list[tuple[float, str, Tag]]](), self.width
        for key, tag in tags.items():
            needed = width_of(f"{key}  {tag.text}   ", self.size)
            if left + needed > self.width:
                lines.append([])
                left = self.line / 4
            lines[-1].append((left, key, tag))
            left += needed
        for keys in lines:
            paint = partial(on_axes.draw_keys, keys=keys, font=self.font, width=self.width)
            self.placed.append(((self.left, self.used, self.width, self.line), paint))
            self.used += 1.2 * self.line

    def _keys(self, panels: Sequence[Panel], width: float) -> Iterator[dict[str, Tag]]:
        """For each panel, its tags by their numbers. Equal names of one colour share a number."""
        numbers, known = count(1), dict[tuple[str, str], str]()
        for panel in panels:
            tags = [] if on_axes.names_fit(panel, self.size, width) else panel.tags()
            for name in ((tag.text, tag.colour) for tag in tags):
                known[name] = known.get(name) or str(next(numbers))
            yield {known[tag.text, tag.colour]: tag for tag in tags}

    def _heads(
        self, panels: Sequence[Panel], lefts: Sequence[float], width: float, has_letters: bool
    ) -> None:
        """They are turned upright if a word is wider than its column."""
        texts = [(self.lettered(x.title) if has_letters else x.title, x.subtitle) for x in panels]
        words = (word for text in texts for word in " ".join(text).split())
        is_turned = max((width_of(word, self.size) for word in words), default=0) > 1.04 * width
        room = 7 * self.line if is_turned else width
        heads = [[line for x in text for line in self._wrapped(x, room)] for text in texts]
        height = max(map(len, heads)) * self.line
        if is_turned:
            height = max(width_of(f"{line} ", self.size) for head in heads for line in head)
        for head, left in zip(heads, lefts, strict=False):
            paint = partial(on_axes.draw_head, lines=head, font=self.font, is_turned=is_turned)
            self.placed.append(((left, self.used, width, height), paint))
        self.used += height

    def _bars(self, panels: Sequence[Panel], lefts: Sequence[float], width: float) -> None:
        barred = [(x, left) for x, left in zip(panels, lefts, strict=False) if x.has_bar]
        for panel, left in barred:
            before, after = (width_of(f" {x} ", self.size) for x in panel.bar_ends(self.style))
            length = max(width - before - after, width / 8)
            paint = partial(
                on_axes.draw_bar,
                panel=panel,
                style=self.style,
                font=self.font,
                width=length,
                is_inline=True,
            )
            self.placed.append(
                ((left + before, self.used + 0.2 * self.line, length, 0.45 * self.line), paint)
            )
        self.used += 0.9 * self.line * bool(barred)

    def _wrapped(self, text: str, width: float) -> list[str]:
        return wrap_text(text, width, self.size, bold=False)
