"""Make a photo or screenshot of one handwritten mark look like an MNIST image."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from uncertainty_core.inputs.image import Box, Pixels, to_bytes
from uncertainty_core.preprocessing.ruling import remove_rules

LEVELS = np.geomspace(0.03, 0.5, 8)  # from faint pencil to black ink
SHORTEST = 14  # pixels; anything smaller is a speck
WORKING_SIDES = (400, 1024)  # the most leaves 30 pixels to a digit of 3% of the frame
NARROW_WINDOW = 41
MARK_SHARE = 20 / 28  # MNIST fits each digit into 20 of its 28 pixels
STROKE_SHARE = 0.11  # and its strokes are about this share of the digit's longer side
NO_DIGIT = (
    "No digit was found, so the result means little: use a closer, evenly lit picture of one "
    "clearly written digit."
)


@dataclass(frozen=True)
class _Candidate:
    """The ``strokes`` of what may be a digit, as a mask of the ``window`` around it."""

    window: tuple[slice, slice]
    strokes: NDArray[Any]
    rivals: int


def find_digit(ink: NDArray[Any], grey: NDArray[Any]) -> NDArray[Any] | None:
    """The likeliest digit alone, scaled to [0, 1], or ``None`` if nothing is like one.

    Args:
        ink: ``(H, W)`` darkness against the ground, without rules.
        grey: ``(H, W)`` picture, dark on light, in which that was measured.
    """
    best, most = None, 0.0
    for level in LEVELS[0.62 * ink.max() > LEVELS]:
        for candidate in _candidates(ink > level):
            score = _digit_score(candidate, level, ink, grey)
            if score > most:
                best, most = candidate, score
    if best is None:
        return None
    near = ink[best.window]
    strength = np.zeros_like(ink)
    with_edges = cv2.dilate(best.strokes, np.ones((5, 5)))
    strength[best.window] = np.clip(near / np.median(near[best.strokes > 0]), 0, 1) * with_edges
    return strength


def _candidates(inked: NDArray[Any]) -> Iterator[_Candidate]:
    """The largest marks, each with the loose strokes near it, such as the bar of a 5."""
    closed = cv2.morphologyEx(inked.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3)))
    _, parts, stats, _ = cv2.connectedComponentsWithStats(closed)
    start, end, area = stats[:, 1::-1], stats[:, 1::-1] + stats[:, 3:1:-1], stats[:, 4]
    area[0] = 0
    inside = np.minimum(start, inked.shape - end).min(1) > 0
    centrality = area * inside * np.exp(-6 * (((start + end) / inked.shape - 1) ** 2).sum(1))
    seeds = {*np.argsort(-area)[:2], *np.argsort(-centrality)[:6]}
    for seed in sorted(seeds - {0}):
        group = np.arange(len(area)) == seed
        for _ in range(2):
            first, last = start[group].min(0), end[group].max(0)
            size = (last - first).max()
            gap = np.maximum(start - last, first - end).max(1)
            around = (gap < max(size, 120)) & ~group
            # Where there are many of a size, they are dots or grain.
            speck = np.sort(np.pad(area[around], (8, 0)))[-8]
            large = (area > max(0.04 * area[seed], 2.5 * speck)) & (area <= area[seed])
            group |= large & (gap < 0.3 * size) & (inside | ~inside[seed])
        first, last = start[group].min(0), end[group].max(0)
        size = (last - first).max()
        rivals = np.count_nonzero((gap < 100) & ~group & (area > 0.35 * area[group].sum()))
        if size < SHORTEST or rivals > 2:
            continue
        margin = max(size // 4, 40)
        (top, left), (bottom, right) = np.maximum(first - margin, 0), last + margin
        window = np.s_[top:bottom, left:right]
        yield _Candidate(window, group.astype(np.uint8)[parts[window]], int(rivals))


def _digit_score(
    candidate: _Candidate, level: float, ink: NDArray[Any], grey: NDArray[Any]
) -> float:
    """More for a long, strong, lone mark in the middle; 0 for what cannot be a digit."""
    near, strokes = ink[candidate.window], candidate.strokes
    contrast = np.percentile(near[strokes > 0], 75)
    if not 0.3 < level / contrast < 0.62 or contrast < 0.06:
        return 0  # a mark has its true outline at about half its strength
    x, y, width, height = cv2.boundingRect(strokes)
    size, padded = max(width, height), np.pad(strokes, 1)
    thickness = 2 * cv2.distanceTransform(padded, cv2.DIST_L2, 3).max()
    if thickness > (0.35 + 0.25 * contrast) * size + 4:
        return 0  # a blot, a punched hole or a shadow
    if width > 3.5 * height and contrast < 0.8:
        return 0  # what is left of a rule; on the canvas it is a digit's first stroke
    outline = padded.sum() - cv2.erode(padded, np.ones((3, 3))).sum()
    if not _stands_out(strokes, 2 * strokes.sum() / outline, near, grey[candidate.window]):
        return 0

    middle = np.add([side.start for side in candidate.window], [y + height / 2, x + width / 2])
    off_centre = np.linalg.norm(2 * middle / ink.shape - 1)
    score = contrast * np.sqrt(strokes.sum()) * np.exp(-2 * off_centre**2) / (1 + candidate.rivals)
    # The sheet's edge and the table reach the frame. So may a tightly cropped digit, but barely.
    contact = strokes.sum() - strokes[1:-1, 1:-1].sum()
    if contact:
        if contact > 0.3 * outline or off_centre > 0.6 or contrast < 0.3:
            return 0
        score /= 30
    return float(score)


def _stands_out(strokes: NDArray[Any], width: float, ink: NDArray[Any], grey: NDArray[Any]) -> bool:
    """Whether strokes of that ``width`` lie on clean paper that is lighter on every side."""
    contrast = np.percentile(ink[strokes > 0], 75)
    blur = 2 + width / 4
    distance = cv2.distanceTransform(1 - strokes, cv2.DIST_L2, 3)
    beside = (distance > blur) & (distance < blur + 2)
    if not beside.any() or np.mean(ink[distance > blur] > 0.3 * contrast) > 0.12:
        return False
    # The tip of a shadow and the rim of a sheet have a side that is no lighter than they are.
    paper = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((9, 9)))[beside]
    reach = (round(2 * blur + width) + 9,) * 2
    mask = strokes.astype(np.float32)
    nearest = cv2.blur(grey * mask, reach)[beside] / cv2.blur(mask, reach)[beside]
    darkness = (paper - nearest) / (paper + 0.05)
    if np.median(darkness) > 1.6 * contrast:
        return False  # most of it went with the rules, so this is the rest of one
    return bool(np.mean(darkness > 0.35 * contrast) > 0.8)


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
    for dark_ink in _ink_polarities(small):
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


def _ink_polarities(grey: Pixels) -> list[bool]:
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
    narrow = partial(cv2.morphologyEx, small, kernel=np.ones((41, 41)))
    dark = np.minimum(cv2.subtract(ground, small), narrow(cv2.MORPH_BLACKHAT))
    light = np.minimum(cv2.subtract(small, ground), narrow(cv2.MORPH_TOPHAT))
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
