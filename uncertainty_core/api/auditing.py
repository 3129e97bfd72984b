"""Audit a classifier on a data set."""

import os
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uncertainty_core.analysis.score import score_dataset
from uncertainty_core.api.evaluating import progress_bar
from uncertainty_core.api.exporting import Exportable
from uncertainty_core.api.models import read_data
from uncertainty_core.auditing import report
from uncertainty_core.auditing.findings import DataAudit, audit_scan, require_classifier
from uncertainty_core.auditing.handover import checked_error
from uncertainty_core.bundles.model import Model, locked
from uncertainty_core.devices import reset_grad_mode
from uncertainty_core.errors import InputError, warn
from uncertainty_core.figures.content.blocks import ResultFigure
from uncertainty_core.files import real
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.datasets.read import DataSource
from uncertainty_core.maps.uam import Map
from uncertainty_core.preprocessing.fitting import reader_for
from uncertainty_core.progress import Progress
from uncertainty_core.tasks.classification.scan import scan_dataset
from uncertainty_core.tasks.protocol import ScoreOptions


class Audit(Exportable):
    """The answers to an audit's four questions. Print it to read them."""

    def __init__(self, found: DataAudit, error: float, progress: Progress) -> None:
        self._found, self._rule = found, found.handover(error)
        self._sources = ()
        self._classes = found.classes(progress, locked)

    @property
    def table(self) -> pd.DataFrame:
        """A row per readable image, in the data's order.

        It has the columns of ``score``, and ``image``, ``true_label``, ``correct``, ``label_doubt``
        (higher is likelier wrong), ``group`` (−1 if familiar) and ``accepted``.
        """
        return self._found.table.assign(accepted=self.accepts(self._found.table))

    @property
    def mean_maps(self) -> Mapping[str, Map]:
        """For each class, ``(H, W)``: where its evidence lies, over a sample of its images."""
        return {name: each.mean_map for name, each in self._classes.items()}

    @property
    def shortcuts(self) -> list[str]:
        """The classes whose evidence peaks on one fixed patch, such as a watermark."""
        return [name for name, each in self._classes.items() if each.has_shortcut]

    def accepts(self, scores: pd.DataFrame) -> NDArray[np.bool_]:
        """For each row of a table from ``score``: may this answer go without a person?"""
        if not (isinstance(scores, pd.DataFrame) and {"belief", "unfamiliar"} <= set(scores)):
            raise InputError("accepts takes a table of scores. Pass uc.score(model, images).")
        return self._rule.accepts(scores)

    def __repr__(self) -> str:
        lines = (f"{x.question}\n  {x.answer} {x.note}".rstrip() for x in self._sections)
        return "\n".join([self._found.scan.summary(), *lines])

    @cached_property
    def _sections(self) -> list[report.AuditSection]:
        found = self._found
        return [
            report.handover_section(found, self._rule),
            report.labels_section(found),
            report.groups_section(found),
            report.classes_section(found, self._classes),
        ]

    def _result_figure(self, original: bool = False) -> ResultFigure[object]:
        return report.audit_figure(self._found, self._rule, self._sections)


@reset_grad_mode()
def audit(
    model: Model,
    data: DataSource,
    error: float = 0.02,
    *,
    preprocessed: bool = False,
    groups: str | os.PathLike[str] | None = None,
) -> Audit:
    """Audit a classifier on a data set.

    When should a person take over? Which labels look wrong? What has the model never seen? What
    does each class rest on? Without labels, it answers the last two.

    Args:
        data, preprocessed, groups: As ``wrap`` takes them. The model must not have trained on it.
        error: The largest share of wrong answers to allow among those that go without a person.
    """
    model, error = require_classifier(model), checked_error(error)
    dataset = read_data(
        data, groups, reader_for(model.spec.preprocessing, True) if preprocessed else None
    )
    with progress_bar() as progress:
        found = audit_dataset(model, dataset, error, None, progress)
    if isinstance(data, str | os.PathLike):
        found._sources = (real(Path(data).expanduser()),)
    return found


def audit_dataset(
    model: Model, data: Dataset, error: float, is_own: bool | None, progress: Progress
) -> Audit:
    options = ScoreOptions(scorer=partial(score_dataset, run=locked))
    scan = scan_dataset(model, data, options, progress)(is_own)
    for note in scan.notes:
        warn(note)
    return Audit(audit_scan(model, scan, options.fit, progress, locked), error, progress)
