"""What goes into each square of a figure, and its colours, apart from the library that draws it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, ListedColormap, to_rgb
from numpy.typing import NDArray

from uncertainty_core.inputs.image import Pixels
from uncertainty_core.maps.conflict import CONFLICT as CONFLICT
from uncertainty_core.maps.opinion import BELIEF as BELIEF
from uncertainty_core.maps.opinion import DISSONANCE as DISSONANCE
from uncertainty_core.maps.opinion import UNKNOWN
from uncertainty_core.maps.opinion import VACUITY as VACUITY
from uncertainty_core.maps.protocol import Quantity as Quantity
from uncertainty_core.maps.uam import Map

UNFAMILIAR, NEUTRAL, ACCENT = CONFLICT.colour, "#8a94a6", "#3d7be0"
AGAINST_HUE = 345  # for the negative half of a signed scale

CHANGE = Quantity("Change", "difference from the input", ACCENT, hue=270)

ColourMap = Literal["by quantity", "viridis", "magma", "cividis", "jet"]
OWN_COLOURS: ColourMap = "by quantity"

_CLASS_COLOURS = (ACCENT, "#c9549c", "#5fa03a", "#c29a10", "#2fa6c4", "#a0714a")
_REGION_COLOURS = ("#2f8fff", "#ffb000", "#ff4fa3", "#35c94a", "#00d0e0", "#ff6a3d", "#d8e63c")
_UNKNOWN_COLOUR = "#9d6bff"  # vacuity's hue
OPAQUE_FROM = 0.5  # of a scale
TINT = 0.8  # of the opacity, for a region's flat colour


def region_colour(rank: int, index: int) -> str:
    """For the classes of a map, in order of size. They are strong, since they lie over a photo."""
    return _UNKNOWN_COLOUR if index == UNKNOWN else _REGION_COLOURS[rank % len(_REGION_COLOURS)]


def class_colour(rank: int) -> str:
    """For a chart's classes, in order of importance: none is a quantity's colour."""
    return _CLASS_COLOURS[rank % len(_CLASS_COLOURS)]


@dataclass(frozen=True)
class Style:
    """How maps are shown. ``opacity`` is the most, and ``stretch`` fits each scale to its map."""

    colours: ColourMap = OWN_COLOURS
    opacity: float = 0.8
    stretch: bool = False

    def colour_map(self, quantity: Quantity) -> Colormap:
        """Our own are clear where the map is low. The well-known ones cover evenly, as is usual."""
        if quantity.scale == "signed":  # none of the other colour maps has a middle
            return _diverging(quantity.hue, self.colours == OWN_COLOURS)
        return _ramp(quantity.hue) if self.colours == OWN_COLOURS else colormaps[self.colours]


@cache
def _diverging(hue: float, is_clear: bool) -> Colormap:
    """Dark or clear at zero, and equally light at both ends."""
    steps = np.linspace(0, 1, 128)
    against, in_favour = _ramp(AGAINST_HUE)(steps), _ramp(hue)(steps)
    zero = (against[0] + in_favour[0]) / 2  # or rounding would give an empty place either tint
    return ListedColormap(np.vstack([against[:0:-1], zero, in_favour[1:]])[:, : 3 + is_clear])


@cache
def _ramp(hue: float) -> Colormap:
    """From clear and dark to opaque and vivid, in equal steps of lightness."""
    steps = np.linspace(0, 1, 256)
    lightness = 22 + 54 * steps
    # To most colour-blind eyes a pure red or green is grey, so those turn towards blue or yellow.
    angle = np.radians(hue - 42 * steps * (abs(np.sin(np.radians(hue))) < 0.5))[:, None]
    # For each step, the strongest colour up to the wanted one that a screen can show.
    chroma = (30 + 45 * steps)[:, None] * np.linspace(0, 1, 100)
    parts = lightness[:, None], chroma * np.cos(angle), chroma * np.sin(angle)
    rgb = cv2.cvtColor(np.stack(np.broadcast_arrays(*parts), -1, dtype="f4"), cv2.COLOR_Lab2RGB)
    showable = ((rgb > 0.01) & (rgb < 0.999)).all(-1).cumprod(1).sum(1)
    alpha = (steps / OPAQUE_FROM).clip(max=1)
    return ListedColormap(
        np.column_stack([rgb[np.arange(256), np.maximum(showable - 1, 0)], alpha])
    )


@dataclass(frozen=True)
class Tag:
    """A class's name, to be written at shares ``across`` and ``down`` of its panel."""

    text: str
    across: float
    down: float
    colour: str


