"""A lesion model's findings in a volume, their sizes, and the places that need a second look."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.maps.uam import Map
from uncertainty_core.tasks.segmentation import model
from uncertainty_core.tasks.segmentation.model import LesionMaps

MOST_DOUBTS = 4
LEAST_POSITIONS = 6  # of the network's grid on one slice: about half a square centimetre
OFF_CENTRE = 0.05  # of the head's width
WIDEST_GAP_MM = 15  # beyond that, as in a localiser, slices tell nothing of a volume


@dataclass(frozen=True)
class Region:
    """Connected voxels above some level of a map.

    Attributes:
        peak, mass: The map's highest value there, and its sum over all ``positions``.
        widest: The slice on which it is largest, and ``area`` its positions there.
        centre: Its row and column on that slice of ``volume.slices``.
        where: As in "on the left, on slices 9 to 14".
    """

    peak: float
    mass: float
    positions: int
    widest: int
    area: int
    centre: tuple[int, int]
    where: str


@dataclass(frozen=True)
class Doubt:
    """A reason to look twice at the slice at ``index``, and the map that shows it."""

    index: int
    map: Literal["dissonance", "vacuity"]
    words: str
    centre: tuple[int, int] | None = None


def doubts_of(
    maps: LesionMaps,
    regions: Sequence[Region],
    band: NDArray[Any],
    answered: NDArray[np.bool_],
    unanswered: NDArray[np.bool_],
) -> list[Doubt]:
    """The most serious first: what may be a lesion unseen, what is unknown, and then a border.

    Args:
        maps: With what the model sees on the ``unanswered`` slices too.
        band: Each slice's pixels between the sure and the possible outline.
    """
    hidden, gaps = list[Doubt](), list[Doubt]()
    runs = [run for (run,) in ndimage.find_objects(ndimage.label(unanswered)[0])]
    for run in sorted(runs, key=lambda run: run.start - run.stop):  # the longest first
        which = _slices(run.start, run.stop - 1)
        if maps.by_slice[run].max() > model.LIKELY:
            index = run.start + int(maps.belief[run].sum((1, 2)).argmax())
            hidden.append(Doubt(index, "vacuity", f"Something unfamiliar on {which}"))
        elif answered[: run.start].any() and answered[run.stop :].any():  # not the neck or scalp
            others = unanswered.sum() - (run.stop - run.start)
            words = f"No answer for {which}{f', nor for {others} more' if others else ''}"
            gaps.append(Doubt((run.start + run.stop) // 2, "vacuity", words))
    unknown = [
        Doubt(each.widest, "vacuity", f"Unknown tissue {each.where}", each.centre)
        for each in regions_of(maps, maps.vacuity * answered[:, None, None], model.LIKELY, False)
        if each.area >= LEAST_POSITIONS
    ]
    unsure = [
        (each, Doubt(each.widest, "dissonance", f"Perhaps a lesion {each.where}", each.centre))
        for each in regions
        if each.peak <= model.SURE and (each.peak > model.LIKELY or each.area >= LEAST_POSITIONS)
    ]
    border = []
    if any(each.peak > model.SURE for each in regions):
        index = int((band * (maps.by_slice > model.SURE)).argmax())
        words = f"The least sure border, on slice {index + 1}"
        border = [
            Doubt(index, "dissonance", words, _centre(maps, maps.belief[index] > model.POSSIBLE))
        ]
    likely = [doubt for each, doubt in unsure if each.peak > model.LIKELY]
    faint = [doubt for each, doubt in unsure if each.peak <= model.LIKELY]
    return [*hidden[:1], *unknown[:1], *border, *likely, *gaps[:1], *faint][:MOST_DOUBTS]


def regions_of(maps: LesionMaps, values: Map, level: float, has_sides: bool) -> list[Region]:
    """The connected components of ``values`` above ``level``, the largest first."""
    labels, regions = ndimage.label(values > level, np.ones((3, 3, 3)))[0], []
    for label, (across, *_) in enumerate(ndimage.find_objects(labels), start=1):
        inside = labels[across] == label
        own, areas = values[across][inside], inside.sum((1, 2))
        widest, column = int(areas.argmax()), np.nonzero(inside)[2].mean()
        where = [f"on {_slices(across.start, across.stop - 1)}"] if len(values) > 1 else []
        if has_sides:
            where.insert(0, _side((column + 0.5) / values.shape[2]))
        regions.append(
            Region(
                float(own.max()),
                float(own.sum()),
                len(own),
                across.start + widest,
                int(areas[widest]),
                _centre(maps, inside[widest]),
                ", ".join(where) or "on this slice",
            )
        )
    return sorted(regions, key=lambda region: -region.mass)


def _centre(maps: LesionMaps, inside: NDArray[np.bool_]) -> tuple[int, int]:
    start, end = np.reshape(maps.crop.box, (2, 2))
    place = start + (np.argwhere(inside).mean(0) + 0.5) / inside.shape * (end - start)
    row, column = place.clip(0, np.subtract(maps.crop.size, 1)).astype(int).tolist()
    return row, column


def _side(across: float) -> str:
    """Slices are seen from the feet."""
    if abs(across - 0.5) < OFF_CENTRE:
        return "near the midline"
    return f"on the patient's {'right' if across < 0.5 else 'left'}"


def _slices(first: int, last: int) -> str:
    return f"slice {first + 1}" if first == last else f"slices {first + 1} to {last + 1}"


@dataclass(frozen=True)
class Unit:
    """``per_voxel`` is for a voxel of ``volume.slices``. ``note`` says why it is not ml."""

    name: Literal["ml", "cm²", "voxels", "pixels"]
    per_voxel: float
    note: str = ""

    def spelt(self, size: float) -> str:
        if self.name in ("voxels", "pixels"):
            return f"{size:,.0f} {self.name}"
        if 0 < size < 0.05:
            return f"under 0.1 {self.name}"
        return f"{size:,.{int(size < 9.95)}f} {self.name}"


def unit_of(volume: Volume) -> Unit:
    stored = float(np.prod(volume.values.shape[1:3]) / np.prod(volume.size))
    plain: Literal["voxels", "pixels"] = "voxels" if len(volume) > 1 else "pixels"
    if volume.geometry is None:
        return Unit(plain, stored, f"The scan gives no spacing, so sizes are in {plain}.")
    if volume.spacing == (1, 1, 1) and len(volume) < model.LEAST_HEAD_MM:
        note = (
            f"The header gives 1 mm voxels, which would make the scan {len(volume)} mm tall. "
            f"Converters write that when they do not know, so sizes are in {plain}."
        )
        return Unit(plain, stored, note)
    if len(volume) == 1:
        return Unit("cm²", stored * volume.spacing[1] * volume.spacing[2] / 100)
    if (gap := volume.spacing[0]) > WIDEST_GAP_MM:
        return Unit(plain, stored, f"The slices are {gap:.0f} mm apart, so sizes are in {plain}.")
    return Unit("ml", stored * float(abs(np.linalg.det(volume.geometry.affine[:3, :3]))) / 1000)
