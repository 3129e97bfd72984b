"""The colours of maps and charts. Each map's own is in its entry of the registry."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, ListedColormap

from uncertainty_core.maps.belief import BELIEF as BELIEF
from uncertainty_core.maps.conflict import CONFLICT as CONFLICT
from uncertainty_core.maps.dissonance import DISSONANCE as DISSONANCE
from uncertainty_core.maps.protocol import Quantity as Quantity
from uncertainty_core.maps.vacuity import VACUITY as VACUITY

UNFAMILIAR, NEUTRAL, ACCENT = CONFLICT.colour, "#8a94a6", "#3d7be0"
AGAINST_HUE = 345  # for the negative half of a signed scale

CHANGE = Quantity("Change", "difference from the input", ACCENT, hue=270)

ColourMap = Literal["by quantity", "viridis", "magma", "cividis", "jet"]
OWN_COLOURS: ColourMap = "by quantity"

_CLASS_COLOURS = (ACCENT, "#c9549c", "#5fa03a", "#c29a10", "#2fa6c4", "#a0714a")
_REGION_COLOURS = ("#2f8fff", "#ffb000", "#ff4fa3", "#35c94a", "#00d0e0", "#b57bff")


def region_colour(rank: int) -> str:
    """For the classes of a map, in order of size. They are strong, since they lie over a photo."""
    return _REGION_COLOURS[rank % len(_REGION_COLOURS)]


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
        if quantity.scale == "signed":  # none of the other colour maps has a middle
            return _diverging(quantity.hue)
        return _ramp(quantity.hue) if self.colours == OWN_COLOURS else colormaps[self.colours]


@cache
def _diverging(hue: float) -> Colormap:
    """Near black at nought, and equally light at both ends, where the two hues are still clear."""
    steps = np.linspace(0, 0.8, 128)
    against, in_favour = _ramp(AGAINST_HUE)(steps), _ramp(hue)(steps)
    nought = (against[0] + in_favour[0]) / 2  # or rounding would give an empty place either tint
    return ListedColormap(np.vstack([against[:0:-1], nought, in_favour[1:]]))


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
