"""Sort DICOM frames into series, and a series into a volume."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.inputs import limits
from uncertainty_core.inputs.dicom import tags
from uncertainty_core.inputs.dicom.files import Dataset, frame_count, read_header, read_whole
from uncertainty_core.inputs.dicom.frames import (
    frame_values,
    has_burned_in_text,
    is_inverted,
    numbers,
    pixel_shape,
    window_of,
)
from uncertainty_core.inputs.geometry import SCANNER_SPACE, Geometry
from uncertainty_core.inputs.source import File
from uncertainty_core.inputs.volume import Volume, own_scale, tidy

Vector = NDArray[np.float64]

SAME_PLACE_MM = 0.01


@dataclass(frozen=True, eq=False)
class Plane:
    """One frame of one file. Vectors are in DICOM's millimetres: left, posterior, superior.

    Attributes:
        directions: ``(3, 3)`` unit vectors along a row, down a column, and across the plane.
        spacing: Between rows, and between columns.
        order: What sorts planes that have the same position, or none.
    """

    file: File
    header: Dataset
    frame: int
    position: Vector | None
    directions: Vector | None
    spacing: tuple[float, float] | None
    order: tuple[float, ...]


@dataclass(frozen=True)
class Series:
    """Planes that belong together. Several ``frames`` are repeats: in time, or of the echo."""

    frames: list[list[Plane]]
    by_position: bool
    left_over: int

    @property
    def header(self) -> Dataset:
        return self.frames[0][len(self.frames[0]) // 2].header


def planes_of(file: File) -> list[Plane]:
    header = read_header(file)
    return [_plane(file, header, frame) for frame in range(frame_count(header))]


def sort_into_series(planes: Sequence[Plane]) -> list[Series]:
    """A scout or a second stack under the same series id is a series of its own here."""
    groups: dict[Hashable, list[list[Plane]]] = defaultdict(list)
    for plane in planes:
        header = plane.header
        is_film = frame_count(header) > 1 and plane.position is None
        key = (
            *(header.get("SeriesInstanceUID"), header.Rows, header.Columns, _is_colour(header)),
            *(plane.position is None, id(plane.file) if is_film else None),
        )
        stack = next((stack for stack in groups[key] if _parallel(stack[0], plane)), None)
        if stack is None:
            groups[key].append(stack := [])
        stack.append(plane)
    found = [_ordered(stack) for stacks in groups.values() for stack in stacks]
    return sorted(found, key=lambda series: numbers(series.header, 0, "", "SeriesNumber"))


def read_series(series: Series, frame: int, name: str) -> Volume:
    planes, header = series.frames[frame], series.header
    shape = len(planes), header.Rows, header.Columns
    limits.check_volume(name, *shape, 3 if _is_colour(header) else 1)
    stored = np.empty((*shape, 3) if _is_colour(header) else shape, np.float32)
    for index, values in _decoded(planes):
        stored[index] = values
    middle = planes[len(planes) // 2]
    window = None if _is_colour(header) else window_of(middle.header, middle.frame)
    if is_inverted(header):
        mirror = float(stored.min() + stored.max())
        np.subtract(mirror, stored, out=stored)
        window = window and (mirror - window[1], mirror - window[0])

    geometry = _geometry(planes) if series.by_position else None
    values, notes = tidy(geometry.to_axial(stored.swapaxes(0, 2)) if geometry else stored)
    return Volume(
        values,
        (0, 255) if _is_colour(header) else own_scale(values),
        geometry.spacing if geometry else (1, *pixel_shape(middle.header, middle.frame)),
        geometry,
        window,
        tags.technical_tags(header),
        any(has_burned_in_text(plane.header) for plane in planes),
        (*_notes(series, frame, geometry), *notes),
    )


def _plane(file: File, header: Dataset, frame: int) -> Plane:
    cosines = numbers(header, frame, "PlaneOrientationSequence", "ImageOrientationPatient")
    place = numbers(header, frame, "PlanePositionSequence", "ImagePositionPatient")
    spacing = numbers(header, frame, "PixelMeasuresSequence", "PixelSpacing")
    position = directions = None
    if len(cosines) == 6 and len(place) == 3 and np.cross(cosines[:3], cosines[3:]).any():
        directions = np.array([cosines[:3], cosines[3:], np.cross(cosines[:3], cosines[3:])])
        position = np.array(place)
        if frame and "PerFrameFunctionalGroupsSequence" not in header:  # only the first is placed
            offsets = numbers(header, 0, "", "GridFrameOffsetVector")
            offset = offsets[frame] - offsets[0] if offsets[frame:] else frame * _thickness(header)
            position += offset * directions[2]
    keywords = ("SliceLocation", "TemporalPositionIdentifier", "EchoNumbers", "InstanceNumber")
    keywords = keywords if position is None else keywords[1:]  # type: ignore[assignment]
    order = (*(sum(numbers(header, 0, "", keyword)[:1]) for keyword in keywords), frame)
    known = len(spacing) == 2 and min(spacing) > 0
    return Plane(
        file,
        header,
        frame,
        position,
        directions,
        (spacing[0], spacing[1]) if known else None,
        order,
    )


def _parallel(first: Plane, second: Plane) -> bool:
    if first.directions is None or second.directions is None:
        return True
    return np.allclose(first.directions, second.directions, atol=0.01)


def _ordered(planes: list[Plane]) -> Series:
    copies = {
        (p.header.get("SOPInstanceUID") or id(p), str(p.position), p.order): p for p in planes
    }
    planes = sorted(copies.values(), key=lambda plane: plane.order)
    directions = planes[0].directions
    if directions is None:
        return Series([planes], by_position=False, left_over=0)
    heights = {plane: float(plane.position @ directions[2]) for plane in planes}
    places: list[list[Plane]] = []
    for plane in sorted(planes, key=heights.__getitem__):
        if not places or heights[plane] - heights[places[-1][0]] > SAME_PLACE_MM:
            places.append([])
        places[-1].append(plane)
    if len(places) == 1:  # a film of one slice, or positions that were wiped
        return Series([planes], by_position=len(planes) == 1, left_over=0)
    repeats = [sorted(place, key=lambda plane: plane.order) for place in places]
    frames = [list(frame) for frame in zip(*repeats, strict=False)]
    return Series(frames, by_position=True, left_over=len(planes) - len(frames) * len(places))


def _decoded(planes: list[Plane]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Each plane's values by its index, with every file read once."""
    by_file: dict[File, list[int]] = defaultdict(list)
    for index, plane in enumerate(planes):
        by_file[plane.file].append(index)
    for file, indices in by_file.items():
        frames = [planes[index].frame for index in indices]
        yield from zip(indices, frame_values(read_whole(file), frames, file.name), strict=True)


