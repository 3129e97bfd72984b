"""The few things in a DICOM header that may be shown. For what is only kept, see ``origin``."""

import re

from uncertainty_core.inputs.dicom.attributes import numbers
from uncertainty_core.inputs.dicom.files import DicomHeader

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


def technical_tags(header: DicomHeader, frame: int) -> dict[str, str]:
    tags = {"Format": "DICOM"}
    tags |= {title: _impersonal(header, keyword) for title, keyword in _WORDS.items()}
    for title, (group, keyword, unit) in _NUMBERS.items():
        if found := numbers(header, frame, group, keyword):
            tags[title] = f"{found[0]:g} {unit}".replace(" °", "°")
    return {title: text for title, text in tags.items() if text}


def series_title(header: DicomHeader) -> str:
    """To tell series apart on the screen. Staff type the description, so it is never exported."""
    number = "".join(f"series {value:g}" for value in numbers(header, 0, "", "SeriesNumber")[:1])
    parts = _impersonal(header, "Modality"), number, _impersonal(header, "SeriesDescription")
    return " ".join(filter(None, parts)) or "DICOM series"


def _impersonal(header: DicomHeader, keyword: str) -> str:
    """The attribute's text, unless it repeats the patient's name or id, or may hold a date."""
    text = " ".join(str(header.get(keyword) or "").split())[:64]
    personal = " ".join(str(header.get(each) or "") for each in _PERSONAL)
    named = any(word in text.casefold() for word in re.findall(r"[^\W_]{3,}", personal.casefold()))
    return "" if named or re.search(r"\d{6}|\d+[-./]\d+[-./]\d+", text) else text
