"""A reviewer's own outline, beside the model's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.maps.uam import Map
from uncertainty_core.review.lesion_reading import LesionReading
from uncertainty_core.tasks.segmentation.model import LIKELY, POSSIBLE

DOUBTED = 2 * POSSIBLE
"""Vacuity plus dissonance is above this throughout the doubtful band."""


@dataclass(frozen=True, eq=False)
class OwnOutline:
    """On the grid of ``volume.slices``, at a bit for each voxel."""

    bits: NDArray[np.uint8]
    width: int
    notes: tuple[str, ...]

    @classmethod
    def of(cls, inside: NDArray[np.bool_], notes: tuple[str, ...]) -> Self:
        return cls(np.packbits(inside, axis=2), inside.shape[2], notes)

    @property
    def inside(self) -> NDArray[np.bool_]:
        return np.unpackbits(self.bits, axis=2, count=self.width).view(bool)


def disputed(
    own: NDArray[np.bool_], maps: dict[str, Map]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Where the model's outline differs from ``own``: with doubt, and without."""
    differs = own != (maps["belief"] > LIKELY)
    doubted = maps["vacuity"] + maps["dissonance"] > DOUBTED
    return differs & doubted, differs & ~doubted


@dataclass(frozen=True)
class Agreement:
    """In voxels, over the slices that have an answer.

    Attributes:
        doubted: Of those ``missed`` and ``added``, how many the model was in doubt about.
        unanswered: The reviewer's, on slices with no answer.
        worst: The slice with the most disagreement that it was not in doubt about.
    """

    shared: int
    missed: int
    added: int
    doubted: int
    unanswered: int
    worst: int | None

    @classmethod
    def of(cls, reading: LesionReading, outline: OwnOutline) -> Self:
        own, counts = outline.inside, np.zeros((len(outline.bits), 5), int)
        marked = own.any((1, 2)) | (reading.areas[LIKELY] > 0)
        for index in np.flatnonzero(marked & reading.answered).tolist():
            maps, mine = reading.maps.laid(index), own[index]
            seen = maps["belief"] > LIKELY
            parts = seen & mine, ~seen & mine, seen & ~mine, *disputed(mine, maps)
            counts[index] = [part.sum() for part in parts]
        shared, missed, added, doubted, certain = counts.sum(0).tolist()
        worst = int(counts[:, 4 if certain else 3].argmax()) if missed + added else None
        return cls(shared, missed, added, doubted, int(own[~reading.answered].sum()), worst)

    def words(self, reading: LesionReading) -> str:
        def size(voxels: int) -> str:
            return reading.unit.spelt(voxels * reading.unit.per_voxel)

        differing = self.missed + self.added
        said = "The model's outline is the same as yours."
        if differing:
            dice = 2 * self.shared / (2 * self.shared + differing)
            said = (
                f"Dice {dice:.2f}. Of your {size(self.shared + self.missed)} the model misses "
                f"{size(self.missed)}, and it adds {size(self.added)}. It was in doubt about "
                f"{self.doubted / differing:.0%} of what you disagree on."
            )
        if self.unanswered:
            said += f" Another {size(self.unanswered)} of yours lies on slices with no answer."
        return said