def _geometry(planes: list[Plane]) -> Geometry | None:
    first, last = planes[0], planes[-1]
    if first.directions is None or first.position is None or first.spacing is None:
        return None
    step = first.directions[2] * _thickness(first.header)
    if last is not first and last.position is not None:
        step = (last.position - first.position) / (len(planes) - 1)
    along, down = first.directions[0] * first.spacing[1], first.directions[1] * first.spacing[0]
    affine = np.eye(4)
    affine[:3] = np.column_stack([along, down, step, first.position]) * [[-1], [-1], [1]]
    return Geometry.of(
        affine, (first.header.Columns, first.header.Rows, len(planes)), SCANNER_SPACE
    )


def _notes(series: Series, frame: int, geometry: Geometry | None) -> Iterator[str]:
    planes = series.frames[frame]
    if geometry:
        yield from geometry.notes
    elif series.by_position or len(planes) == 1:
        yield "The series gives no orientation or no pixel size, so it is shown as it is."
    else:
        yield "The slices have no distinct positions, so they are in the order of their numbers."
    if series.by_position and len(planes) > 2:
        positions = np.array([plane.position for plane in planes])
        gaps = [float(np.linalg.norm(b - a)) for a, b in pairwise(positions)]
        if max(gaps) > 1.2 * min(gaps):
            yield (
                f"The slices are from {min(gaps):.3g} to {max(gaps):.3g} mm apart: some may be "
                "missing. They are treated as evenly spaced."
            )
    if len(series.frames) > 1:
        yield f"This is frame {frame} of the frames 0 to {len(series.frames) - 1}."
    if series.left_over:
        yield f"{series.left_over} images that repeat the position of another were left out."


def _thickness(header: Dataset) -> float:
    keywords = ("SpacingBetweenSlices", "SliceThickness")
    found = (x for word in keywords for x in numbers(header, 0, "PixelMeasuresSequence", word))
    return next(filter(None, found), 1.0)


def _is_colour(header: Dataset) -> bool:
    return not str(header.get("PhotometricInterpretation")).startswith("MONOCHROME")
