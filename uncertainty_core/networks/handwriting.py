"""Make a photo or screenshot of one handwritten mark look like an MNIST image."""

from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from uncertainty_core.inputs.image import Box, Pixels, to_bytes

WORKING_SIDE = 400
MARK_SHARE = 20 / 28  # MNIST fits each digit into 20 of its 28 pixels
STROKE_SHARE = 0.11  # and its strokes are about this share of the digit's longer side


@dataclass(frozen=True)
class _Mark:
    """Ink in [0, 1], and the top left and bottom right ``corners`` of where it was found."""

    ink: NDArray[Any]
    corners: NDArray[Any]

    def padded(self, before: NDArray[Any], after: NDArray[Any]) -> Self:
        step = (self.corners[1] - self.corners[0]) / self.ink.shape
        ink = np.pad(self.ink, np.column_stack([before, after]))
        return type(self)(ink, self.corners + np.stack([-before, after]) * step)


@dataclass(frozen=True)
class Centred:
    """The pixels, the ``box`` of the original that they cover, and what to tell the user."""

    pixels: Pixels
    box: Box
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def centre_handwriting(grey: Pixels, size: tuple[int, int]) -> Centred:
    """Invert, crop and centre the mark. What is no mark on a plain ground comes back as it is."""
    whole: Box = (0, 0, grey.shape[0], grey.shape[1])
    rim = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    if grey.shape == size and np.median(rim) > 0.95:
        return Centred(
            1 - grey, whole, ("Inverted, because the model knows light marks on black.",)
        )
    if grey.shape == size and (np.median(rim) < 0.05 or grey.min() == 0):
        return Centred(grey, whole)

    scale = WORKING_SIDE / max(grey.shape)
    small = _scaled(grey, scale)
    ground = float(np.median(small))
    darkest, lightest = np.percentile(small, [0.05, 99.95])
    dark_ink = bool(ground - darkest > lightest - ground)
    mark = _find_mark(1 - small if dark_ink else small)
    if mark is None:
        return Centred(grey, whole)
    mark = _place(_thicken(mark), size)
    top, left, bottom, right = (mark.corners * grey.shape / small.shape).ravel().tolist()
    done = "Inverted, cropped" if dark_ink else "Cropped"
    note = f"{done} and centred, because the model knows light marks in the middle of black."
    return Centred(mark.ink, (top, left, bottom, right), (note,))


def _find_mark(light_on_dark: NDArray[Any]) -> _Mark | None:
    """The ink's strength in [0, 1], cropped to the mark."""
    # An opening wider than any stroke leaves the paper with its shadows, and whatever it lies on.
    window = np.ones((WORKING_SIDE // 3 | 1,) * 2, np.uint8)
    ink = cv2.morphologyEx(cv2.GaussianBlur(light_on_dark, (3, 3), 0), cv2.MORPH_TOPHAT, window)
    level, inked = cv2.threshold(to_bytes(ink), 0, 1, cv2.THRESH_OTSU)
    if level < 10 or not 0 < inked.mean() < 0.5:
        return None
    contrast = float(np.percentile(ink[inked > 0], 75))
    if np.median(ink[inked == 0]) > 0.25 * contrast:
        return None  # the ground has texture of its own: a scene, not a sheet

    count, parts, stats, _ = cv2.connectedComponentsWithStats(inked)
    left, top, width, height, area = stats.T
    inside = (left > 0) & (top > 0) & (left + width < ink.shape[1]) & (top + height < ink.shape[0])
    candidates = np.arange(count) > 0
    # The paper's edge and the table reach the frame. So may a tightly cropped mark, but alone.
    if (area * (candidates & inside)).max() > min(0.04 * area[1:].max(), 0.001 * ink.size):
        candidates &= inside
    kept = np.isin(parts, np.flatnonzero(candidates & (area >= 0.1 * area[candidates].max())))
    x, y, w, h = cv2.boundingRect(kept.astype(np.uint8))
    with_edges = cv2.dilate(kept.astype(np.uint8), np.ones((5, 5), np.uint8))
    strength = np.clip(ink / contrast, 0, 1) * with_edges
    return _Mark(strength[y : y + h, x : x + w], np.array([[y, x], [y + h, x + w]]))


def _thicken(mark: _Mark) -> _Mark:
    """Sharpen the edges, and widen a pen line that shrinking to 20 pixels would fade to grey."""
    mark = replace(mark, ink=np.clip(2 * _scaled(mark.ink, 160 / max(mark.ink.shape)) - 0.5, 0, 1))
    solid = np.pad(mark.ink > 0.5, 1).astype(np.uint8)
    stroke = 4 * cv2.distanceTransform(solid, cv2.DIST_L2, 3).sum() / max(int(solid.sum()), 1) - 2
    radius = round((STROKE_SHARE * 160 - stroke) / 2)
    if radius < 1:
        return mark
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    mark = mark.padded(np.full(2, radius), np.full(2, radius))
    return replace(mark, ink=cv2.dilate(mark.ink, disc))


def _place(mark: _Mark, size: tuple[int, int]) -> _Mark:
    """Shrink the mark and put its centre of mass in the middle, as MNIST's makers did."""
    ink = _scaled(mark.ink, MARK_SHARE * min(size) / max(mark.ink.shape))
    moments = cv2.moments(ink)
    centre = np.array([moments["m01"], moments["m10"]]) / max(moments["m00"], 1e-6)
    room = np.subtract(size, ink.shape)
    before = np.rint(np.divide(size, 2) - centre).astype(int).clip(0, room)
    return replace(mark, ink=ink / max(ink.max(), 1e-6)).padded(before, room - before)


def _scaled(array: NDArray[Any], scale: float) -> NDArray[Any]:
    height, width = (max(1, round(side * scale)) for side in array.shape)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(array.astype(np.float32), (width, height), interpolation=method)
