"""Make a photo or screenshot of one handwritten mark look like an MNIST image."""

from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from uncertainty_core.inputs.image import Box, Pixels, to_bytes
from uncertainty_core.networks.digit_search import find_digit
from uncertainty_core.networks.ruling import remove_rules

WORKING_SIDES = (400, 1024)  # the most leaves 30 pixels to a digit of 3% of the frame
NARROW_WINDOW = 41
MARK_SHARE = 20 / 28  # MNIST fits each digit into 20 of its 28 pixels
STROKE_SHARE = 0.11  # and its strokes are about this share of the digit's longer side
NO_DIGIT = (
    "No digit was found, so the result means little: use a closer, evenly lit picture of one "
    "clearly written digit."
)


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
    """Invert, crop and centre the digit. A picture without one is left as it is, with a warning."""
    whole: Box = (0, 0, grey.shape[0], grey.shape[1])
    no_digit = Centred(grey, whole, warnings=(NO_DIGIT,))
    if min(grey.shape) < 8 or max(grey.shape) > 8 * min(grey.shape) or np.ptp(grey) < 0.02:
        return no_digit
    rim = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    if grey.shape == size and np.median(rim) > 0.95:
        return Centred(
            1 - grey, whole, ("Inverted, because the model knows light marks on black.",)
        )
    if grey.shape == size and (np.median(rim) <= max(grey.mean(), 0.05) or grey.min() == 0):
        return Centred(grey, whole)  # light on dark, at the model's size

    small = _scaled(grey, np.clip(max(grey.shape), *WORKING_SIDES) / max(grey.shape))
    for dark_ink in _likely_inks(small):
        dark_on_light = cv2.GaussianBlur(small if dark_ink else 1 - small, (0, 0), 0.8)
        strength, ruled = _find_ink(dark_on_light)
        if strength is not None:
            break
    if strength is None or _is_scene(dark_on_light, strength):
        return no_digit
    x, y, w, h = cv2.boundingRect(to_bytes(strength > 0.25))
    mark = _Mark(strength[y : y + h, x : x + w], np.array([[y, x], [y + h, x + w]]))
    mark = _place(_thicken(mark), size)
    top, left, bottom, right = (mark.corners * grey.shape / small.shape).ravel().tolist()
    done = "Inverted, cropped" if dark_ink else "Cropped"
    notes = [f"{done} and centred, because the model knows light marks in the middle of black."]
    if ruled:
        notes.append("The printed lines were removed, so that they are not read as strokes.")
    return Centred(mark.ink, (top, left, bottom, right), tuple(notes))


def _likely_inks(grey: Pixels) -> list[bool]:
    """Whether the ink is dark: the likelier answer, then the other if the ground allows it."""
    small = to_bytes(_scaled(grey, 400 / max(grey.shape)))
    ground = cv2.medianBlur(small, 61)
    middle = _middle(small)
    brightness = np.average(ground, weights=middle) / 255
    if min(brightness, np.median(small) / 255) > 0.55:
        return [True]
    if np.median(small) < 25:
        return [False, True]  # the canvas, or else a small sheet on a black table
    # Ink departs from the median and is narrow. The corner of a sheet only does the first.
    window = np.ones((41, 41))
    dark = np.minimum(
        cv2.subtract(ground, small), cv2.morphologyEx(small, cv2.MORPH_BLACKHAT, window)
    )
    light = np.minimum(
        cv2.subtract(small, ground), cv2.morphologyEx(small, cv2.MORPH_TOPHAT, window)
    )
    if np.sum(middle * dark**3.0) > np.sum(middle * light**3.0):
        return [True] if brightness > 0.3 else [True, False]
    return [False, True] if brightness > 0.3 else [False]


def _find_ink(grey: NDArray[Any]) -> tuple[NDArray[Any] | None, bool]:
    """The digit's ink in [0, 1], if there is one, and whether rules were removed around it."""
    # A narrow window follows shadows closely, but hollows out the strokes of a close-up.
    windows = [NARROW_WINDOW]
    coarse = cv2.morphologyEx(_scaled(grey, 1 / 3), cv2.MORPH_CLOSE, np.ones((5, 5)))
    if find_digit(_ink(coarse, max(coarse.shape) // 3 | 1)[0], coarse) is not None:
        windows.insert(0, max(grey.shape) // 3 | 1)
    for window in windows:
        ink, edges = _ink(grey, window)
        ink, ruled = remove_rules(ink, edges)
        strength = find_digit(ink, grey)
        if strength is not None:
            return strength, ruled
    return None, False


def _is_scene(grey: NDArray[Any], digit: NDArray[Any]) -> bool:
    """Whether the ``digit`` is a thing with detail of its own, or lies among other things."""
    grey, digit = (_scaled(each, 400 / max(grey.shape)) for each in (grey, digit))
    middle = _middle(grey)
    smooth = cv2.GaussianBlur(grey, (0, 0), 1.5)
    detail = cv2.morphologyEx(smooth, cv2.MORPH_TOPHAT, np.ones((15, 15))) > 0.03
    within = cv2.erode(digit, np.ones((11, 11))) > 0.4
    if np.average(detail & within, weights=middle) > 0.03:
        return True
    ground = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((11, 11)))
    uneven = cv2.morphologyEx(ground, cv2.MORPH_GRADIENT, np.ones((15, 15))) > 0.03
    around = middle * (cv2.dilate(digit, np.ones((19, 19))) == 0)
    # A tight crop leaves too little around the digit to judge by.
    return bool(np.sum(around * uneven) > 0.45 * max(around.sum(), 0.4 * middle.sum()))


def _middle(picture: NDArray[Any]) -> NDArray[Any]:
    """Weights that fade towards the frame, where the table is."""
    return np.outer(np.hanning(picture.shape[0]), np.hanning(picture.shape[1]))


def _ink(grey: NDArray[Any], window: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The share of light lost to marks narrower than ``window``, and the ground's own edges."""
    ground = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((window, window)))
    ink = (ground - grey) / (ground + 0.05)
    step = cv2.morphologyEx(ground, cv2.MORPH_GRADIENT, np.ones((11, 11))) / (ground + 0.05)
    grain = float(np.percentile(ink[::3, ::3], 35))
    return np.maximum(ink - grain, 0), step > 0.12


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
