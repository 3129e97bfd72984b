"""One name, one colour and one scale for each quantity."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, ListedColormap


@dataclass(frozen=True)
class Quantity:
    """``top`` ends the fixed scale of its map, and ``hue`` is its colour's angle in CIELAB."""

    name: str
    meaning: str
    colour: str
    hue: float
    top: float = 1.0


BELIEF = Quantity("Belief", "support for the answer", "#149c8c", hue=180)
VACUITY = Quantity("Vacuity", "lack of evidence", "#8474e0", hue=298)
DISSONANCE = Quantity("Dissonance", "evidence for rivals", "#e8772e", hue=55, top=0.5)

UNFAMILIAR, NEUTRAL, ACCENT = "#d6455d", "#8a94a6", "#3d7be0"

CONFLICT = Quantity("Conflict", "unfamiliar features", UNFAMILIAR, hue=15)
CHANGE = Quantity("Change", "difference from the input", ACCENT, hue=270)

ColourMap = Literal["by quantity", "viridis", "magma", "cividis", "jet"]
OWN_COLOURS: ColourMap = "by quantity"

_CLASS_COLOURS = (ACCENT, "#c9549c", "#5fa03a", "#c29a10", "#2fa6c4", "#a0714a")


def class_colour(rank: int) -> str:
    """For a chart's classes, in order of importance: none is a quantity's colour."""
    return _CLASS_COLOURS[rank % len(_CLASS_COLOURS)]


@dataclass(frozen=True)
class Style:
    """How maps are shown. ``stretch`` fits each scale to its own map."""

    colours: ColourMap = OWN_COLOURS
    opacity: float = 0.8
    stretch: bool = False

    def colour_map(self, quantity: Quantity) -> Colormap:
        return _ramp(quantity.hue) if self.colours == OWN_COLOURS else colormaps[self.colours]


@cache
def _ramp(hue: float) -> Colormap:
    """Near black to near white through one hue, in equal steps of lightness."""
    steps = np.linspace(0, 1, 256)
    lightness = 5 + 92 * steps
    wanted = 8 + 62 * np.sin(np.pi * steps**1.1)
    # For each step, the strongest colour up to the wanted one that a screen can show.
    chroma = wanted[:, None] * np.linspace(0, 1, 100)
    direction = np.cos(np.radians(hue)), np.sin(np.radians(hue))
    lab = np.stack(np.broadcast_arrays(lightness[:, None], *(chroma * d for d in direction)), -1)
    rgb = cv2.cvtColor(lab.astype(np.float32), cv2.COLOR_Lab2RGB)
    showable = ((rgb > 0.01) & (rgb < 0.999)).all(-1).cumprod(1).sum(1)
    return ListedColormap(rgb[np.arange(256), np.maximum(showable - 1, 0)])
