"""Regression as a task."""

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from uncertainty_core.analysis.score import share_unfamiliar
from uncertainty_core.bundles.model import locked
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.plan import Plan
from uncertainty_core.files import file_digest
from uncertainty_core.inputs.datasets.memory import iter_images
from uncertainty_core.inputs.read import read_image
from uncertainty_core.preprocessing.fitting import stack
from uncertainty_core.progress import Progress
from uncertainty_core.tasks.protocol import (
    DataRequest,
    Evaluation,
    ScoreOptions,
    Task,
    TrainingRequest,
)
from uncertainty_core.tasks.regression.cases import cases_for, frame_cases, training_cases
from uncertainty_core.tasks.regression.estimate import estimate, estimates_table, score_cases
from uncertainty_core.tasks.regression.evaluate import evaluate_regressor
from uncertainty_core.tasks.regression.regressor import Regressor, RegressorSpec, load_regressor
from uncertainty_core.tasks.regression.train import train_regressor
from uncertainty_core.training.checkpoints import Memo, TrainingRun


class Regression(Task[Regressor]):
    name, description = "regression", RegressorSpec
    load = staticmethod(load_regressor)

    def suits(self, request: TrainingRequest) -> bool:
        return bool(request.target)

    def train(self, request: TrainingRequest, run: TrainingRun, memo: Memo) -> Regressor:
        data, target = request.data, request.target
        assert target
        if data.groups or request.weights:
            raise InputError("--groups and --weights are for classifiers. Leave that out.")
        cases = training_cases(data.path, target, request.ignore)
        return train_regressor(cases, target, request.recipe, run, data.foreign)

    def score(self, model: Regressor, inputs: Any, options: ScoreOptions) -> pd.DataFrame:
        if pictures := model.spec.pictures:
            fitted = map(pictures.preprocessing.fit, map(read_image, iter_images(inputs)))
            tables = []
            while batch := list(islice(fitted, model.batch_size)):
                tables.append(estimates_table(model, locked(estimate, model, stack(batch))))
            if not tables:
                raise InputError("There are no images to score. Pass at least one.")
            return pd.concat(tables, ignore_index=True)
        if isinstance(inputs, pd.DataFrame):
            table = score_cases(model, frame_cases(model.spec, inputs), run=locked)
            return table.loc[:, "prediction":].set_axis(inputs.index)
        if not isinstance(inputs, str | os.PathLike):
            raise InputError(f"{model.name} takes a table. Pass a DataFrame, or a CSV file's path.")
        table = score_cases(model, cases_for(model.spec, Path(inputs)), run=locked)
        return table.loc[:, "prediction":]

    def scan(
        self, model: Regressor, data: DataRequest, options: ScoreOptions, progress: Progress
    ) -> tuple[pd.DataFrame, list[str]]:
        cases = cases_for(model.spec, data.source)
        cases = cases.part(data.split) if data.split else cases
        data.check_has_split(cases.name, len(cases))
        table = score_cases(model, cases, progress)
        return table, [f"{len(table):,} scored, {share_unfamiliar(table)}."]

    def evaluation(
        self,
        model: Regressor,
        data: DataRequest,
        plan: Plan,
        progress: Progress,
        others: Sequence[Any],
    ) -> Evaluation:
        if others:
            raise InputError("A regressor takes no rivals. Leave those out.")
        return Evaluation(
            [file_digest(Path(each).expanduser()) for each in (data.source, *data.foreign)],
            lambda _: evaluate_regressor(model, data.source, data.foreign, plan, progress),
        )
