"""Sort DICOM planes into series, and read a frame of a series as a volume."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.errors import counted
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.dicom.frames import (
    frame_values,
    has_burned_in_text,
    is_colour,
    is_inverted,
    pixel_shape,
    window_of,
)
from uncertainty_core.inputs.dicom.header import (
    frame_count,
    frame_notes,
    numbers,
    private,
    read_whole,
)
from uncertainty_core.inputs.dicom.metadata import origin_of, technical_tags
from uncertainty_core.inputs.dicom.planes import Plane, thickness
from uncertainty_core.inputs.dicom.repeats import SAME_PLACE_MM, SeriesFrame, split_into_frames
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.image import Mask
from uncertainty_core.inputs.volumes import volume
from uncertainty_core.inputs.volumes.grid import SCANNER_SPACE, VoxelGrid
from uncertainty_core.inputs.volumes.volume import Volume


@dataclass(frozen=True)
class DicomSeries:
    """Planes that belong together. Several ``frames`` are repeats: in time, or of the echo.

    Attributes:
        images: How many there are under its UID, in this stack or another.
    """

    frames: list[SeriesFrame]
    images: int

    @property
    def middle(self) -> Plane:
        planes = self.frames[0].planes
        return planes[len(planes) // 2]


def sort_into_series(planes: Sequence[Plane]) -> list[DicomSeries]:
    """A scout or a second stack under the same series id is a series of its own here."""
    groups: dict[Hashable, list[list[Plane]]] = defaultdict(list)
    for plane in planes:
        header = plane.header
        is_cine = frame_count(header) > 1 and plane.position is None
        key = (
            *(header.get("SeriesInstanceUID"), plane.size, is_colour(header), plane.mosaic is None),
            *(plane.position is None, id(plane.file) if is_cine else None),
        )
        stack = next((stack for stack in groups[key] if _parallel(stack[0], plane)), None)
        if stack is None:
            groups[key].append(stack := [])
        stack.append(plane)
    found = [split_into_frames(stack) for stacks in groups.values() for stack in stacks]
    uids = [frames[0].planes[0].header.get("SeriesInstanceUID") for frames in found]
    images = Counter[str]()
    for uid, frames in zip(uids, found, strict=True):
        images[uid] += sum(len(frame.planes) for frame in frames)
    series = [DicomSeries(frames, images[uid]) for uid, frames in zip(uids, found, strict=True)]
    return sorted(series, key=lambda each: numbers(each.middle.header, "SeriesNumber"))


def read_series(series: DicomSeries, frame: int, name: str) -> Volume:
    planes = series.frames[frame].planes
    middle = planes[len(planes) // 2]
    colour = is_colour(middle.header)
    limits.check_volume(name, len(planes), *middle.size, 3 if colour else 1)
    stored, padding, file_notes = _decoded(planes)
    window = None if colour else window_of(middle.header, middle.frame)
    if inverted := [index for index, plane in enumerate(planes) if is_inverted(plane.header)]:
        lows, highs = stored.min((1, 2))[inverted], stored.max((1, 2))[inverted]
        mirror = float(lows.min() + highs.max())
        for index in inverted:
            np.subtract(mirror, stored[index], out=stored[index])
        if window and is_inverted(middle.header):
            window = mirror - window[1], mirror - window[0]

    geometry = _geometry(planes) if _has_positions(planes) else None
    values, notes = volume.sanitise(
        geometry.to_axial(stored.swapaxes(0, 2)) if geometry else stored
    )
    real = None
    if padding.any() and not padding.all():
        real = ~(geometry.to_axial(padding.swapaxes(0, 2)) if geometry else padding)
        notes += _darken_padding(values, real)
    return Volume(
        values,
        (0, 255) if colour else volume.percentile_window(values, real),
        geometry.spacing if geometry else (1, *pixel_shape(middle.header, middle.frame)),
        geometry,
        window,
        technical_tags(middle.header, middle.frame),
        any(has_burned_in_text(plane.header) for plane in planes),
        tuple(dict.fromkeys((*_notes(series, frame, geometry), *file_notes, *notes))),
        origin_of(planes),
    )


def _parallel(first: Plane, second: Plane) -> bool:
    if first.directions is None or second.directions is None:
        return True
    return np.allclose(first.directions, second.directions, atol=0.01)


def _has_positions(planes: list[Plane]) -> bool:
    first, last = planes[0], planes[-1]
    if first.directions is None or first.position is None or last.position is None:
        return False
    return first is last or (last.position - first.position) @ first.directions[2] > SAME_PLACE_MM


def _decoded(planes: list[Plane]) -> tuple[NDArray[Any], Mask, list[str]]:
    """The planes' values, which of them are padding, and notes. Every file is read once."""
    shape = len(planes), *planes[0].size
    stored = np.empty((*shape, 3) if is_colour(planes[0].header) else shape, np.float32)
    padding, notes = np.zeros(shape, bool), list[str]()
    wanted: dict[File, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, plane in enumerate(planes):
        wanted[plane.file][plane.frame].append(index)
    for file, frames in wanted.items():
        dataset = read_whole(file)
        for frame, indices in frames.items():
            values, padded = frame_values(dataset, frame, file.name)
            for index in indices:
                mosaic, tile = planes[index].mosaic, planes[index].tile
                stored[index] = mosaic.tile(values, tile) if mosaic else values
                padding[index] = mosaic.tile(padded, tile) if mosaic else padded
        notes += frame_notes(dataset)
    return stored, padding, notes


def _darken_padding(values: NDArray[Any], real: Mask) -> tuple[str, ...]:
    """Padding that is dark already keeps its value, and so the volume keeps its digest."""
    known = values[real]
    bright = values > known.max()
    if not bright.any():
        return ()
    values[bright] = known.min()
    return (f"Padding, as the header calls {counted(int(bright.sum()), 'voxel')}, is shown black.",)


def _geometry(planes: list[Plane]) -> VoxelGrid | None:
    first, last = planes[0], planes[-1]
    if first.directions is None or first.position is None or first.spacing is None:
        return None
    step = first.directions[2] * thickness(first.header)
    if last is not first and last.position is not None:
        step = (last.position - first.position) / (len(planes) - 1)
    along, down = first.directions[0] * first.spacing[1], first.directions[1] * first.spacing[0]
    affine = np.eye(4)
    affine[:3] = np.column_stack([along, down, step, first.position]) * [[-1], [-1], [1]]
    return VoxelGrid.of(affine, (first.size[1], first.size[0], len(planes)), SCANNER_SPACE)


def _notes(series: DicomSeries, frame: int, geometry: VoxelGrid | None) -> Iterator[str]:
    planes = series.frames[frame].planes
    if geometry:
        yield from geometry.notes
    elif _has_positions(planes) or len(planes) == 1:
        yield "The series gives no orientation or no pixel size, so it is shown as it is."
    else:
        yield "The slices have no distinct positions, so they are in the order of their numbers."
    if _has_positions(planes) and len(planes) > 2:
        gaps = np.linalg.norm(np.diff(np.array([p.position for p in planes]), axis=0), axis=1)
        if gaps.max() > 1.2 * gaps.min():
            yield (
                f"The slices are from {gaps.min():.3g} to {gaps.max():.3g} mm apart: some may be "
                "missing. They are treated as evenly spaced."
            )
    spacings = np.array([plane.spacing for plane in planes if plane.spacing])
    if len(spacings) and not np.allclose(spacings, spacings[0], rtol=0.01):
        yield "The slices differ in pixel size, and are treated as if they did not."
    if len(series.frames) > 1:
        yield volume.frame_note(frame, len(series.frames), ", ".join(series.frames[frame].titles))
    yield from series.frames[frame].notes
    yield from (note for plane in planes for note in plane.notes)
    yield from _shortfalls(series)


def _shortfalls(series: DicomSeries) -> Iterator[str]:
    """What the header counts and the files lack. No gap shows a slice missing at either end."""
    header, slices = series.middle.header, max(len(frame.planes) for frame in series.frames)
    counts = (
        *numbers(header, "ImagesInAcquisition"),
        *numbers(header, "NumberOfSlices"),
        *private(header, "Philips Imaging DD 001", 0x2001, 0x18, "SL"),
    )
    for count in map(int, counts):
        # Makers count the images of one volume, of several, or of the whole series.
        of_one_frame = len(series.frames) > 1 and slices < count < series.images and count % slices
        if count > series.images or of_one_frame:
            yield volume.shortfall_note(count, slices if of_one_frame else series.images)
            break
    times = int(sum(numbers(header, "NumberOfTemporalPositions")[:1]))
    if times > len(series.frames) and _has_positions(series.frames[0].planes):
        yield f"The header counts {times:,} time points, and not all of them are here."
