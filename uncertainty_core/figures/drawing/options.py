"""Every choice about how a figure is drawn for a file."""

import io
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
import PIL.Image
from pydantic import Field

from uncertainty_core.figures.content.blocks import NEW_PAGE, Block, FigureContent, Row, Text
from uncertainty_core.figures.content.panels import OWN_COLOURS, ColourMap, Style
from uncertainty_core.figures.drawing.paper import A4, DARK, LIGHT, SIZES, Paper, SizeName
from uncertainty_core.parameters import Parameters, Share

if TYPE_CHECKING:  # the app needs the choices at once, and the drawing only on a click
    from matplotlib.figure import Figure

FigureFormat = Literal["png", "pdf", "svg"]

MAX_PIXELS = 60_000_000
FILM_WIDTH, FRAME_MS, LAST_FRAME_MS = 900, 250, 1500


class FigureOptions(Parameters):
    """docs/figures.md explains each."""

    size: SizeName = "screen"
    theme: Literal["light", "dark"] = "light"
    dpi: Annotated[int, Field(ge=50, le=1200)] = 300
    letters: bool = False
    words: bool = True
    bars: bool = True
    colours: ColourMap = OWN_COLOURS
    opacity: Share = Style.opacity
    stretch: bool = False

    @classmethod
    def for_size(cls, size: str = "screen", **choices: Any) -> Self:
        """By default, a paper's figure has panel letters and leaves its words to the caption."""
        in_paper = "column" in str(size)
        return cls.of(**{"size": size, "letters": in_paper, "words": not in_paper} | choices)

    @property
    def style(self) -> Style:
        return Style(self.colours, self.opacity, self.stretch)

    def figure(self, blocks: FigureContent) -> "Figure":
        return self._drawn(blocks, SIZES[self.size])

    def _drawn(self, blocks: FigureContent, paper: Paper) -> "Figure":
        from uncertainty_core.figures.drawing.page_layout import draw

        kept = [self._barred(block) for block in blocks if self._is_kept(block)]
        theme = DARK if self.theme == "dark" else LIGHT
        return draw(kept, self.style, paper, theme, self.letters)

    def file(self, blocks: FigureContent, kind: FigureFormat) -> bytes:
        from uncertainty_core.figures.drawing.page_layout import encode, encode_pages

        if kind == "pdf" and NEW_PAGE in blocks:
            runs = groupby(blocks, lambda block: block == NEW_PAGE)
            pages = [list(run) for is_break, run in runs if not is_break]
            return encode_pages([self._drawn(page, A4) for page in pages], self.dpi)
        figure = self.figure(blocks)
        width, height = figure.get_size_inches()
        return encode(figure, kind, min(self.dpi, int((MAX_PIXELS / width / height) ** 0.5)))

    def at_width(self, pixels: int) -> Self:
        return self.model_copy(update={"dpi": round(pixels / SIZES[self.size].width)})

    def gif(self, film: Sequence[FigureContent]) -> bytes:
        small = self.at_width(FILM_WIDTH)
        drawn = [PIL.Image.open(io.BytesIO(small.file(each, "png"))) for each in film]
        size = drawn[0].width, max(frame.height for frame in drawn)
        frames = [PIL.Image.new("RGB", size, frame.getpixel((0, 0))) for frame in drawn]
        for frame, picture in zip(frames, drawn, strict=True):
            frame.paste(picture)
        first, *rest = map(_in_256_colours, frames)
        buffer, times = io.BytesIO(), [FRAME_MS] * len(rest) + [LAST_FRAME_MS]
        first.save(buffer, "GIF", save_all=True, append_images=rest, duration=times, loop=0)
        return buffer.getvalue()

    def _is_kept(self, block: Block) -> bool:
        return self.words or not isinstance(block, Text) or block.role in ("heading", "notice")

    def _barred(self, block: Block) -> Block:
        """Stretched scales differ from row to row, so then each row needs its own bars."""
        if not isinstance(block, Row):
            return block
        if not block.pictures and (self.stretch or not self.bars):
            return Text("")
        return replace(block, bars=self.bars and (block.bars or self.stretch))


def _in_256_colours(frame: PIL.Image.Image) -> PIL.Image.Image:
    """Colours count by the root of their area, or the background would take most of the 256."""
    codes = np.asarray(frame.convert("RGBX")).view(np.uint32)[..., 0]
    distinct, places, counts = np.unique(codes, return_inverse=True, return_counts=True)
    weighted = np.concatenate([distinct, distinct.repeat(np.sqrt(counts).astype(int))])
    reduced = PIL.Image.fromarray(weighted.view(np.uint8).reshape(1, -1, 4)[..., :3]).quantize(255)
    indices = np.where(
        codes == codes[0, 0], 255, np.asarray(reduced)[0, places.reshape(codes.shape)]
    )
    result = PIL.Image.fromarray(indices.astype(np.uint8))
    palette = [*(reduced.getpalette() or ()), *[0] * 765][:765]
    result.putpalette([*palette, *np.asarray(frame)[0, 0].tolist()])
    return result
