"""A reviewer's own outline, beside the model's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.maps.uam import Map
from uncertainty_core.review.lesion_reading import LesionReading
from uncertainty_core.tasks.segmentation.outlines import LIKELY, POSSIBLE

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
    own: NDArray[np.bool_], seen: NDArray[np.bool_], maps: dict[str, Map]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Where the model's outline differs from ``own``: with doubt, and without."""
    differs = own != seen
    doubted = maps["vacuity"] + maps["dissonance"] > DOUBTED
    return differs & doubted, differs & ~doubted


@dataclass(frozen=True)
class Agreement:
    """In voxels.

    Attributes:
        doubted: Of those ``missed`` and ``added``, how many the model was in doubt about.
        worst: The slice with the most disagreement that it was not in doubt about.
    """

    shared: int
    missed: int
    added: int
    doubted: int
    worst: int | None

    @classmethod
    def of(cls, reading: LesionReading, outline: OwnOutline) -> Self:
        own, counts = outline.inside, np.zeros((len(outline.bits), 5), int)
        outlined = reading.outline()
        for index in np.flatnonzero(own.any((1, 2)) | (reading.areas[LIKELY] > 0)).tolist():
            maps, mine, seen = reading.maps.laid(index), own[index], outlined[index]
            parts = seen & mine, ~seen & mine, seen & ~mine, *disputed(mine, seen, maps)
            counts[index] = [part.sum() for part in parts]
        shared, missed, added, doubted, certain = counts.sum(0).tolist()
        worst = int(counts[:, 4 if certain else 3].argmax()) if missed + added else None
        return cls(shared, missed, added, doubted, worst)

    def words(self, reading: LesionReading) -> str:
        size = reading.unit.of
        differing = self.missed + self.added
        said = "The model's outline is the same as yours."
        if differing:
            dice = 2 * self.shared / (2 * self.shared + differing)
            said = (
                f"Dice {dice:.2f}. Of your {size(self.shared + self.missed)} the model misses "
                f"{size(self.missed)}, and it adds {size(self.added)}. It was in doubt about "
                f"{self.doubted / differing:.0%} of what you disagree on."
            )
        return said
