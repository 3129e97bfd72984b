"""Enlarge values on a network's grid so that they follow the image's edges."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from uncertainty_core.inputs.image import Pixels

FINER = 4  # than the grid, along each side
REACH = 2  # positions to each side
SPACE_SPREAD, COLOUR_SPREAD = 1.0, 0.15  # in positions, and for colours in [0, 1]


class JointBilateral:
    """Joint bilateral upsampling (Kopf et al., 2007): a mean of nearby positions of like colour.

    It is linear, with weights that sum to 1, so beliefs and vacuity still add up.
    """

    def __init__(self, pixels: Pixels, grid: tuple[int, int]) -> None:
        from scipy.sparse import csr_array

        self.size = grid[0] * FINER, grid[1] * FINER
        fine, coarse = (
            np.atleast_3d(cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_AREA))
            for size in (self.size, grid)
        )
        (rows, down), (columns, across) = map(_neighbours, grid)
        # The axes are the neighbour's row and column, and then the place's.
        sources = rows[:, None, :, None] * grid[1] + columns[None, :, None, :]
        costs = down[:, None, :, None] + across[None, :, None, :]
        for own, theirs in zip(np.moveaxis(fine, 2, 0), np.moveaxis(coarse, 2, 0), strict=True):
            gaps = theirs.ravel().take(sources) - own
            costs += gaps**2 * (3 / fine.shape[2] / COLOUR_SPREAD**2)
        weights = np.exp((costs.min((0, 1)) - costs) / 2)
        weights /= weights.sum((0, 1))
        count = (2 * REACH) ** 2
        by_place = (x.reshape(count, -1).T.ravel() for x in (weights, sources))
        self._matrix = csr_array((*by_place, np.arange(0, weights.size + 1, count, dtype=np.int32)))

    def __call__(self, values: NDArray[Any]) -> NDArray[np.float32]:
        return np.asarray(self._matrix @ values.ravel()).reshape(self.size)


def _neighbours(side: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """For each fine place along one side: the nearest positions, and their squared distances."""
    places = (np.arange(side * FINER) + 0.5) / FINER - 0.5
    nearest = (np.floor(places) + np.arange(1 - REACH, REACH + 1)[:, None]).clip(0, side - 1)
    return nearest.astype(np.int32), (((nearest - places) / SPACE_SPREAD) ** 2).astype(np.float32)
