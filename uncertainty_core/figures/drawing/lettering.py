"""Measure and wrap text as Matplotlib will set it. Widths are in inches, and sizes in points."""

from functools import lru_cache
from string import ascii_lowercase

from matplotlib.font_manager import findfont, get_font
from matplotlib.ft2font import LoadFlags

from uncertainty_core.figures.drawing.fonts import font_for
from uncertainty_core.inputs.text import printable

LEADING = 1.3
BOX_WIDTH = 1.15  # in ems, of what Matplotlib draws for a character that no font has


def width_of(text: str, size: float, bold: bool = False) -> float:
    return sum(_advance(character, bold) for character in printable(text)) * size / 72


def longest_word(text: str, size: float) -> float:
    """The width of the longest word, in bold."""
    return max((width_of(word, size, bold=True) for word in text.split()), default=0)


def wrap(text: str, width: float, size: float, bold: bool, most: int | None = None) -> list[str]:
    """Lines no wider than ``width``. A word that is wider by itself is broken."""
    lines: list[str] = []
    for word in printable(text).split():
        if lines and width_of(f"{lines[-1]} {word}", size, bold) <= width:
            lines[-1] += f" {word}"
            continue
        lines.append("")
        for character in word:
            if lines[-1] and width_of(lines[-1] + character, size, bold) > width * 1.04:
                lines.append("")
            lines[-1] += character
    if most and len(lines) > most:
        return [*lines[: most - 1], lines[most - 1][:-1] + "…"]
    return lines


def letter(index: int) -> str:
    """a to z, then aa, bb, and so on."""
    return ascii_lowercase[index % 26] * (index // 26 + 1)


@lru_cache(4096)
def _advance(character: str, bold: bool) -> float:
    font = get_font(findfont(font_for(character, bold)))
    font.set_size(100, 72)
    if not (index := font.get_char_index(ord(character))):
        return BOX_WIDTH
    glyph = font.load_glyph(index, LoadFlags.NO_HINTING)
    return glyph.linearHoriAdvance / 65536 / 100
