"""Score a whole data set, and pick out the images worth a look."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd

from uncertainty_core.analysis.measure import true_classes
from uncertainty_core.analysis.metrics import auroc
from uncertainty_core.analysis.score import Scores, flagged, share_unfamiliar
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Preset
from uncertainty_core.errors import InputError, counted, some
from uncertainty_core.figures.content.blocks import Chart, Charts, Marker, ResultFigure, Series
from uncertainty_core.figures.content.explanations import titled
from uncertainty_core.figures.content.panels import ACCENT, DISSONANCE, NEUTRAL, UNFAMILIAR, VACUITY
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.progress import Progress, silent
from uncertainty_core.tasks.classification.in_distribution import (
    InDistribution,
    judge_in_distribution,
)
from uncertainty_core.tasks.protocol import USUAL, ScoreOptions


@dataclass(frozen=True, eq=False)
class ScoredDataset:
    """Row i of ``table`` is item i of ``data``; unreadable images are in neither, but in ``notes``.

    The table has the image's name, its true label, the columns of ``uc.score``, and ``correct``,
    which is missing for foreign data, and where the true label is none of the model's classes.

    Attributes:
        against_calibration: For foreign data, the AUROC with which ``ood_score`` tells it from
            the calibration images.
    """

    data: Dataset
    table: pd.DataFrame
    scores: Scores
    notes: tuple[str, ...]
    in_distribution: InDistribution
    against_calibration: float | None

    @property
    def is_judged(self) -> bool:
        """Whether the model can judge familiarity."""
        return bool(self.table["p_value"].notna().all())

    def top(self, column: str, count: int) -> pd.DataFrame:
        return self.table.nlargest(count, column)

    def confident_mistakes(self, count: int) -> pd.DataFrame:
        return self.table[~self.table["correct"].fillna(True)].nlargest(count, "belief")

    def confident_on_foreign(self, count: int) -> pd.DataFrame:
        """Foreign images that are not flagged, the most believed first."""
        is_foreign = self.in_distribution.has_labels and not self.in_distribution.is_own
        return self.table[~flagged(self.table) & is_foreign].nlargest(count, "belief")

    def summary(self) -> str:
        parts = [f"{counted(len(self.table), 'image')} scored"]
        if self.table["correct"].notna().any():
            parts.append(f"{self.table['correct'].mean():.1%} correct")
        parts.append(share_unfamiliar(self.table))
        if self.is_judged and self.against_calibration is not None:
            parts.append(f"AUROC {self.against_calibration:.2f} against the calibration images")
        return ", ".join(parts) + "."


def scan_dataset(
    model: Model, data: Dataset, options: ScoreOptions = USUAL, progress: Progress = silent
) -> Callable[[bool | None], ScoredDataset]:
    """Score every readable image. The result takes the user's word on whose the data is, if any."""
    skipped: list[str] = []
    data, scores = options.scorer(
        model, data, fit=options.fit, preset=options.preset, skip=skipped.append, progress=progress
    )
    return cache(partial(_scored_dataset, model, data, scores, skipped, options.preset))


def _scored_dataset(
    model: Model,
    data: Dataset,
    scores: Scores,
    skipped: Sequence[str],
    preset: Preset | None,
    is_own: bool | None,
) -> ScoredDataset:
    """``is_own`` overrules the decision on whether the labels mean the model's classes."""
    if not data.items:
        raise InputError(f"No image in {data.name} can be read. {' '.join(skipped[:1])}")
    in_distribution = judge_in_distribution(model, data, scores).overruled(is_own)
    notes = list(skipped)
    # Scanning foreign images is half the point, so labels that do not match are no error here.
    foreign = [label for label in data.classes if model.spec.class_index(label) is None]
    if foreign and (in_distribution.is_own or not in_distribution.has_labels):
        notes.append(
            f"The labels {some(foreign, 4)} do not match the classes of {model.name}, "
            "so those images count as neither right nor wrong."
        )
    truth = true_classes(model.spec, data) if in_distribution.is_own else np.full(len(data), -1)
    table = scores.table(model.spec)
    table.insert(0, "image", [item.name for item in data.items])
    names = [model.classes[k] if k >= 0 else data.items[n].label for n, k in enumerate(truth)]
    table.insert(1, "true_label", names)
    correct = pd.Series(scores.evidence.argmax(-1).numpy() == truth, dtype="boolean")
    separation = None
    if model.calibrations and not in_distribution.is_own:
        both = np.concatenate([model.calibration(preset).held_out.numpy(), table["ood_score"]])
        separation = auroc(both, np.arange(len(both)) >= len(both) - len(table))
    table = table.assign(correct=correct.mask(truth < 0))
    return ScoredDataset(data, table, scores, tuple(notes), in_distribution, separation)


def scan_figure(model: Model, scan: ScoredDataset) -> ResultFigure[ScoredDataset]:
    series = [
        Series(name, rows["vacuity"], rows["dissonance"], colour, None, marker, opacity=0.75)
        for name, rows, marker, colour in points_by_kind(scan.table)
    ]
    chart = Chart(scan.data.name, VACUITY.name, DISSONANCE.name, series, (-0.03, 1.03), keyed=True)
    notice = model.spec.about.notice
    reason = scan.in_distribution.reason if scan.in_distribution.has_labels else ""
    about = f"Vacuity and dissonance under the model {model.name}."
    caption = " ".join(filter(None, [about, scan.summary(), reason, notice]))
    title = titled(scan.summary(), model.name, notice, reason)
    return ResultFigure("scan", scan, [*title, Charts([chart])], caption, {"scores": scan.table})


def points_by_kind(table: pd.DataFrame) -> list[tuple[str, pd.DataFrame, Marker, str]]:
    """Each kind's name, rows, marker and colour. The rarest is last, so that it is drawn on top."""
    wrong, unfamiliar = ~table["correct"].fillna(True).astype(bool), flagged(table)
    plain = "familiar" if table["p_value"].notna().all() else "familiarity not judged"
    kinds: list[tuple[str, pd.DataFrame, Marker, str]] = [
        (plain, table[~wrong & ~unfamiliar], "circle", NEUTRAL),
        ("unfamiliar", table[~wrong & unfamiliar], "diamond", UNFAMILIAR),
        ("mistake", table[wrong], "x", ACCENT),
    ]
    return sorted((kind for kind in kinds if len(kind[1])), key=lambda kind: -len(kind[1]))