@dataclass(frozen=True)
class Panel:
    """An image, perhaps under a map, which is NaN where it does not reach.

    Attributes:
        why_empty: Written across a map that shows nothing.
        scale: In place of the quantity's.
        note, ends, names, strength: From the map's ``MapLegend``.
        corner: Written in its corner, in a grid.
    """

    title: str
    subtitle: str
    image: Pixels
    values: NDArray[Any] | None = None
    quantity: Quantity = BELIEF
    why_empty: str = ""
    scale: tuple[float, float] | None = None
    note: str = ""
    ends: tuple[str, str] | None = None
    names: Mapping[int, str] | None = None
    strength: Map | None = None
    corner: str = ""

    @property
    def underlay(self) -> Pixels:
        """``(H, W, 3)``. Grey under a map, so that all colour there is the map's."""
        pixels = np.atleast_3d(self.image)
        if self.values is not None:
            pixels = pixels.mean(2, keepdims=True)
        return np.broadcast_to(pixels, (*pixels.shape[:2], 3))

    @property
    def has_bar(self) -> bool:
        return self.values is not None and self.quantity.scale != "classes"

    def limits(self, style: Style) -> tuple[float, float]:
        if self.scale:
            return self.scale
        signed = self.quantity.scale == "signed"
        if style.stretch and self.values is not None:
            low, high = float(np.nanmin(self.values)), float(np.nanmax(self.values))
            if signed:  # zero stays in the middle
                low, high = -max(-low, high), max(-low, high)
            if high > low:
                return low, high
        return (-self.quantity.top if signed else 0.0), self.quantity.top

    def bar_ends(self, style: Style) -> tuple[str, str]:
        """What stands at the two ends of the colour bar, with enough digits to tell them apart."""
        low, high = self.limits(style)
        digits = 2 + max(0, -int(np.log10(high - low)))
        first, last = (
            f"{end:.2g}" if digits > 5 else np.format_float_positional(end, digits, trim="-")
            for end in (low, high)
        )
        if self.ends:
            return f"{first.replace('-', '−')} {self.ends[0]}", f"{self.ends[1]} +{last}"
        return first, last

    def overlay(self, style: Style) -> Pixels:
        """``(H, W, 4)``: the map's colours, and how much of the image each hides."""
        assert self.values is not None
        if self.quantity.scale == "classes":
            assert self.strength is not None
            colours = np.broadcast_to(to_rgb(NEUTRAL), (*self.values.shape, 3)).copy()
            opacity = np.zeros(self.values.shape)
            for rank, index in enumerate(self.names or ()):
                held = self.values == index
                colours[held] = to_rgb(region_colour(rank, index))
                opacity[held] = TINT * style.opacity * self.strength[held]
        else:
            rgba = style.colour_map(self.quantity)(self.shares(style))
            colours, opacity = rgba[..., :3], style.opacity * rgba[..., 3] * ~np.isnan(self.values)
        return np.dstack([colours, opacity]).astype(np.float32)

    def blended(self, style: Style) -> Pixels:
        """``(H, W, 3)``: the map over the image."""
        if self.values is None:
            return self.underlay
        colours, opacity = np.split(self.overlay(style), [3], axis=2)
        return (opacity * colours + (1 - opacity) * self.underlay).astype(np.float32)

    def tags(self) -> list[Tag]:
        """Each class's name, placed deepest inside the part of its region where it is strong."""
        tags: list[Tag] = []
        for rank, (index, name) in enumerate((self.names or {}).items()):
            assert self.values is not None
            assert self.strength is not None
            held = np.where(self.values == index, self.strength, 0)
            firm = np.pad(held > 0.7 * held.max(), 1).astype(np.uint8)
            depth = cv2.distanceTransform(firm, cv2.DIST_L2, 3)[1:-1, 1:-1]
            if depth.any():
                row, column = divmod(int(depth.argmax()), depth.shape[1])
                down, across = (row + 0.5) / depth.shape[0], (column + 0.5) / depth.shape[1]
                tag = Tag(name, across, down, region_colour(rank, index))
                tags.append(_without_overlap(tags, tag))
        return tags

    def shares(self, style: Style) -> Map:
        assert self.values is not None
        low, high = self.limits(style)
        return np.nan_to_num((self.values - low) / (high - low)).clip(0, 1)


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _without_overlap(others: list[Tag], tag: Tag) -> Tag:
    """``tag``, moved up or down as little as keeps it off the ``others``."""
    near = [each.down for each in others if abs(each.across - tag.across) < 0.3]
    places = (tag.down + 0.03 * step for step in sorted(range(-12, 13), key=abs))
    free = (y for y in places if 0.05 < y < 0.95 and all(abs(y - taken) > 0.09 for taken in near))
    return Tag(tag.text, tag.across, next(free, tag.down), tag.colour)
