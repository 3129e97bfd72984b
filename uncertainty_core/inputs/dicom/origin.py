"""What a volume keeps of its DICOM headers, so that an export can be filed with its series.

This names the patient. Only ``review.dicom_export`` may write it anywhere. It is plain data
without a ``repr``, so that holding it loads no pydicom and printing it shows nothing.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from functools import cached_property


@dataclass(frozen=True, repr=False, slots=True)
class SourceImage:
    """One plane of the series. ``frame`` counts from 1, and is for multi-frame files only."""

    sop_class: str
    sop_instance: str
    frame: int | None
    position: tuple[float, ...]


@dataclass(frozen=True, repr=False, eq=False)
class SourceSeries:
    """A series as its headers have it, valid or not.

    Attributes:
        identifiers: By DICOM keyword, and empty where the header has none.
        images: In the order of the geometry's last axis.
        orientation: The six direction cosines, if there are any.
        pixel_spacing: Between rows and between columns, if known.
        obstacle: Why nothing can be laid on these images, as a sentence.
    """

    identifiers: Mapping[str, str]
    images: tuple[SourceImage, ...]
    orientation: tuple[float, ...]
    pixel_spacing: tuple[float, ...]
    thickness: float
    obstacle: str | None

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(ascii(astuple(self)).encode()).hexdigest()
