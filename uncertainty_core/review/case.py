"""A volume with a model's reading of it, and its place in the worklist."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from uncertainty_core.analysis.score import flagged, score_images
from uncertainty_core.bundles.model import Model
from uncertainty_core.inputs.anatomy import AnatomyMask, anatomy_mask
from uncertainty_core.inputs.volumes.background import isolate_head
from uncertainty_core.inputs.volumes.spacing import covers_brain
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.maps.uam import Map
from uncertainty_core.preprocessing.scans import is_in_range
from uncertainty_core.progress import Progress, Run, directly, silent
from uncertainty_core.review.appearance import NO_SCANS, Appearance, appearances
from uncertainty_core.review.lesion_reading import PART_OF_BRAIN, LesionReading
from uncertainty_core.review.no_answer import other_modality, why_no_answer
from uncertainty_core.review.own_outline import OwnOutline
from uncertainty_core.review.reading import Reading
from uncertainty_core.review.units import unit_of
from uncertainty_core.tasks.segmentation.inference import brain_slices, examine
from uncertainty_core.tasks.segmentation.model import sequences_of

RULE = "Scans with no answer come first, then the most doubtful."
LESION_RULE = "No answer comes first, then lesions, then possible ones; the most doubtful first."
ORDER = ("no answer", "lesion", "possible lesion", "", "none seen", "not a scan")


@dataclass(frozen=True, eq=False)
class Case:
    """A volume under the ``label`` that the user gave it.

    Attributes:
        include_input: Whether exports show it although its header declares text in the pixels.
        own_outline: The reviewer's.
        second_opinions, change: What its study's other series say, and the study before it.
    """

    volume: Volume
    reading: Reading
    label: str = ""
    include_input: bool = False
    own_outline: OwnOutline | None = None
    second_opinions: str = ""
    change: str = ""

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
        if not (reading := self.outlined):
            return self.volume.notes
        notes = (*self.volume.notes, *reading.notes, reading.unit.note if reading.lesions else "")
        return tuple(filter(None, notes))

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
        if self.outlined and self.outlined.sequence:
            facts["Sequence, by its look"] = self.outlined.sequence
        if volume.geometry:
            facts["Voxel size"] = " x ".join(f"{mm:.3g}" for mm in volume.spacing[::-1]) + " mm"
        return facts


def code_of(digest: str) -> str:
    return digest[:6].upper()


def read_case(
    model: Model, volume: Volume, progress: Progress = silent, run: Run = directly
) -> Reading:
    """Score every slice. A lesion model's maps come with that; a classifier's are made later."""
    is_head, stored, found = model.spec.about.reads == "heads", volume, None
    volume = isolate_head(stored) if is_head else stored
    if "outline" in model.spec.gives:
        found = examine(model, volume, progress, run)
        scores = found.scores
    else:
        scores = score_images(model, volume.slices, count=len(volume), progress=progress, run=run)
    table = scores.table(model.spec)
    # A model of other pictures than MRI may know what looks like a photo; but text is never a scan.
    is_known = table["p_value"].notna() & ~flagged(table)
    looks = tuple[Appearance, ...](
        "scan" if look == "photo" and known else look
        for look, known in zip(appearances(stored), is_known, strict=True)
    )
    table["in_range"] = [
        is_in_range(at, model.spec.preprocessing.atlas) and look not in NO_SCANS
        for at, look in zip(volume.places, looks, strict=True)
    ]
    is_own_modality = other_modality(model, volume) is None
    table["accepted"] = table["in_range"] & ~flagged(table) & is_own_modality
    shares = model.spec.readout.probability(scores.evidence).numpy()
    why = why_no_answer(model, volume, table, looks, found.sequence if found else "")
    if why and volume is not stored:  # a CT's air can pass for padding
        why = other_modality(model, stored) or why
    facts = model.name, model.digest, model.classes, table, shares, looks, why
    if not found:
        return Reading(*facts)
    maps, outline, sequence = found.maps, found.outline, found.sequence
    if why:
        maps = replace(maps, belief=0 * maps.belief, dissonance=0 * maps.belief)
        outline = replace(outline, grades=0 * outline.grades)
        sequence = sequence if why.cause in ("unknown sequence", "unfamiliar head") else ""
    table["lesion"], probe = maps.by_slice.astype(float), sequences_of(model)
    is_partial = is_head and bool(sequence or not why) and not covers_brain(volume)
    return LesionReading(
        *facts,
        maps,
        (outline,),
        unit_of(volume, is_head),
        of_interest=brain_slices(volume),
        is_head=is_head,
        has_sides=volume.is_axial,
        is_partial=is_partial,
        sequence=sequence,
        is_best_sequence=bool(probe and sequence == probe.names[0]),
        notes=(*(x for x in volume.notes if x not in stored.notes), PART_OF_BRAIN * is_partial),
    )


def priority_of(case: Case) -> float:
    """Lower comes earlier in the worklist: the kind of finding, and within that the doubt."""
    reading = case.reading
    kind = (reading.finding or "") if reading.is_scan else "not a scan"
    return ORDER.index(kind) + round(1 - float(np.nan_to_num(reading.doubt)), 6) / 2
