"""Why a case gets no answer, and what to do next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from uncertainty_core.bundles.model import Model
from uncertainty_core.inputs.image import shrink, to_grey
from uncertainty_core.inputs.volumes.head import has_skull
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.review.appearance import NO_SCANS, Appearance
from uncertainty_core.tasks.segmentation.model import sequences_of

Cause = Literal[
    "not a scan",
    "another modality",
    "nothing in range",
    "whole head",
    "not a head",
    "unknown sequence",
    "unfamiliar head",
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
_CALIBRATE = (
    "If it is an ordinary scan of the model's kind, calibrate the model on your scans. That needs "
    "such scans of at least two people, better ten, and no outlines."
)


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
    model: Model, volume: Volume, slices: pd.DataFrame, looks: Sequence[Appearance], sequence: str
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
    is_familiar, probe = accepted >= max(1, in_range / 2), sequences_of(model)
    if probe and sequence in probe.refused and (is_familiar or _shows_a_skull(volume)):
        return NoAnswer(
            "unknown sequence",
            f"No answer: this looks like {sequence}, which the model does not read.",
            f"{model.name} has learnt to outline on {', '.join(probe.read)}.",
            f"Add the same study's {' or '.join(probe.read[:2])}.",
        )
    if is_familiar:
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
    reads_heads = "outline" in model.spec.gives and model.spec.about.modality == "MR"
    if reads_heads and _shows_a_skull(volume):
        read = f"It is nearest to {sequence}, which {model.name} reads. " if sequence else ""
        return NoAnswer(
            "unfamiliar head",
            "No answer: this head is unlike those that the model knows.",
            f"{read}The cause is not known: it may be the scanner, artefacts, the background, "
            "another sequence or the anatomy.",
            _CALIBRATE,
        )
    if reads_heads:
        return NoAnswer(
            "not a head",
            "No answer: this does not look like axial slices of a head.",
            f"No skull is seen around a brain, and {model.name} knows nothing else.",
            "If it is another organ, review your own model's prediction for it."
            if volume.geometry
            else "Add a scan of the head as DICOM or NIfTI. Those can be turned to axial slices, "
            "which exported pictures cannot.",
        )
    return NoAnswer(
        "unfamiliar",
        "No answer: this case is unlike the data this model was calibrated on.",
        "No answer could be trusted.",
        _CALIBRATE,
    )


def other_modality(model: Model, volume: Volume) -> NoAnswer | None:
    """A scan of another modality gets no answer, however familiar its pixels are."""
    known, found = _MODALITIES.get(model.spec.about.modality), volume.tags.get("Modality", "")
    given, how = _MODALITIES.get(found.upper()), "Its header says so"
    if not found and volume.is_in_hounsfield_units:
        given, how = "CT", "Its air is at about −1,000, as in Hounsfield units"
    if known is None or given in (None, known):
        return None
    return NoAnswer(
        "another modality",
        f"No answer: this is {given}, not {known}.",
        f"{how}, and {model.name} has learnt from {known} alone.",
        f"Add the patient's {known} series, or review your own model's prediction for this one.",
    )


def _shows_a_skull(volume: Volume) -> bool:
    """The face and the neck have none, so a few of the slices are enough."""
    shown = [index for index, place in enumerate(volume.places) if not place.blank]
    tried = shown[len(shown) // 10 :: len(shown) // 12 + 1]
    found = [has_skull(to_grey(shrink(volume.shown(x, volume.scale), 512))) for x in tried]
    return sum(found) > 0.2 * len(found)
