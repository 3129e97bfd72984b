"""The slices of one DICOM file, and where each lies in the patient."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.inputs import limits
from uncertainty_core.inputs.dicom.attributes import numbers
from uncertainty_core.inputs.dicom.files import DicomHeader, frame_count, read_header
from uncertainty_core.inputs.dicom.mosaic import SiemensMosaic, mosaic_of
from uncertainty_core.inputs.file import File, damaged

Vector = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Plane:
    """One frame of a file, or one tile of a mosaic. Vectors are in mm: left, posterior, superior.

    Attributes:
        directions: ``(3, 3)`` unit vectors along a row, down a column, and across the plane.
        spacing: Between rows, and between columns.
        order: What sorts planes that have the same position, or none.
        notes: What was assumed to place it.
        labels: Those that have been looked up so far. A mosaic's tiles share them.
    """

    file: File
    header: DicomHeader
    frame: int
    position: Vector | None
    directions: Vector | None
    spacing: tuple[float, float] | None
    order: tuple[float, ...]
    notes: tuple[str, ...] = ()
    mosaic: SiemensMosaic | None = None
    tile: int = 0
    labels: dict[object, Any] = field(default_factory=dict)

    @property
    def size(self) -> tuple[int, int]:
        return self.mosaic.size if self.mosaic else (self.header.Rows, self.header.Columns)


def planes_of(file: File) -> list[Plane]:
    header = read_header(file)
    if mosaic := mosaic_of(header, file.name):
        limits.check_volume(file.name, mosaic.count, *mosaic.size)
        return _tiles(_plane(file, header, 0), mosaic)
    count = frame_count(header)
    described = len(header.get("PerFrameFunctionalGroupsSequence") or [])
    if 0 < described < count:
        raise damaged(file.name, f"its header describes {described:,} of its {count:,} frames")
    return [_plane(file, header, frame) for frame in range(count)]


def thickness(header: DicomHeader) -> float:
    """From one slice to the next, for where positions do not tell."""
    return _declared_step(header) or 1.0


def _declared_step(header: DicomHeader) -> float | None:
    keywords = ("SpacingBetweenSlices", "SliceThickness")
    found = (x for word in keywords for x in numbers(header, 0, "PixelMeasuresSequence", word))
    return next(filter(None, found), None)


def _plane(file: File, header: DicomHeader, frame: int) -> Plane:
    cosines = numbers(header, frame, "PlaneOrientationSequence", "ImageOrientationPatient")
    place = numbers(header, frame, "PlanePositionSequence", "ImagePositionPatient")
    spacing = numbers(header, frame, "PixelMeasuresSequence", "PixelSpacing")
    position = directions = None
    notes: tuple[str, ...] = ()
    if len(cosines) == 6 and len(place) == 3 and np.cross(cosines[:3], cosines[3:]).any():
        directions = np.array([cosines[:3], cosines[3:], np.cross(cosines[:3], cosines[3:])])
        position = np.array(place)
        if frame and not header.get("PerFrameFunctionalGroupsSequence"):  # only the first is placed
            offsets = numbers(header, 0, "", "GridFrameOffsetVector")
            if frame < len(offsets):
                position += (offsets[frame] - offsets[0]) * directions[2]
            else:
                position += frame * thickness(header) * directions[2]
                notes = (
                    "The file places only its first frame. The others are taken as slices "
                    f"{abs(thickness(header)):.3g} mm apart.",
                )
    keywords = ("SliceLocation", "TemporalPositionIdentifier", "EchoNumbers", "InstanceNumber")
    keywords = keywords if position is None else keywords[1:]  # type: ignore[assignment]
    order = (*(sum(numbers(header, 0, "", keyword)[:1]) for keyword in keywords), frame)
    known = len(spacing) == 2 and min(spacing) > 0
    sides = (spacing[0], spacing[1]) if known else None
    return Plane(file, header, frame, position, directions, sides, order, notes)


def _tiles(whole: Plane, mosaic: SiemensMosaic) -> list[Plane]:
    notes = [f"The {mosaic.count} slices were unpacked from a Siemens mosaic."]
    positions: list[Vector | None] = [None] * mosaic.count
    if whole.position is not None and whole.directions is not None:
        first = whole.position + mosaic.corner(whole.directions, whole.spacing or (1, 1))
        step = mosaic.forward(whole.directions[2]) * abs(thickness(whole.header))
        positions = [first + tile * step for tile in range(mosaic.count)]
        if not mosaic.normal:
            notes.append(
                "It does not say which way they run, so the usual way is assumed: towards the "
                "head, the back or the patient's left."
            )
        if not _declared_step(whole.header):
            notes.append("It does not say how far apart they are, so 1 mm is assumed.")
    return [
        replace(whole, position=position, notes=tuple(notes), mosaic=mosaic, tile=tile)
        for tile, position in enumerate(positions)
    ]
