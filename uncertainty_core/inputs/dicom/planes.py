"""The slices of one DICOM file, its frames or a mosaic's tiles, and their positions."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.errors import InputError
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.dicom.header import (
    DicomHeader,
    as_numbers,
    frame_count,
    numbers,
    private,
    read_header,
    words,
)
from uncertainty_core.inputs.file import File, damage_error

SIEMENS = "SIEMENS MR HEADER"

_REMEDY = "Export it again with its private tags, or convert it to NIfTI."
Vector = NDArray[np.float64]


@dataclass(frozen=True)
class SiemensMosaic:
    """A volume in one image: ``count`` slices of ``size``, in a square grid of ``side``."""

    count: int
    side: int
    size: tuple[int, int]
    normal: list[float]  # the direction from slice to slice, if the header gives it

    def tile(self, pixels: NDArray[Any], index: int) -> NDArray[Any]:
        (row, column), (height, width) = divmod(index, self.side), self.size
        return pixels[row * height : (row + 1) * height, column * width : (column + 1) * width]

    def corner(self, directions: NDArray[Any], spacing: tuple[float, float]) -> NDArray[Any]:
        """From the header's position, that of the whole mosaic centred on it, to slice 0's."""
        down, along = np.multiply(self.size, spacing) * (self.side - 1) / 2
        return along * directions[0] + down * directions[1]

    def forward(self, across: NDArray[Any]) -> NDArray[Any]:
        """``across`` or its opposite. Unless told, slices run to the left, the back or the head."""
        lead = np.dot(self.normal, across) if self.normal else max(across, key=abs)
        return across if lead >= 0 else -across


def mosaic_of(header: DicomHeader, name: str) -> SiemensMosaic | None:
    """The layout, if the image is a mosaic. Raises an ``InputError`` if it cannot be unpacked."""
    declared = "MOSAIC" in words(header, "ImageType")
    # An image that is little larger than what was acquired has been cut out of its mosaic already.
    matrix = numbers(header, "AcquisitionMatrix")
    if not declared and max(header.Rows, header.Columns) < 2 * max(matrix, default=0):
        return None
    counts = private(header, SIEMENS, 0x19, 0x0A, "US") or csa(header, "NumberOfImagesInMosaic")
    count = int(counts[0]) if counts else 0
    if not declared and count < 2:
        return None
    if count < 1:
        raise InputError(f"{name} is a Siemens mosaic that has lost its slice count. {_REMEDY}")
    side = math.ceil(math.sqrt(count))
    if header.Rows % side or header.Columns % side or frame_count(header) > 1:
        raise InputError(
            f"{name} is a Siemens mosaic whose {header.Columns} x {header.Rows} pixels do not "
            f"divide into its {count:,} slices. Export it again as the scanner wrote it."
        )
    normal = csa(header, "SliceNormalVector")
    size = header.Rows // side, header.Columns // side
    return SiemensMosaic(count, side, size, normal if len(normal) == 3 and any(normal) else [])


def csa(header: DicomHeader, name: str) -> list[float]:
    """Numbers from Siemens' private image header; none if that is absent or garbled."""
    with suppress(Exception):  # anonymisers overwrite it, and the reader may raise any exception
        content = header.private_block(0x29, "SIEMENS CSA HEADER")[0x10].value
        from nibabel.nicom import csareader  # slow to load, so only for a file that has one

        return as_numbers(csareader.read(content)["tags"][name]["items"])
    return []


@dataclass(frozen=True, eq=False)
class Plane:
    """One frame of a file, or one tile of a mosaic. Vectors are in mm: left, posterior, superior.

    Attributes:
        directions: ``(3, 3)`` unit vectors along a row, down a column, and across the plane.
        spacing: Between rows, and between columns.
        order: What sorts planes that have the same position, or none.
        notes: What was assumed to place it.
        values: A cache of each dimension's value. A mosaic's tiles share it.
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
    values: dict[object, Any] = field(default_factory=dict)

    @property
    def size(self) -> tuple[int, int]:
        return self.mosaic.size if self.mosaic else (self.header.Rows, self.header.Columns)


def read_planes(file: File) -> list[Plane]:
    header = read_header(file)
    if mosaic := mosaic_of(header, file.name):
        limits.check_volume(file.name, mosaic.count, *mosaic.size)
        return _tiles(_plane(file, header, 0), mosaic)
    count = frame_count(header)
    described = len(header.get("PerFrameFunctionalGroupsSequence") or [])
    if 0 < described < count:
        raise damage_error(file.name, f"its header describes {described:,} of its {count:,} frames")
    return [_plane(file, header, frame) for frame in range(count)]


def thickness(header: DicomHeader) -> float:
    """From one slice to the next, for where positions do not tell."""
    return _declared_step(header) or 1.0


def _declared_step(header: DicomHeader) -> float | None:
    keywords = ("SpacingBetweenSlices", "SliceThickness")
    found = (x for word in keywords for x in numbers(header, word, "PixelMeasuresSequence"))
    return next(filter(None, found), None)


def _plane(file: File, header: DicomHeader, frame: int) -> Plane:
    cosines = numbers(header, "ImageOrientationPatient", "PlaneOrientationSequence", frame)
    place = numbers(header, "ImagePositionPatient", "PlanePositionSequence", frame)
    spacing = numbers(header, "PixelSpacing", "PixelMeasuresSequence", frame)
    position = directions = None
    notes: tuple[str, ...] = ()
    if len(cosines) == 6 and len(place) == 3 and np.cross(cosines[:3], cosines[3:]).any():
        directions = np.array([cosines[:3], cosines[3:], np.cross(cosines[:3], cosines[3:])])
        position = np.array(place)
        if frame and not header.get("PerFrameFunctionalGroupsSequence"):  # only the first is placed
            offsets = numbers(header, "GridFrameOffsetVector")
            if frame < len(offsets):
                position += (offsets[frame] - offsets[0]) * directions[2]
            else:
                position += frame * thickness(header) * directions[2]
                notes = (
                    "The file places only its first frame. The others are taken as slices "
                    f"{abs(thickness(header)):.3g} mm apart.",
                )
    keywords = ["SliceLocation"] if position is None else []
    keywords += ["TemporalPositionIdentifier", "EchoNumbers", "InstanceNumber"]
    order = (*(sum(numbers(header, keyword)[:1]) for keyword in keywords), frame)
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
