"""Black and white for pictures of more than 8 bits, whose files do not say what they are."""

import cv2
import numpy as np
from numpy.typing import NDArray

Levels = tuple[float, float]
"""The sample values that become 0 and 1."""

USUAL: tuple[Levels, ...] = ((0, 1), (0, 255))
# Scanners and microscopes keep 10, 12 or 14 bits in 16, which would otherwise look black.
WHITES = np.array([1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1])
RAMP = 1.05  # white moves to the next depth over this much, so that no value makes it jump
OUTLIER_SHARE = 0.001
LEAST_SIDE = 8


def levels_of(values: NDArray[np.float32]) -> Levels:
    """For finite ``(H, W, C)`` values: the least depth that holds them, or else their range."""
    low, high = -_peak(-values), _peak(values)
    if low < 0 or high > WHITES[-1]:
        return low, high if high > low else low + 1
    if high < 2:  # floats in [0, 1] may overshoot
        return 0, max(1, high)
    steps = np.column_stack([WHITES[1:], WHITES[1:] * RAMP]).ravel()[:-1]
    return 0, float(np.interp(high, steps, np.repeat(WHITES[1:], 2)[1:]))


def describe(levels: Levels) -> str:
    return "Values from {:.5g} to {:.5g} span the scale.".format(*levels)


def _peak(values: NDArray[np.float32]) -> float:
    """The highest value, apart from hot pixels: those that are both rare and alone."""
    if min(values.shape[:2]) < LEAST_SIDE:
        return float(values.max())
    rank = values.size - 1 - values.shape[2] * int(np.ceil(OUTLIER_SHARE * values[..., 0].size))
    in_a_patch = cv2.erode(values, np.ones((2, 2), np.uint8))[1:, 1:].max()
    return float(max(in_a_patch, np.partition(values, rank, axis=None)[rank]))
