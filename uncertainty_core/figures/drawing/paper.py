"""The sizes and themes that a figure can be printed in."""

from dataclasses import dataclass
from typing import Literal

SMALLEST_TYPE = 7.0  # points, at print size


@dataclass(frozen=True)
class Paper:
    """Lengths are in inches. With a ``height``, everything shrinks until it fits."""

    width: float
    type_size: float
    margin: float = 0.04
    height: float | None = None
    is_wide: bool = False  # for the height that a figure may take

    @property
    def is_landscape(self) -> bool:
        return self.width > (self.height or self.width)

    @property
    def small_type(self) -> float:
        return max(SMALLEST_TYPE, 0.88 * self.type_size)


SizeName = Literal["screen", "one-column", "two-columns", "slide"]

SCREEN = Paper(10, 10.5, margin=0.3)
SIZES: dict[SizeName, Paper] = {
    "screen": SCREEN,
    "one-column": Paper(3.35, 7),
    "two-columns": Paper(7, 8, is_wide=True),
    "slide": Paper(40 / 3, 16, margin=0.4, height=7.5, is_wide=True),
}
A4 = Paper(8.27, 9, margin=0.6, height=11.69)


@dataclass(frozen=True)
class Theme:
    background: str
    text: str
    muted: str
    faint: str


LIGHT = Theme("#ffffff", "#1c2230", "#565f6e", "#e3e6ec")
DARK = Theme("#11151d", "#e9ecf3", "#aab2c0", "#2b3242")
