"""Bring a scan's slice to the field of view and brightness of a model's training slices."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, FiniteFloat

from uncertainty_core.inputs.image import Box, Pixels, SlicePosition, resize
from uncertainty_core.inputs.volumes.head import HeadBox
from uncertainty_core.parameters import Record

TISSUE = 0.3
"""The brightness that a head's median gets, which leaves room for lesions three times as bright."""


class Atlas(Record):
    """What the training slices are like. They are axial, with anterior at the top.

    Atlases differ in their origins, so positions go by the outline of the brain itself.

    Attributes:
        pixel_mm: The side of a pixel.
        centre: The row and column in the middle of the brain.
        depth_mm: From how far to how far below the top of the brain they lie.
        level: The 99th percentile of a volume's tissue, in [0, 1].
    """

    pixel_mm: Annotated[FiniteFloat, Field(gt=0)]
    centre: tuple[FiniteFloat, FiniteFloat]
    depth_mm: tuple[FiniteFloat, FiniteFloat]
    level: Annotated[float, Field(gt=0, le=1)]

    def fit(
        self, pixels: Pixels, place: SlicePosition, pixel_mm: float, size: tuple[int, int]
    ) -> tuple[Pixels, Box]:
        """The slice at the model's pixel size and brightness, and the box that it was cut from.

        Brightness gets one gain for the whole volume. Matching histograms would also match the
        share of fluid, which is the sign of atrophy.
        """
        step = self.pixel_mm / pixel_mm  # of the slice's pixels, for each of the model's
        # Whole pixels, so that a slice which has the right spacing already is not blurred.
        top, left = np.rint(np.subtract(place.centre, np.multiply(self.centre, step))).tolist()
        height, width = np.rint(np.multiply(size, step)).clip(1, 4096).astype(int).tolist()
        shift = np.array([[1, 0, -left], [0, 1, -top]])
        cut = cv2.warpAffine(pixels, shift, (width, height), flags=cv2.INTER_NEAREST)
        fitted = resize(cut.astype(np.float32), size) * np.float32(self.level / place.level)
        return fitted.clip(0, 1), (top, left, top + height, left + width)


def is_in_range(place: SlicePosition | None, atlas: Atlas | None) -> bool:
    """Whether to learn from, or judge a volume by, a slice: not blank, and at a known height."""
    if place is None or atlas is None or place.depth is None:
        return place is None or not place.blank
    return not place.blank and atlas.depth_mm[0] <= place.depth <= atlas.depth_mm[1]


def cropped(pixels: Pixels, head: HeadBox, size: tuple[int, int]) -> Pixels:
    """The head's box of grey ``pixels``, stretched to ``size``: so a false spacing does no harm."""
    top, left, bottom, right = head.box
    shift = np.array([[1.0, 0, -left], [0, 1, -top]])
    cut = cv2.warpAffine(pixels, shift, (right - left, bottom - top), flags=cv2.INTER_NEAREST)
    return (resize(np.asarray(cut, np.float32), size) * np.float32(TISSUE / head.level)).clip(0, 1)
