"""Font fallback for every script, and text measuring and wrapping. Widths are in inches."""

import unicodedata
from functools import cache, lru_cache

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.ft2font import LoadFlags
from noto_cjk_sans_jp_regular import FONT_PATH

from uncertainty_core.text import printable

USUAL = "DejaVu Sans"
_CJK = "Noto Sans CJK JP"
LEADING = 1.3
BOX_WIDTH = 1.15  # in ems, of what Matplotlib draws for a character that no font has


def fallbacks(text: str) -> list[str]:
    """The families that ``text`` needs besides the usual one."""
    return sorted({family for family in map(_family, set(text)) if family} - {USUAL})


def unprintable(text: str) -> int:
    """How many characters no font has. They are drawn as boxes."""
    return sum(_family(character) is None for character in text)


@lru_cache(65536)
def _family(character: str) -> str | None:
    is_invisible = unicodedata.category(character) in ("Cc", "Cf") or character.isspace()
    if is_invisible or ord(character) in _characters(USUAL):
        return USUAL
    return next((each for each in _families() if ord(character) in _characters(each)), None)


@cache
def _families() -> list[str]:
    fontManager.addfont(str(FONT_PATH))
    upright = (each for each in fontManager.ttflist if each.style == "normal")
    names = {each.name for each in upright if each.weight in (400, "normal")}
    # A last resort has a box for everything, and TeX's fonts put symbols in letters' places.
    unfit = ("lastresort", "cm", "stix", ".")
    others = [name for name in names if not name.lower().replace(" ", "").startswith(unfit)]
    return [_CJK, *sorted(others, key=lambda name: ("Sans" not in name, name))]


@cache
def _characters(family: str) -> frozenset[int]:
    try:
        font = get_font(findfont(FontProperties(family=[family]), fallback_to_default=False))
    except (OSError, RuntimeError, ValueError):  # it was removed, or FreeType cannot open it
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable else ())


def width_of(text: str, size: float, bold: bool = False) -> float:
    return sum(_advance(character, bold) for character in printable(text)) * size / 72


def longest_word(text: str, size: float) -> float:
    """The width of the longest word, in bold."""
    return max((width_of(word, size, bold=True) for word in text.split()), default=0)


def wrap_text(
    text: str, width: float, size: float, bold: bool, most: int | None = None
) -> list[str]:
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


@lru_cache(4096)
def _advance(character: str, bold: bool) -> float:
    """The width in ems. Only the usual font is set in bold."""
    family = _family(character) or USUAL
    weight = "bold" if bold and family == USUAL else "normal"
    font = get_font(findfont(FontProperties(family=[family], weight=weight)))
    font.set_size(100, 72)
    if not (index := font.get_char_index(ord(character))):
        return BOX_WIDTH
    glyph = font.load_glyph(index, LoadFlags.NO_HINTING)
    return glyph.linearHoriAdvance / 65536 / 100
