"""A volume with a model's reading of it, and its place in the worklist."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from uncertainty_core.analysis.score import flagged, score_images
from uncertainty_core.bundles.model import Model
from uncertainty_core.inputs.anatomy import AnatomyMask, anatomy_mask
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.maps.uam import Map
from uncertainty_core.preprocessing.scans import is_in_range
from uncertainty_core.progress import Progress, Run, directly, silent
from uncertainty_core.review.appearance import NO_SCANS, Appearance, appearances
from uncertainty_core.review.lesion_reading import LesionReading
from uncertainty_core.review.no_answer import other_modality, why_no_answer
from uncertainty_core.review.places import unit_of
from uncertainty_core.review.reading import Reading
from uncertainty_core.tasks.segmentation.model import find_lesions

RULE = "Scans with no answer come first, then the most doubtful."
LESION_RULE = "Scans with no answer come first, then findings, the most doubtful first."


@dataclass(frozen=True, eq=False)
class Case:
    """A volume under the ``label`` that the user gave it.

    Attributes:
        include_input: Whether exports show it although its header declares text in the pixels.
    """

    volume: Volume
    reading: Reading
    label: str = ""
    include_input: bool = False

    @property
    def outlined(self) -> LesionReading | None:
        """The reading, if the model gives outlines."""
        return self.reading if isinstance(self.reading, LesionReading) else None

    @property
    def code(self) -> str:
        return code_of(self.volume.digest)

    @property
    def title(self) -> str:
        return f"{self.label} · {self.code}" if self.label else f"Case {self.code}"

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader assumed, and why sizes are not in millilitres."""
        if (reading := self.outlined) and reading.regions and reading.unit.note:
            return (*self.volume.notes, reading.unit.note)
        return self.volume.notes

    def why_not_pictured(self, index: int) -> str | None:
        """Why no export may show this slice: its pixels may name the patient."""
        if self.volume.burned_in and not self.include_input:
            return "the header declares text burned into the pixels"
        if self.reading.appearances[index] in NO_SCANS or not self.reading.is_scan:
            return "this does not look like a scan"
        return None

    def redacted(self, maps: Mapping[str, Map]) -> Mapping[str, Map]:
        """``(slices, H, W)`` maps for an export. A lesion model's are too coarse to show text."""
        if self.include_input or self.outlined:
            return maps
        anatomy = np.stack([anatomy_mask(each.pixels) for each in self.volume.slices])
        cut = AnatomyMask(anatomy, self.volume.burned_in)
        return {name: cut.stored_map(values) for name, values in maps.items()}

    def facts(self) -> dict[str, str]:
        """The header's technical tags, and the grid."""
        volume, (slices, rows, columns) = self.volume, self.volume.values.shape[:3]
        facts = dict(volume.tags) | {"Voxels": f"{columns} x {rows} x {slices}"}
        if volume.geometry:
            facts["Voxel size"] = " x ".join(f"{mm:.3g}" for mm in volume.spacing[::-1]) + " mm"
        return facts


def code_of(digest: str) -> str:
    return digest[:6].upper()


def read_case(
    model: Model, volume: Volume, progress: Progress = silent, run: Run = directly
) -> Reading:
    """Score every slice. A lesion model's maps come with that; a classifier's are made later."""
    maps = None
    if "outline" in model.spec.gives:
        scores, maps = find_lesions(model, volume, progress, run)
    else:
        scores = score_images(model, volume.slices, count=len(volume), progress=progress, run=run)
    table = scores.table(model.classes)
    # A model of other pictures than MRI may know what looks like a photo; but text is never a scan.
    is_known = table["p_value"].notna() & ~flagged(table)
    looks = tuple[Appearance, ...](
        "scan" if look == "photo" and known else look
        for look, known in zip(appearances(volume), is_known, strict=True)
    )
    if maps:
        table["lesion"] = maps.by_slice.astype(float)
    table["in_range"] = [
        is_in_range(at, model.spec.preprocessing.atlas) and look not in NO_SCANS
        for at, look in zip(volume.places, looks, strict=True)
    ]
    is_own_modality = other_modality(model, volume) is None
    table["accepted"] = table["in_range"] & ~flagged(table) & is_own_modality
    shares = model.spec.readout.probability(scores.evidence).numpy()
    why = why_no_answer(model, volume, table, looks)
    facts = model.name, model.digest, model.classes, table, shares, looks, why
    if maps:
        return LesionReading(*facts, maps, unit_of(volume), volume.is_axial)
    return Reading(*facts)


def priority_of(case: Case) -> tuple[bool, bool, bool, float]:
    """Lower comes earlier in the worklist. What is no scan comes last."""
    reading = case.reading
    is_clear = case.outlined is not None and not case.outlined.lesions
    return not reading.is_scan, not reading.has_no_answer, is_clear, -reading.doubt


def by_priority(cases: Iterable[Case]) -> list[Case]:
    return sorted(cases, key=priority_of)
