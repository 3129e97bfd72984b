"""Axial, coronal and sagittal sections through a scan, and through what lies on its grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from uncertainty_core.inputs.image import Crop, Pixels, resize
from uncertainty_core.inputs.volumes.spacing import head_spacing, pixel_mm, spacing_fault
from uncertainty_core.inputs.volumes.volume import Volume, Window, windowed
from uncertainty_core.maps.uam import Map
from uncertainty_core.tasks.segmentation.model import LesionMaps
from uncertainty_core.tasks.segmentation.outlines import Outline

Orientation = Literal["axial", "coronal", "sagittal"]
PLANES: tuple[Orientation, ...] = ("axial", "coronal", "sagittal")

LEAST_SLICES = 8
MOST_STRETCH = 2


def planes_of(volume: Volume) -> tuple[Orientation, ...]:
    return PLANES if len(volume) >= LEAST_SLICES else PLANES[:1]


def _proportions(volume: Volume) -> tuple[float, float]:
    """The steps between slices and between pixels. Where the header fails, a head's."""
    if spacing_fault(volume, is_head=False):
        return head_spacing(volume)
    return volume.spacing[0], pixel_mm(volume)


def extent(volume: Volume, plane: Orientation) -> int:
    """How many sections the plane has."""
    return (len(volume), *volume.size)[PLANES.index(plane)]


@dataclass(frozen=True)
class Section:
    """A slice, row or column of ``volume.slices``. The last two have the top of the head up."""

    volume: Volume
    plane: Orientation
    index: int

    @cached_property
    def size(self) -> tuple[int, int]:
        volume = self.volume
        if self.plane == "axial":
            return volume.size
        width, (step, pixel) = volume.size[2 - self._axis], _proportions(volume)
        return int(np.clip(len(volume) * step / pixel, 8, MOST_STRETCH * width)), width

    @property
    def sides(self) -> tuple[str, str]:
        """The letters for its left and right edges, as radiologists look at it."""
        if not self.volume.is_axial:
            return "?", "?"
        return ("A", "P") if self.plane == "sagittal" else ("R", "L")

    def picture(self, window: Window) -> Pixels:
        volume = self.volume
        if self.plane == "axial":
            return volume.shown(self.index, window)
        count = extent(volume, self.plane)
        stored = int((self.index + 0.5) * volume.values.shape[self._axis] / count)
        return resize(windowed(volume.values.take(stored, self._axis)[::-1], window), self.size)

    def maps(self, maps: LesionMaps) -> dict[str, Map]:
        if self.plane == "axial":
            return maps.laid(self.index)
        low, left, high, right = maps.crop.box
        if self.plane == "sagittal":
            left, low, right, high = maps.crop.box
        count = maps.belief.shape[self._axis]
        at = float(np.clip((self.index + 0.5 - low) / (high - low) * count - 0.5, 0, count - 1))
        crop = Crop(self.size, (0, left, self.size[0], right))

        def cut(values: Map) -> Map:
            near, far = (values.take(x, self._axis) for x in (int(at), int(np.ceil(at))))
            between = np.asarray(near + at % 1 * (far - near)) * (low <= self.index < high)
            return crop.lay(between[::-1], outside=0)

        return maps.through(cut)

    def mask(self, inside: NDArray[Any]) -> NDArray[np.bool_]:
        """From ``(slices, H, W)``."""
        return np.asarray(self._upright(inside.take(self.index, self._axis)) > 0.5)

    def outlines(self, outline: Outline) -> list[Map]:
        """The possible, likely and sure one. Each is above a half inside."""
        grades = outline.cut(self._axis, self.index)
        return [self._upright(grades > grade) for grade in range(3)]

    def _upright(self, cut: NDArray[Any]) -> Map:
        values = cut.astype(np.float32)
        if self.plane == "axial":
            return values
        return np.asarray(cv2.resize(values[::-1], self.size[::-1]), np.float32)

    @property
    def _axis(self) -> int:
        return PLANES.index(self.plane)
