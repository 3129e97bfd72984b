"""Tell scans from the letters, forms and photos that come with them, by their pixels alone.

To a model, a letter is only very unfamiliar, which would put it first in the worklist.
"""

from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from uncertainty_core.inputs.image import Pixels, shrink, to_bytes
from uncertainty_core.inputs.volumes.volume import Volume

Appearance = Literal["scan", "document", "photo"]
NO_SCANS = ("document", "photo")

SIDE = 1200
LEAST_SIDE = 64  # nothing smaller can be read or recognised
LEAST_DEPTH = 4  # so many slices with a place in the patient come from a scanner
INK = 50  # how far a stroke stands out from its ground, of 255
LETTERS_IN_A_LINE = 8
LETTERS_IN_A_DOCUMENT = 40
DARK = 50


def appearances(volume: Volume) -> tuple[Appearance, ...]:
    """What each slice looks like."""
    is_placed = volume.geometry is not None and len(volume) >= LEAST_DEPTH
    if is_placed or min(volume.size) < LEAST_SIDE:
        return tuple[Appearance, ...](["scan"] * len(volume))
    return tuple(appearance(volume.shown(index, volume.scale)) for index in range(len(volume)))


def appearance(pixels: Pixels) -> Appearance:
    """A scan is grey tissue in dark air. What is neither that nor text counts as a photo."""
    picture = np.atleast_3d(to_bytes(shrink(pixels, SIDE)))
    grey = picture.mean(2).astype(np.uint8)
    if _letters(grey, cv2.MORPH_BLACKHAT) >= LETTERS_IN_A_DOCUMENT:
        return "document"
    solid = cv2.morphologyEx(grey, cv2.MORPH_OPEN, _square(grey))  # without thin strokes
    is_coloured = (np.ptp(picture, axis=2) > 25).mean() > 0.5 * (picture.max(2) > DARK).mean()
    has_air = (grey < DARK).mean() > 0.1
    tissue = solid[solid > DARK]
    is_tissue = has_air and tissue.size > 0.02 * solid.size
    if not is_tissue and _letters(grey, cv2.MORPH_TOPHAT) >= LETTERS_IN_A_DOCUMENT:
        return "document"
    if is_coloured or not has_air or (is_tissue and _is_paper(tissue)):
        return "photo"
    return "scan"


def _is_paper(values: NDArray[Any]) -> bool:
    """Bright and even, as a sheet on a dark desk is."""
    low, high = np.percentile(values, [25, 75])
    return bool(low > 170 and high - low < 10)


def _letters(grey: NDArray[Any], strokes: int) -> int:
    """How many small marks stand in lines, across or down. ``strokes`` picks dark or light ones."""
    ink = (cv2.morphologyEx(grey, strokes, _square(grey)) > INK).astype(np.uint8)
    return max(_in_rows(ink), _in_rows(np.ascontiguousarray(ink.T)))


def _in_rows(ink: NDArray[Any]) -> int:
    _, labels, boxes, centres = cv2.connectedComponentsWithStats(ink)
    widths, heights = boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT]
    is_letter = (heights >= 4) & (heights <= max(ink.shape) / 16) & (widths <= 6 * heights)
    if is_letter.sum() < LETTERS_IN_A_LINE:
        return 0
    gap = np.ones((1, int(1.5 * np.median(heights[is_letter]))), np.uint8)
    _, lines = cv2.connectedComponents(cv2.dilate(is_letter[labels].astype(np.uint8), gap))
    line_of = np.zeros(len(boxes), int)
    line_of[labels.astype(int)] = lines
    count = 0
    for line in np.flatnonzero(np.bincount(line_of[is_letter]) >= LETTERS_IN_A_LINE):
        members = is_letter & (line_of == line)
        (x, y), height = centres[members].T, np.median(heights[members])
        if np.ptp(x) > 5 * height:
            off_line = y - np.polyval(np.polyfit(x, y, 1), x)  # a scanned page is never straight
            count += int(members.sum()) if off_line.std() < 0.2 * height else 0
    return count


def _square(grey: NDArray[Any]) -> NDArray[np.uint8]:
    """Wider than a stroke of print, and narrower than a head."""
    side = max(5, max(grey.shape) // 80)
    return np.ones((side, side), np.uint8)
