"""From a data set to a measured model, by training a network or a head on a frozen one."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from uncertainty_core.analysis.measure import measure_labelled, measure_subjects
from uncertainty_core.analysis.score import Scores, score_dataset
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Measure
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.progress import renamed
from uncertainty_core.training.agreement import measure_agreement
from uncertainty_core.training.assess import assess, with_measures
from uncertainty_core.training.backbone import choose_backbone, own_backbone
from uncertainty_core.training.build import build_model
from uncertainty_core.training.calibrate_local import calibrate_local, with_token_scale
from uncertainty_core.training.methods import as_published
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.run import TrainingRun
from uncertainty_core.training.split import cross_validation, divide, labelled
from uncertainty_core.training.survey import look_at, usable


def train(
    data: Dataset,
    recipe: Recipe,
    run: TrainingRun,
    *,
    network: nn.Module | None = None,
    weights: Path | None = None,
    novel: Sequence[Dataset] = (),
) -> Model:
    """Split, train, calibrate and measure. The caller's random state is left as it was.

    Args:
        network: The user's own classifier, instead of ``recipe.arch``. It is copied, not changed.
        weights: A file of weights for ``recipe.arch``.
        novel: Sets to measure ``ood_score`` against. They play no part in training.
    """
    recipe, progress = as_published(recipe), run.progress
    data = labelled(data).renamed(recipe.rename)
    data = labelled(usable(data, progress, recipe.atlas))
    parts = divide(data, recipe)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        look = look_at(parts.train, recipe.levels)
        if network is None:
            backbone = choose_backbone(recipe, look, len(parts.train), weights)
        else:
            backbone = own_backbone(network, recipe, look, head=True)
        model = build_model(copy.deepcopy(backbone), parts, run)
        model = calibrate_local(model, parts.calibration, parts.train, recipe.seed, progress)
        model = with_token_scale(model, parts.calibration)
        held_out, role = (parts.test, "test") if parts.test else (parts.calibration, "calibration")
        model = assess(model, held_out, role, novel, progress)
        if backbone.recipe.frozen:
            model = with_measures(model, measure_agreement(model, held_out, role, progress))

        items: list[Item] = []
        scores = []
        for number, fold in enumerate(cross_validation(data, recipe), start=1):
            report = renamed(progress, f"Fold {number} of {recipe.folds}: {{stage}}")
            own_run = replace(run, name=f"fold-{number}", progress=report)
            sibling = build_model(copy.deepcopy(backbone), fold, own_run)
            scores.append(score_dataset(sibling, fold.test, progress=report)[1])
            items += fold.test.items
    return with_measures(model, _pooled(model, data.of(items), scores)) if scores else model


def _pooled(model: Model, data: Dataset, folds: Sequence[Scores]) -> list[Measure]:
    scores, role = Scores.join(folds, len(model.classes)), "cross-validated"
    return [
        *measure_labelled(model.spec, data, scores, role),
        *measure_subjects(model.spec, data, scores, role),
    ]
