"""Look an attribute up for one frame, wherever its header keeps it."""

from contextlib import suppress
from typing import Any

import numpy as np
from pydicom.multival import MultiValue

from uncertainty_core.inputs.dicom.files import DicomHeader

# Where files that were converted to the enhanced form keep what has no functional group.
_CONVERTED = (
    "UnassignedPerFrameConvertedAttributesSequence",
    "UnassignedSharedConvertedAttributesSequence",
)
_BINARY = {"US": "<u2", "SS": "<i2", "SL": "<i4", "FL": "<f4", "FD": "<f8"}


def attribute(dataset: DicomHeader, frame: int, group: str, keyword: str) -> Any:
    """Enhanced files keep an attribute in a functional group: the frame's own, or a shared one."""
    own = dataset.get("PerFrameFunctionalGroupsSequence") or []
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    for groups in (own[frame], *shared) if frame < len(own) else shared:
        for name in (group, *_CONVERTED):
            for item in groups.get(name) or []:
                if keyword in item:
                    return item.get(keyword)
    return dataset.get(keyword)


def numbers(dataset: DicomHeader, frame: int, group: str, keyword: str) -> list[float]:
    """An attribute's numbers for one frame; none if it is absent, empty or garbled."""
    with suppress(TypeError, ValueError):
        return as_numbers(attribute(dataset, frame, group, keyword))
    return []


def words(dataset: DicomHeader, frame: int, group: str, keyword: str) -> list[str]:
    """An attribute's values for one frame, in capitals."""
    found = attribute(dataset, frame, group, keyword) or []
    return [
        str(word).strip().upper()
        for word in (found if isinstance(found, MultiValue | list) else [found])
    ]


def private(dataset: DicomHeader, creator: str, group: int, element: int, vr: str) -> list[float]:
    """A maker's own numbers. ``vr`` is for a file that passed a system which did not know them."""
    with suppress(Exception):  # absent, or garbled in any of the ways that pydicom complains of
        found = dataset.private_block(group, creator)[element].value
        if isinstance(found, bytes):
            binary = _BINARY.get(vr)
            found = np.frombuffer(found, binary) if binary else found.strip(b"\0 ").split(b"\\")
        return as_numbers(found)
    return []


def as_numbers(value: Any) -> list[float]:
    if value is None:
        return []
    found = np.array(value, float).ravel()
    return found.tolist() if np.isfinite(found).all() else []
