"""Why a case gets no answer, and what to do next.

The letters, forms and photos that travel with scans are told by their pixels alone: to a model, a
letter is only very unfamiliar, which is what ranks a case first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uncertainty_core.bundles.model import Model
from uncertainty_core.inputs.image import Pixels, shrink, to_bytes, to_grey
from uncertainty_core.inputs.volumes.head import has_skull
from uncertainty_core.inputs.volumes.volume import Volume

Appearance = Literal["scan", "document", "photo"]
NO_SCANS = ("document", "photo")

SIDE = 1200
LEAST_SIDE = 64  # nothing smaller can be read or recognised
LEAST_DEPTH = 4  # so many slices with a place in the patient come from a scanner
INK = 50  # how far a stroke stands out from its ground, of 255
LETTERS_IN_A_LINE = 8
LETTERS_IN_A_DOCUMENT = 40
DARK = 50
Cause = Literal[
    "not a scan",
    "another modality",
    "nothing in range",
    "whole head",
    "not a head",
    "unknown sequence",
    "unfamiliar",
]

_MODALITIES = {
    "MR": "MRI",
    "CT": "CT",
    "PT": "PET",
    "US": "ultrasound",
    "NM": "nuclear medicine",
    **dict.fromkeys(("CR", "DX", "XA", "RF", "MG"), "X-ray"),
}
_AIR_HOUNSFIELD = (-1100, -900)
_CALIBRATE = "If it is an ordinary scan of the model's kind, calibrate the model on your scans."


def appearances(volume: Volume) -> tuple[Appearance, ...]:
    """Of each slice."""
    is_placed = volume.geometry is not None and len(volume) >= LEAST_DEPTH
    if is_placed or min(volume.size) < LEAST_SIDE:
        return tuple[Appearance, ...](["scan"] * len(volume))
    return tuple(appearance(volume.shown(index, volume.scale)) for index in range(len(volume)))


def appearance(pixels: Pixels) -> Appearance:
    """A scan is grey tissue in dark air. What is neither that nor text counts as a photo."""
    picture = np.atleast_3d(to_bytes(shrink(pixels, SIDE)))
    grey = picture.mean(2).astype(np.uint8)
    if _letters(grey, cv2.MORPH_BLACKHAT) >= LETTERS_IN_A_DOCUMENT:
        return "document"
    solid = cv2.morphologyEx(grey, cv2.MORPH_OPEN, _square(grey))  # without thin strokes
    is_coloured = (np.ptp(picture, axis=2) > 25).mean() > 0.5 * (picture.max(2) > DARK).mean()
    has_air = (grey < DARK).mean() > 0.1
    tissue = solid[solid > DARK]
    is_tissue = has_air and tissue.size > 0.02 * solid.size
    if not is_tissue and _letters(grey, cv2.MORPH_TOPHAT) >= LETTERS_IN_A_DOCUMENT:
        return "document"
    if is_coloured or not has_air or (is_tissue and _is_paper(tissue)):
        return "photo"
    return "scan"


def _is_paper(values: NDArray[Any]) -> bool:
    """Bright and even, as a sheet on a dark desk is."""
    low, high = np.percentile(values, [25, 75])
    return bool(low > 170 and high - low < 10)


def _letters(grey: NDArray[Any], strokes: int) -> int:
    """How many small marks stand in lines, across or down. ``strokes`` picks dark or light ones."""
    ink = (cv2.morphologyEx(grey, strokes, _square(grey)) > INK).astype(np.uint8)
    return max(_in_rows(ink), _in_rows(np.ascontiguousarray(ink.T)))


def _in_rows(ink: NDArray[Any]) -> int:
    _, labels, boxes, centres = cv2.connectedComponentsWithStats(ink)
    widths, heights = boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT]
    is_letter = (heights >= 4) & (heights <= max(ink.shape) / 16) & (widths <= 6 * heights)
    if is_letter.sum() < LETTERS_IN_A_LINE:
        return 0
    gap = np.ones((1, int(1.5 * np.median(heights[is_letter]))), np.uint8)
    _, lines = cv2.connectedComponents(cv2.dilate(is_letter[labels].astype(np.uint8), gap))
    line_of = np.zeros(len(boxes), int)
    line_of[labels.astype(int)] = lines
    count = 0
    for line in np.flatnonzero(np.bincount(line_of[is_letter]) >= LETTERS_IN_A_LINE):
        members = is_letter & (line_of == line)
        (x, y), height = centres[members].T, np.median(heights[members])
        if np.ptp(x) > 5 * height:
            off_line = y - np.polyval(np.polyfit(x, y, 1), x)  # a scanned page is never straight
            count += int(members.sum()) if off_line.std() < 0.2 * height else 0
    return count


def _square(grey: NDArray[Any]) -> NDArray[np.uint8]:
    """Wider than a stroke of print, and narrower than a head."""
    side = max(5, max(grey.shape) // 80)
    return np.ones((side, side), np.uint8)


@dataclass(frozen=True)
class NoAnswer:
    cause: Cause
    headline: str
    reason: str
    step: str

    @property
    def section(self) -> str:
        """The anchor of its heading in the manual's page on MRI review."""
        return self.cause.replace(" ", "-")


