"""The places in a volume that need a second look, in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from uncertainty_core.inputs.image import Crop
from uncertainty_core.tasks.segmentation.model import LesionMaps
from uncertainty_core.tasks.segmentation.outlines import LIKELY

OFF_CENTRE = 0.05  # of the head's width
BRAIN_RADIUS = 0.8  # of the head's box
LEAST_SHARE = 0.002  # of a head's box on one slice: about half a square centimetre


@dataclass(frozen=True)
class Doubt:
    """A reason to look twice at the slice at ``index``, and the map that shows it."""

    index: int
    map: Literal["dissonance", "vacuity"]
    words: str
    centre: tuple[int, int] | None = None


def on_slices(slices: range) -> str:
    first, last = slices[0] + 1, slices[-1] + 1
    return f"slice {first}" if first == last else f"slices {first} to {last}"


def side_of(column: int, crop: Crop) -> str:
    """Slices are seen from the feet."""
    across = (column + 0.5 - crop.box[1]) / (crop.box[3] - crop.box[1])
    if abs(across - 0.5) < OFF_CENTRE:
        return "near the midline"
    return f"on the patient's {'right' if across < 0.5 else 'left'}"


def most_vacuous(
    maps: LesionMaps, among: NDArray[np.bool_], is_head: bool
) -> tuple[int, tuple[int, int]] | None:
    """The slice with the most vacuity above a half, and the middle of its largest patch."""
    size = maps.vacuity.shape[1:]
    rows, columns = (np.linspace(-1, 1, side) for side in size)
    inside = np.hypot(rows[:, None], columns) < BRAIN_RADIUS if is_head else True
    counts = ((maps.vacuity > LIKELY) & inside).sum((1, 2)) * among
    if counts.max() < (LEAST_SHARE * np.prod(size) if is_head else 1):
        return None
    index = int(counts.argmax())
    patches = ndimage.label((maps.vacuity[index] > LIKELY) & inside)[0]
    largest = patches == np.bincount(patches.ravel())[1:].argmax() + 1
    start, end = np.reshape(maps.crop.box, (2, 2))
    place = start + (np.argwhere(largest).mean(0) + 0.5) / size * (end - start)
    row, column = place.clip(0, np.subtract(maps.crop.size, 1)).astype(int).tolist()
    return index, (row, column)


def gaps(answered: NDArray[np.bool_], unanswered: NDArray[np.bool_]) -> Iterator[Doubt]:
    """Runs of unfamiliar slices between familiar ones, the longest first."""
    runs = [range(x.start, x.stop) for (x,) in ndimage.find_objects(ndimage.label(unanswered)[0])]
    for run in sorted(runs, key=len, reverse=True):
        if answered[: run.start].any() and answered[run.stop :].any():
            others = unanswered.sum() - len(run)
            words = f"Unfamiliar: {on_slices(run)}{f', and {others} more' if others else ''}"
            yield Doubt(run[len(run) // 2], "vacuity", words)
