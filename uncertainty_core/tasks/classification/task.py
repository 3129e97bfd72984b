"""Classification as a task."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from uncertainty_core.analysis.score import score_images
from uncertainty_core.bundles.architecture import Factory
from uncertainty_core.bundles.model import Model, load_bundle, locked
from uncertainty_core.bundles.spec import Spec
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.plan import Plan
from uncertainty_core.inputs.datasets.manifest import COLUMNS
from uncertainty_core.inputs.datasets.memory import iter_images
from uncertainty_core.inputs.datasets.read import is_table
from uncertainty_core.inputs.read import read_file
from uncertainty_core.inputs.tables.read import parse_table
from uncertainty_core.preprocessing.fitting import reader_for
from uncertainty_core.progress import Progress
from uncertainty_core.tasks.classification.evaluate import evaluate
from uncertainty_core.tasks.classification.scan import scan_dataset
from uncertainty_core.tasks.classification.train import train
from uncertainty_core.tasks.protocol import (
    DataRequest,
    Evaluation,
    ScoreOptions,
    Task,
    TrainingRequest,
)
from uncertainty_core.training.checkpoints import Memo, TrainingRun
from uncertainty_core.training.pretrained import load_weights


class Classification(Task[Model]):
    """Any other kind with an opinion of an image starts from this one."""

    name = "classification"
    description: type[Spec] = Spec
    model: type[Model] = Model

    def load(
        self, spec: Spec, folder: Path, device: torch.device, factory: Factory | None, name: str
    ) -> Model:
        return load_bundle(self.model, spec, folder, device, factory, name)

    def train(self, request: TrainingRequest, run: TrainingRun, memo: Memo) -> Model:
        recipe, weights = request.recipe, request.weights
        _check_is_manifest(request.data.path)
        if weights and not (recipe.arch or request.factory):
            raise InputError("--weights does not say what they are for. Add --arch.")
        torch.manual_seed(recipe.seed)
        network = request.factory() if request.factory else None
        if network is not None and weights:
            load_weights(network, weights)
        data, foreign = request.data.images(run.progress), request.data.foreign_images(run.progress)
        return train(data, recipe, run, network=network, weights=weights, ood_sets=foreign)

    def score(self, model: Model, inputs: Any, options: ScoreOptions) -> pd.DataFrame:
        read = reader_for(model.spec.preprocessing, options.preprocessed)
        images = map(read, iter_images(inputs))
        scores = score_images(model, images, fit=options.fit, preset=options.preset, run=locked)
        table = scores.table(model.spec)
        return table.join(scores.by_class(model.spec)) if options.by_class else table

    def scan(
        self, model: Model, data: DataRequest, options: ScoreOptions, progress: Progress
    ) -> tuple[pd.DataFrame, list[str]]:
        word = options.in_distribution
        result = scan_dataset(model, data.images(progress), options, progress)(word)
        lines, found = list(result.notes), result.in_distribution
        if word is None and found.has_labels and not found.is_reference:
            lines.append(f"{found.reason} To overrule that, add --own or --foreign.")
        return result.table, [*lines, result.summary()]

    def evaluation(
        self, model: Model, data: DataRequest, plan: Plan, progress: Progress, others: Sequence[Any]
    ) -> Evaluation:
        own, foreign = data.images(progress), data.foreign_images(progress)
        return Evaluation(
            [each.sampled_digest() for each in (own, *foreign)],
            lambda memo: evaluate(
                model, own, foreign, plan, others=others, memo=memo, progress=progress
            ),
        )


def _check_is_manifest(path: Path) -> None:
    """Without ``--target``, a table can only be a list of images."""
    if is_table(path) and path.is_file():
        try:
            parse_table(path.name, read_file(path), {"path": COLUMNS["path"]})
        except InputError as error:
            raise InputError(f"{error} For a table of numbers, give --target COLUMN.") from error