def why_no_answer(
    model: Model, volume: Volume, slices: pd.DataFrame, looks: Sequence[Appearance]
) -> NoAnswer | None:
    """One ordinary slice in twenty is flagged, so it takes over half of those in range."""
    in_range, accepted = slices["in_range"].sum(), slices["accepted"].sum()
    if other := other_modality(model, volume):
        return other
    if not in_range and any(each in NO_SCANS for each in looks):  # a blank page changes nothing
        what = "a document" if "document" in looks else "a photo or a document"
        return NoAnswer(
            "not a scan",
            "No answer: this is not a scan of a head.",
            f"It looks like {what}. It comes last in the worklist, and is pictured in no export.",
            "Close the case, and add the scan's DICOM series or NIfTI file.",
        )
    if accepted >= max(1, in_range / 2):
        return None
    if model.spec.preprocessing.atlas and _shows_a_skull(volume):
        return NoAnswer(
            "whole head",
            "No answer: this is a whole head.",
            f"{model.name} knows only brains whose skull was stripped, in atlas space.",
            "Choose the model glioma, which reads whole heads, or strip the skull first.",
        )
    if not in_range:
        return NoAnswer(
            "nothing in range",
            "No answer: no slice shows anything that the model reads.",
            "Each is blank, or lies at a height that the model does not know.",
            "Check that this is the right series, and that all of its files are here.",
        )
    if "outline" in model.spec.gives and model.spec.about.modality == "MR":
        return _unknown_sequence(model) if _shows_a_skull(volume) else _not_a_head(model)
    return NoAnswer(
        "unfamiliar",
        "No answer: this case is unlike the data this model was calibrated on.",
        "No answer could be trusted.",
        _CALIBRATE,
    )


def other_modality(model: Model, volume: Volume) -> NoAnswer | None:
    """However familiar its pixels are."""
    known, found = _MODALITIES.get(model.spec.about.modality), volume.tags.get("Modality", "")
    given, how = _MODALITIES.get(found.upper()), "Its header says so"
    middle = volume.values[len(volume) // 2]
    if not found and ((middle > _AIR_HOUNSFIELD[0]) & (middle < _AIR_HOUNSFIELD[1])).mean() > 0.05:
        given, how = "CT", "Its air is at about −1,000, as in Hounsfield units"
    if known is None or given in (None, known):
        return None
    return NoAnswer(
        "another modality",
        f"No answer: this is {given}, not {known}.",
        f"{how}, and {model.name} has learnt from {known} alone.",
        f"Add the patient's {known} series, if there is one.",
    )


def _unknown_sequence(model: Model) -> NoAnswer:
    return NoAnswer(
        "unknown sequence",
        "No answer: this is a head, but in a contrast that the model does not know.",
        f"It may be a sequence that {model.name} has not learnt, or a scanner unlike its own.",
        f"Add the same study's FLAIR or T1, or whatever the model's card names. {_CALIBRATE}",
    )


def _not_a_head(model: Model) -> NoAnswer:
    return NoAnswer(
        "not a head",
        "No answer: this does not look like axial slices of a head.",
        f"No skull is seen around a brain, and {model.name} knows nothing else.",
        "Add a scan of the head as DICOM or NIfTI. Those can be turned to axial slices, which "
        "exported pictures cannot.",
    )


def _shows_a_skull(volume: Volume) -> bool:
    """The face and the neck have none, so a few of the slices are enough."""
    shown = [index for index, place in enumerate(volume.places) if not place.blank]
    tried = shown[len(shown) // 10 :: len(shown) // 12 + 1]
    found = [has_skull(to_grey(shrink(volume.shown(x, volume.scale), 512))) for x in tried]
    return sum(found) > 0.2 * len(found)
