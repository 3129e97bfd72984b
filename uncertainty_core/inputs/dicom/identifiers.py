"""Take a series' ``SourceSeries`` from its headers."""

from collections.abc import Sequence

import numpy as np
from pydicom.multival import MultiValue

from uncertainty_core.inputs.dicom.attributes import numbers
from uncertainty_core.inputs.dicom.files import DicomHeader, frame_count
from uncertainty_core.inputs.dicom.origin import SourceImage, SourceSeries
from uncertainty_core.inputs.dicom.planes import Plane, thickness

_PATIENT = ("PatientName", "PatientID")
_KEPT = (
    *(*_PATIENT, "IssuerOfPatientID", "PatientBirthDate", "PatientSex"),
    *("StudyInstanceUID", "StudyID", "StudyDate", "StudyTime", "AccessionNumber"),
    *("ReferringPhysicianName", "SeriesInstanceUID", "FrameOfReferenceUID"),
    "LossyImageCompression",
)
_LONGEST = 200  # a name in three scripts


def origin_of(planes: Sequence[Plane]) -> SourceSeries:
    first = planes[0]
    declared = numbers(first.header, first.frame, "PixelMeasuresSequence", "SliceThickness")
    return SourceSeries(
        {keyword: text(first.header, keyword) for keyword in _KEPT},
        tuple(map(_image, planes)),
        () if first.directions is None else tuple(first.directions[:2].ravel().tolist()),
        first.spacing or (),
        abs(sum(declared[:1]) or thickness(first.header)),
        _obstacle(planes),
    )


def text(header: DicomHeader, keyword: str) -> str:
    """An attribute's first value; empty if it is absent or garbled."""
    try:
        value = header.get(keyword) or ""
        value = value[0] if isinstance(value, MultiValue) else value
        value = value.decode("latin-1") if isinstance(value, bytes) else str(value)
    except Exception:  # pydicom parses an element only now, and raises whatever that trips
        return ""
    return value.strip("\0 ")[:_LONGEST]


def _image(plane: Plane) -> SourceImage:
    header = plane.header
    has_frames = frame_count(header) > 1 or "PerFrameFunctionalGroupsSequence" in header
    return SourceImage(
        text(header, "SOPClassUID") or text(header.file_meta, "MediaStorageSOPClassUID"),
        text(header, "SOPInstanceUID") or text(header.file_meta, "MediaStorageSOPInstanceUID"),
        plane.frame + 1 if has_frames else None,
        () if plane.position is None else tuple(plane.position.tolist()),
    )


def _obstacle(planes: Sequence[Plane]) -> str | None:
    if planes[0].mosaic:
        return "The scan is a Siemens mosaic, whose slices are not images that DICOM can refer to."
    if len({tuple(text(plane.header, keyword) for keyword in _PATIENT) for plane in planes}) > 1:
        return "The scan's files name more than one patient."
    spacings = np.array([plane.spacing for plane in planes if plane.spacing])
    if len(spacings) and not np.allclose(spacings, spacings[0], rtol=0.01):
        return "The scan's slices differ in pixel size."
    return None
