"""Siemens mosaics: a whole volume in one image, with its slices laid out in rows."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.dicom.attributes import as_numbers, numbers, private, words
from uncertainty_core.inputs.dicom.files import DicomHeader, frame_count

SIEMENS = "SIEMENS MR HEADER"

_REMEDY = "Export it again with its private tags, or convert it to NIfTI."


@dataclass(frozen=True)
class SiemensMosaic:
    """``count`` slices of ``size``, in a square grid of ``side``, stepping along ``normal``."""

    count: int
    side: int
    size: tuple[int, int]
    normal: list[float]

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
    declared = "MOSAIC" in words(header, 0, "", "ImageType")
    # An image that is little larger than what was acquired has been cut out of its mosaic already.
    matrix = numbers(header, 0, "", "AcquisitionMatrix")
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
    with suppress(KeyError, TypeError, ValueError):
        content = header.private_block(0x29, "SIEMENS CSA HEADER")[0x10].value
        return as_numbers(_csa_tags(content)[name]["items"])
    return []


def _csa_tags(content: bytes) -> dict[str, Any]:
    from nibabel.nicom import csareader

    try:
        return csareader.read(content)["tags"]
    except Exception:  # anonymisers overwrite it, and the reader raises whatever that trips
        return {}
