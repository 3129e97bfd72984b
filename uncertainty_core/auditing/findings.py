"""What an audit finds, from a scored data set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from uncertainty_core.analysis.measure import true_classes, units_of
from uncertainty_core.analysis.metrics import Array
from uncertainty_core.analysis.score import flagged
from uncertainty_core.auditing.clusters import look_alikes
from uncertainty_core.auditing.handover import Handover, fit_handover
from uncertainty_core.auditing.shortcuts import ClassEvidence, class_evidence
from uncertainty_core.bundles.model import Model, require_opinions
from uncertainty_core.errors import InputError
from uncertainty_core.preprocessing.fitting import Fit
from uncertainty_core.progress import Progress, Run, directly, silent
from uncertainty_core.tasks.classification.scan import ScoredDataset

SUSPECT = 0.9  # a label's doubt
ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class DataAudit:
    """All but what the classes rest on, which takes longer.

    Attributes:
        groups, remoteness: Each image's group or −1, and its distance from that group's centre.
    """

    model: Model
    scan: ScoredDataset
    fit: Fit
    groups: Array
    remoteness: Array

    @cached_property
    def truth(self) -> Array:
        """Each image's class, or −1 if it has none of the model's."""
        known = true_classes(self.model.spec, self.scan.data)
        return known if self.scan.in_distribution.is_own else np.full_like(known, -1)

    @cached_property
    def answers(self) -> Array:
        return self.scan.scores.evidence.argmax(1).numpy()

    @cached_property
    def table(self) -> pd.DataFrame:
        given, probability = [], self.model.spec.readout.probability
        for start in range(0, len(self.truth), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            shares = probability(self.scan.scores.evidence[rows]).numpy()
            given.append(np.take_along_axis(shares, self.truth[rows, None], 1)[:, 0])
        doubt = np.where(self.truth >= 0, 1 - np.concatenate(given), np.nan)
        return self.scan.table.assign(label_doubt=doubt, group=self.groups)

    @property
    def suspects(self) -> pd.DataFrame:
        """The familiar images whose label the model rejects, the most doubted first."""
        rejected = self.table[(self.truth >= 0) & (self.truth != self.answers) & (self.groups < 0)]
        return rejected.sort_values("label_doubt", ascending=False, kind="stable")

    def members(self, group: int) -> pd.DataFrame:
        """The most typical first."""
        rows = np.flatnonzero(self.groups == group)
        return self.table.iloc[rows[self.remoteness[rows].argsort(kind="stable")]]

    @cached_property
    def trials(self) -> tuple[Array, list[str]]:
        """The rows that may vouch for a rule, and what was left out to keep them independent.

        A label that is none of the model's counts, as any answer to that image is wrong.
        """
        data, notes = self.scan.data, []
        has_label = self.table["true_label"].notna().to_numpy() & self.scan.in_distribution.is_own
        is_seen = np.array([item.split == "train" for item in data.items])
        if (has_label & is_seen).any():
            if (has_label & ~is_seen).any():
                has_label = has_label & ~is_seen
                notes.append("The training split has no say in this.")
            else:
                notes.append(
                    "These are a training split: if it is the model's, nothing is promised."
                )
        rows = np.random.default_rng(0).permutation(np.flatnonzero(has_label))
        alone = rows[np.unique(units_of(data)[rows], return_index=True)[1]]
        if data.has_subjects and len(alone) < len(rows):
            notes.append("Each subject counts once, by one image drawn at random.")
        return alone, notes

    def handover(self, error: float) -> Handover:
        rows = self.trials[0]
        return fit_handover(self.table.iloc[rows], (self.truth != self.answers)[rows], error)

    def classes(self, progress: Progress = silent, run: Run = directly) -> dict[str, ClassEvidence]:
        """By the labels, or without any by the model's answers. Shortcuts come first."""
        classes = self.truth if (self.truth >= 0).any() else self.answers
        beliefs = self.table["belief"].to_numpy() * (classes == self.answers)
        given = self.scan.data, classes, self.answers, beliefs, self.fit, progress, run
        found = class_evidence(self.model, *given)
        return dict(sorted(found.items(), key=lambda each: not each[1].has_shortcut))


def require_classifier(model: object) -> Model:
    if "label" not in (found := require_opinions(model)).spec.gives:
        raise InputError(
            f"{found.name} is a {found.spec.task} model, and an audit needs one class for each "
            "image. Score the images with scan or uc.score."
        )
    return found


def audit_scan(
    model: Model, scan: ScoredDataset, fit: Fit, progress: Progress = silent, run: Run = directly
) -> DataAudit:
    rows = np.flatnonzero(flagged(scan.table))
    groups, remoteness = np.full(len(scan.table), -1), np.zeros(len(scan.table))
    unfamiliar = scan.data.of(scan.data.items[row] for row in rows)
    groups[rows], remoteness[rows] = look_alikes(model, unfamiliar, fit, progress, run)
    return DataAudit(model, scan, fit, groups, remoteness)
