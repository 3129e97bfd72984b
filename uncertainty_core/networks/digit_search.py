"""Pick the digit out of a picture of ink that also holds dots, edges and a table's grain."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

LEVELS = np.geomspace(0.03, 0.5, 8)  # from faint pencil to black ink
SHORTEST = 14  # pixels; anything smaller is a speck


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
            merit = _merit(candidate, level, ink, grey)
            if merit > most:
                best, most = candidate, merit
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
    promise = area * inside * np.exp(-6 * (((start + end) / inked.shape - 1) ** 2).sum(1))
    seeds = {*np.argsort(-area)[:2], *np.argsort(-promise)[:6]}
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


def _merit(candidate: _Candidate, level: float, ink: NDArray[Any], grey: NDArray[Any]) -> float:
    """More for a long, strong, lone mark in the middle; 0 for what cannot be a digit."""
    near, strokes = ink[candidate.window], candidate.strokes
    contrast = np.percentile(near[strokes > 0], 75)
    if not 0.3 < level / contrast < 0.62 or contrast < 0.06:
        return 0  # a mark has its true outline at about half its strength
    x, y, width, height = cv2.boundingRect(strokes)
    size, padded = max(width, height), np.pad(strokes, 1)
    if (
        2 * cv2.distanceTransform(padded, cv2.DIST_L2, 3).max()
        > (0.35 + 0.25 * contrast) * size + 4
    ):
        return 0  # a blot, a punched hole or a shadow
    if width > 3.5 * height and contrast < 0.8:
        return 0  # what is left of a rule; on the canvas it is a digit's first stroke
    outline = padded.sum() - cv2.erode(padded, np.ones((3, 3))).sum()
    if not _stands_out(strokes, 2 * strokes.sum() / outline, near, grey[candidate.window]):
        return 0

    middle = np.add([side.start for side in candidate.window], [y + height / 2, x + width / 2])
    off_centre = np.linalg.norm(2 * middle / ink.shape - 1)
    merit = contrast * np.sqrt(strokes.sum()) * np.exp(-2 * off_centre**2) / (1 + candidate.rivals)
    # The sheet's edge and the table reach the frame. So may a tightly cropped digit, but barely.
    contact = strokes.sum() - strokes[1:-1, 1:-1].sum()
    if contact:
        if contact > 0.3 * outline or off_centre > 0.6 or contrast < 0.3:
            return 0
        merit /= 30
    return float(merit)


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
