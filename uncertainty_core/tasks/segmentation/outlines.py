"""A class's sure, likely and possible outlines in a volume, and the lesions that they fall into."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from uncertainty_core.inputs.image import Mask

POSSIBLE, LIKELY, SURE = 0.1, 0.5, 0.9
"""The beliefs at which the three outlines are drawn."""

LEVELS = (POSSIBLE, LIKELY, SURE)
SPECK_SHARE = 0.1  # of the largest lesion
LEAST_SURE_SHARE = 0.05  # of the possible size, for more than a possible lesion

Finding = Literal["lesion", "possible lesion", "none seen", "no answer"]
Grades = NDArray[np.uint8]
"""For each voxel, how many of the three outlines it lies in."""


def grades_of(belief: NDArray[Any]) -> Grades:
    return np.sum([belief > level for level in LEVELS], 0, dtype=np.uint8)


@dataclass(frozen=True)
class Part:
    """A connected component of a possible outline, or several. Its sizes are in voxels.

    Attributes:
        slices: Those of its outline, or failing that of its possible outline.
        widest: The slice on which it is largest and surest, and ``centre`` its middle there.
    """

    label: str
    number: int
    sure: int
    size: int
    possible: int
    slices: range
    widest: int
    centre: tuple[int, int]

    @property
    def is_sure(self) -> bool:
        return self.sure >= LEAST_SURE_SHARE * self.possible

    def joined(self, other: Self) -> Self:
        sizes = {x: getattr(self, x) + getattr(other, x) for x in ("sure", "size", "possible")}
        return replace(self, **sizes)


def components(grades: Grades) -> NDArray[np.int32]:
    return np.asarray(ndimage.label(grades, np.ones((3, 3, 3)))[0])


def parts_of(grades: Grades, label: str = "", corner: Sequence[int] = (0, 0, 0)) -> list[Part]:
    """The largest first. ``corner`` is where ``grades`` lies in its volume."""
    numbers, parts = components(grades), []
    for number, box in enumerate(ndimage.find_objects(numbers), start=1):
        own = grades[box] * (numbers[box] == number)
        possible, size, sure = (np.count_nonzero(own > grade) for grade in range(3))
        body = own > (size > 0)
        areas, start = (own * body).sum((1, 2)), np.add(corner, [each.start for each in box])
        widest, filled = int(areas.argmax()), (start[0] + np.flatnonzero(areas)).tolist()
        row, column = (start[1:] + np.argwhere(body[widest]).mean(0)).astype(int).tolist()
        place = range(filled[0], filled[-1] + 1), int(start[0]) + widest, (row, column)
        parts.append(Part(label, number, int(sure), int(size), int(possible), *place))
    return sorted(parts, key=lambda part: (-part.size, -part.possible))


def is_speck(part: Part, largest: Part, least_apart: float) -> bool:
    """Beside a far larger lesion, it takes ``least_apart`` sure voxels to count as another."""
    return part.size < SPECK_SHARE * largest.size and part.sure < least_apart


@dataclass(frozen=True, eq=False)
class Outline:
    """One class in a volume of ``shape``. ``grades`` covers only the ``box`` around it."""

    label: str
    shape: tuple[int, ...]
    box: tuple[slice, ...]
    grades: Grades = field(repr=False)
    least_apart: float

    @classmethod
    def of(cls, label: str, grades: Grades, least_apart: float) -> Self:
        plan = np.asarray(grades.any(0))
        spans = map(np.flatnonzero, (grades.any((1, 2)), plan.any(1), plan.any(0)))
        box = tuple(slice(int(x[0]), int(x[-1]) + 1) if len(x) else slice(0, 1) for x in spans)
        return cls(label, grades.shape, box, grades[box].copy(), least_apart)

    def at(self, level: float = LIKELY) -> Mask:
        inside = np.zeros(self.shape, bool)
        inside[self.box] = self.grades > LEVELS.index(level)
        return inside

    def cut(self, axis: int, index: int) -> Grades:
        """One plane of the whole volume."""
        plane, span = np.zeros(np.delete(self.shape, axis), np.uint8), self.box[axis]
        if span.start <= index < span.stop:
            others = self.box[:axis] + self.box[axis + 1 :]
            plane[others] = self.grades.take(index - span.start, axis)
        return plane

    @cached_property
    def areas(self) -> dict[float, NDArray[np.int64]]:
        """By the level of its outline, each slice's pixels inside it."""
        counts = np.zeros((len(LEVELS), self.shape[0]), np.int64)
        for index, plane in enumerate(self.grades, self.box[0].start):
            counts[:, index] = [np.count_nonzero(plane > grade) for grade in range(len(LEVELS))]
        return dict(zip(LEVELS, counts, strict=True))

    @cached_property
    def parts(self) -> list[Part]:
        return parts_of(self.grades, self.label, [each.start for each in self.box])

    @cached_property
    def lesions(self) -> list[Part]:
        """A speck goes with the nearest, so their sizes add up to the outline's."""
        seen = [part for part in self.parts if part.size]
        lesions = [part for part in seen if not is_speck(part, seen[0], self.least_apart)]
        places = np.array([(part.widest, *part.centre) for part in lesions])
        for speck in (part for part in seen if is_speck(part, seen[0], self.least_apart)):
            nearest = np.square(places - (speck.widest, *speck.centre)).sum(1).argmin()
            lesions[nearest] = lesions[nearest].joined(speck)
        return lesions


def finding_of(lesions: Sequence[Part]) -> Finding:
    if not lesions:
        return "none seen"
    return "lesion" if any(each.is_sure for each in lesions) else "possible lesion"
