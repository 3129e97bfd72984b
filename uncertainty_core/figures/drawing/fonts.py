"""Fonts for the scripts that Matplotlib's own lacks: Noto Sans CJK, then the computer's."""

import unicodedata
from functools import cache, lru_cache

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from noto_cjk_sans_jp_regular import FONT_PATH

USUAL = "DejaVu Sans"
_CJK = "Noto Sans CJK JP"


def font_for(character: str, bold: bool = False) -> FontProperties:
    """One that has ``character``, or else the usual one."""
    return FontProperties(family=[_family(character) or USUAL], weight=_weight(bold, character))


def fallbacks(text: str) -> list[str]:
    """The families that ``text`` needs besides the usual one."""
    return sorted({family for family in map(_family, set(text)) if family} - {USUAL})


def unprintable(text: str) -> int:
    """How many characters no font has. They are drawn as boxes."""
    return sum(_family(character) is None for character in text)


def _weight(bold: bool, character: str) -> str:
    return "bold" if bold and _family(character) in (USUAL, None) else "normal"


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
