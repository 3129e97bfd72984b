"""What a volume takes from its headers: tags that may be shown, and identifiers that may not."""

import re
from collections.abc import Sequence

import numpy as np

from uncertainty_core.inputs.dicom.header import DicomHeader, frame_count, numbers, text
from uncertainty_core.inputs.dicom.planes import Plane, thickness
from uncertainty_core.inputs.volumes.volume import SourceImage, SourceSeries

_WORDS = {"Modality": "Modality", "Manufacturer": "Manufacturer", "Model": "ManufacturerModelName"}
_NUMBERS = {  # title: functional group, keyword and unit
    "Field strength": ("", "MagneticFieldStrength", "T"),
    "Repetition time": ("MRTimingAndRelatedParametersSequence", "RepetitionTime", "ms"),
    "Echo time": ("", "EchoTime", "ms"),
    "Inversion time": ("", "InversionTime", "ms"),
    "Flip angle": ("MRTimingAndRelatedParametersSequence", "FlipAngle", "°"),
    "Slice thickness": ("PixelMeasuresSequence", "SliceThickness", "mm"),
}
_PERSONAL = ("PatientName", "PatientID", "OtherPatientIDs", "AccessionNumber")
_PATIENT = ("PatientName", "PatientID")
_KEPT = (
    *(*_PATIENT, "IssuerOfPatientID", "PatientBirthDate", "PatientSex"),
    *("StudyInstanceUID", "StudyID", "StudyDate", "StudyTime", "AccessionNumber"),
    *("ReferringPhysicianName", "SeriesInstanceUID", "FrameOfReferenceUID"),
    *("LossyImageCompression", "PatientIdentityRemoved"),
)


def technical_tags(header: DicomHeader, frame: int) -> dict[str, str]:
    tags = {"Format": "DICOM"}
    tags |= {title: _impersonal(header, keyword) for title, keyword in _WORDS.items()}
    for title, (group, keyword, unit) in _NUMBERS.items():
        if found := numbers(header, keyword, group, frame):
            tags[title] = f"{found[0]:g} {unit}".replace(" °", "°")
    return {title: text for title, text in tags.items() if text}


def series_title(header: DicomHeader) -> str:
    """To tell series apart on the screen. Staff type the description, so it is never exported."""
    number = "".join(f"series {value:g}" for value in numbers(header, "SeriesNumber")[:1])
    parts = _impersonal(header, "Modality"), number, _impersonal(header, "SeriesDescription")
    return " ".join(filter(None, parts)) or "DICOM series"


def _impersonal(header: DicomHeader, keyword: str) -> str:
    """The attribute's text, unless it repeats the patient's name or id, or may hold a date."""
    text = " ".join(str(header.get(keyword) or "").split())[:64]
    personal = " ".join(str(header.get(each) or "") for each in _PERSONAL)
    named = any(word in text.casefold() for word in re.findall(r"[^\W_]{3,}", personal.casefold()))
    return "" if named or re.search(r"\d{6}|\d+[-./]\d+[-./]\d+", text) else text


def origin_of(planes: Sequence[Plane]) -> SourceSeries:
    first = planes[0]
    declared = numbers(first.header, "SliceThickness", "PixelMeasuresSequence", first.frame)
    return SourceSeries(
        {keyword: text(first.header, keyword) for keyword in _KEPT},
        tuple(map(_image, planes)),
        () if first.directions is None else tuple(first.directions[:2].ravel().tolist()),
        first.spacing or (),
        abs(sum(declared[:1]) or thickness(first.header)),
        _export_obstacle(planes),
    )


def _image(plane: Plane) -> SourceImage:
    header = plane.header
    has_frames = frame_count(header) > 1 or "PerFrameFunctionalGroupsSequence" in header
    return SourceImage(
        text(header, "SOPClassUID") or text(header.file_meta, "MediaStorageSOPClassUID"),
        text(header, "SOPInstanceUID") or text(header.file_meta, "MediaStorageSOPInstanceUID"),
        plane.frame + 1 if has_frames else None,
        () if plane.position is None else tuple(plane.position.tolist()),
    )


def _export_obstacle(planes: Sequence[Plane]) -> str | None:
    if planes[0].mosaic:
        return "The scan is a Siemens mosaic, whose slices are not images that DICOM can refer to."
    if len({tuple(text(plane.header, keyword) for keyword in _PATIENT) for plane in planes}) > 1:
        return "The scan's files name more than one patient."
    spacings = np.array([plane.spacing for plane in planes if plane.spacing])
    if len(spacings) and not np.allclose(spacings, spacings[0], rtol=0.01):
        return "The scan's slices differ in pixel size."
    return None
