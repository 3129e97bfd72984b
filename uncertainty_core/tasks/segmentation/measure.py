"""A lesion model's figures, by subject, from the same maps that a reviewer sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uncertainty_core.analysis import metrics
from uncertainty_core.analysis.measure import share, with_measures
from uncertainty_core.analysis.metrics import Array, auroc
from uncertainty_core.analysis.score import Scores
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Measure
from uncertainty_core.errors import counted, warn
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.datasets.outlined import OutlinedScan
from uncertainty_core.progress import Progress
from uncertainty_core.tasks.classification.measures import measure_ood_sets
from uncertainty_core.tasks.segmentation.inference import examine
from uncertainty_core.tasks.segmentation.outlines import LIKELY, Part, finding_of

CORRECTED_SHARES = (0.1, 0.2, 0.4)
MAX_SEQUENCES = 6
POOR_DICE = 0.3


@dataclass(frozen=True, eq=False)
class Comparison:
    """One scan against its outline.

    Attributes:
        seen, marked, doubt: For the pixels within either outline: the model's answer, the true
            one, and vacuity plus dissonance.
        lesion, has_lesion, is_shown: For each slice: the model's belief, the truth, and whether it
            shows anything.
    """

    scan: OutlinedScan
    scores: Scores
    lesions: Sequence[Part]
    seen: Array
    marked: Array
    doubt: Array
    lesion: Array
    has_lesion: Array
    is_shown: Array

    def dice(self, corrected: float = 0) -> float:
        """After a person has ``corrected`` that share of the pixels, the most doubtful first."""
        seen = self.seen.copy()
        rows = np.argsort(-self.doubt, kind="stable")[: round(corrected * len(seen))]
        seen[rows] = self.marked[rows]
        return float(2 * (seen & self.marked).sum() / (seen.sum() + self.marked.sum()))


def compare(model: Model, scan: OutlinedScan) -> Comparison:
    found = examine(model, scan.volume)
    maps, seen, marked = found.maps, found.outline.at(), scan.outline()
    either = seen | marked
    doubt = [np.empty(0)]
    for index in np.flatnonzero(either.any((1, 2))).tolist():
        laid = maps.laid(index)
        doubt.append((laid["vacuity"] + laid["dissonance"])[either[index]])
    pixels = seen[either], marked[either], np.concatenate(doubt)
    is_shown = np.array([not place.blank for place in scan.volume.places])
    slices = maps.by_slice, marked.sum((1, 2)) > 0, is_shown
    return Comparison(scan, found.scores, found.outline.lesions, *pixels, *slices)


def assess_lesions(
    model: Model,
    scans: Sequence[OutlinedScan],
    role: str,
    ood_sets: Sequence[Dataset],
    progress: Progress,
) -> Model:
    """``model`` with its figures on ``scans``, and against the ``ood_sets``, added to its card."""
    found: list[Comparison] = []
    for scan in scans:
        progress("Measuring", len(found) / len(scans))
        found.append(compare(model, scan))
    sequences = sorted({scan.sequence for scan in scans})
    measures = measure_cases(found, role)
    for sequence in sequences if len(sequences) <= MAX_SEQUENCES else [None]:
        own = [each for each in found if sequence in (each.scan.sequence, None)]
        measures += measure_outlines(own, f", {sequence}" if sequence else "", role)

    shown = np.concatenate([each.is_shown for each in found])
    familiar = Scores.join((each.scores for each in found), len(model.classes))
    if role != "calibration" and not familiar.ood.p_value.isnan().any():
        flagged, on = familiar.ood.unfamiliar.numpy()[shown], _on(found, role)
        measure = share("Slices flagged unfamiliar", flagged, _subjects(found)[shown], on)
        measures.append(measure.model_copy(update={"of_clear": True}))
    measures += measure_ood_sets(model, familiar, ood_sets, progress)
    dice = [each.dice() for each in found if each.marked.any()]
    if dice and np.mean(dice) < POOR_DICE:
        warn(
            f"The outlines are poor: their mean Dice is {np.mean(dice):.2f}. Train for longer, and "
            "check that each mask lies on its own picture."
        )
    return with_measures(model, measures)


def measure_cases(found: Sequence[Comparison], role: str) -> list[Measure]:
    """What a clinician is told of each scan, were it to get an answer."""
    ill, controls = ([x for x in found if x.marked.any() == truth] for truth in (True, False))
    sizes = {
        x: [sum(getattr(part, size) for part in x.lesions) for size in ("sure", "possible")]
        for x in ill
    }
    hits = {
        "Scans with a lesion, called one": {x: finding_of(x.lesions) == "lesion" for x in ill},
        "Scans with a lesion, called none seen": {x: not x.lesions for x in ill},
        "Scans with none, called a lesion": {
            x: finding_of(x.lesions) == "lesion" for x in controls
        },
        "Scans with none, called none seen": {x: not x.lesions for x in controls},
        "The range of sizes holds the outline's": {
            x: low <= x.marked.sum() <= high for x, (low, high) in sizes.items()
        },
    }
    return [
        share(
            name,
            np.array([*own.values()]),
            np.array([x.scan.subject for x in own]),
            _on([*own], role),
        )
        for name, own in hits.items()
        if own
    ]


def measure_outlines(found: Sequence[Comparison], suffix: str, role: str) -> list[Measure]:
    measures, on, subjects = [], _on(found, role), _subjects(found)

    def add(name: str, value: float, interval: tuple[float, float] | None = None) -> None:
        if np.isfinite(value):
            figure = {"value": value, "interval": interval, "on": on, "unit": "number"}
            measures.append(Measure.model_validate({"name": name + suffix} | figure))

    if ill := [each for each in found if each.marked.any()]:
        dice, units = np.array([x.dice() for x in ill]), np.array([x.scan.subject for x in ill])
        means = metrics.mean(dice, metrics.resampled(units, 0))
        add("Dice per scan", means[0], metrics.interval(means))
        for part in CORRECTED_SHARES:
            mean = float(np.mean([each.dice(part) for each in ill]))
            add(f"Dice with the most doubtful {part:.0%} put right", mean)
        wrong = np.concatenate([each.seen != each.marked for each in found])
        add("Doubt finds wrong pixels, AUROC", auroc(np.hstack([x.doubt for x in found]), wrong))
    lesion = np.concatenate([each.lesion for each in found])
    truth = np.concatenate([each.has_lesion for each in found])
    add("Slices with a lesion, AUROC", auroc(lesion, truth))
    if (clean := ~truth & np.concatenate([each.is_shown for each in found])).any():
        name = f"Clean slices called lesion{suffix}"
        measures.append(share(name, lesion[clean] > LIKELY, subjects[clean], on))
    return measures


def _subjects(found: Sequence[Comparison]) -> Array:
    """Of each slice."""
    return np.repeat([each.scan.subject for each in found], [len(each.lesion) for each in found])


def _on(found: Sequence[Comparison], role: str) -> str:
    return counted(len({each.scan.subject for each in found}), f"{role} subject")
