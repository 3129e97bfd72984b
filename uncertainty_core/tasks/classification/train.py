"""From a data set to a measured model, by training a network or a head on a frozen one."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import nn

from uncertainty_core.analysis.measure import count_of, with_measures
from uncertainty_core.analysis.score import Scores, score_dataset
from uncertainty_core.bundles.architecture import build_network
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Provenance, Spec
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.networks.heads import Posterior
from uncertainty_core.progress import renamed
from uncertainty_core.tasks.classification.measures import (
    assess,
    measure_agreement,
    measure_labelled,
    measure_subjects,
)
from uncertainty_core.training.backbone import Backbone, choose_backbone, own_backbone
from uncertainty_core.training.batches import Batch, epoch_batches
from uncertainty_core.training.calibrate import calibrate, calibrate_local, with_token_scale
from uncertainty_core.training.checkpoints import TrainingRun
from uncertainty_core.training.input_format import image_statistics
from uncertainty_core.training.methods import as_published, classification_loss
from uncertainty_core.training.optimise import TrainingProblem, fit_network, with_schedule
from uncertainty_core.training.pictures import Pictures, background_centres, decode_pictures
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.split import Splits, cross_validation, divide, labelled, usable


def build_model(backbone: Backbone, parts: Splits[Dataset], run: TrainingRun) -> Model:
    """Train on ``parts.train`` and calibrate on ``parts.calibration``. Uses up the backbone."""
    classes, preprocessing = parts.train.classes, backbone.preprocessing
    recipe = with_schedule(backbone, len(parts.train))
    torch.manual_seed(recipe.seed)
    network = build_network(backbone.classifier, backbone.architecture, preprocessing, len(classes))
    pictures = decode_pictures(parts.train, classes, preprocessing, run.progress)
    unlisted = {"about", "rename", "evidence_weight"}  # the last is regression's alone
    options = recipe.model_dump(mode="json", exclude=unlisted, exclude_none=True)
    split = parts.describe(count_of, parts.train.has_subjects)
    spec = Spec(
        classes=classes,
        aliases=recipe.rename,
        architecture=backbone.architecture,
        preprocessing=preprocessing,
        activation=recipe.activation,
        about=recipe.about_data(parts.train.name),
        provenance=Provenance(split=split, recipe=options),
    )
    background = background_centres(pictures, recipe.seed)
    untrained = Model(parts.train.name, spec, network.to(run.device), {}, background)

    training = recipe.model_dump_json(exclude={"about", "presets", "layers", "folds"})
    run = run.on([training, pictures.digest, untrained.weights_digest])
    _fit(untrained, pictures, recipe, run)
    return calibrate(replace(untrained), parts.calibration, parts.train, recipe, run.progress)


def _fit(model: Model, pictures: Pictures, recipe: Recipe, run: TrainingRun) -> None:
    classes = len(model.classes)
    for layer in model.module.modules():
        if isinstance(layer, Posterior):
            counts = pictures.labels.bincount(minlength=classes).float()
            layer.log_counts[:] = (counts.mean() if recipe.balance else counts).log()

    def batches() -> Iterator[Batch]:
        for images, targets in epoch_batches(pictures, classes, recipe):
            yield model.network_input(images), targets

    objective = partial(classification_loss, recipe=recipe)
    problem = TrainingProblem(batches, len(pictures), objective, has_pseudo_ood=True)
    fit_network(model.module, model.spec.architecture, problem, recipe, run)


def train(
    data: Dataset,
    recipe: Recipe,
    run: TrainingRun,
    *,
    network: nn.Module | None = None,
    weights: Path | None = None,
    ood_sets: Sequence[Dataset] = (),
) -> Model:
    """Split, train, calibrate and measure. The caller's random state is left as it was.

    Args:
        network: The user's own classifier, instead of ``recipe.arch``. It is copied, not changed.
        weights: A file of weights for ``recipe.arch``.
        ood_sets: Sets to measure ``ood_score`` against. They play no part in training.
    """
    recipe, progress = as_published(recipe), run.progress
    data = labelled(data).renamed(recipe.rename)
    data = labelled(usable(data, progress, recipe.atlas))
    parts = divide(data, recipe)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        stats = image_statistics(parts.train, recipe.levels)
        if network is None:
            backbone = choose_backbone(recipe, stats, len(parts.train), weights)
        else:
            backbone = own_backbone(network, recipe, stats, head=True)
        model = build_model(copy.deepcopy(backbone), parts, run)
        model = calibrate_local(model, parts.calibration, parts.train, recipe.seed, progress)
        model = with_token_scale(model, parts.calibration)
        held_out, role = parts.for_measuring
        model = assess(model, held_out, role, ood_sets, progress)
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
    if not scores:
        return model
    pooled = Scores.join(scores, len(model.classes))
    measures = measure_labelled(model.spec, data.of(items), pooled, "cross-validated")
    measures += measure_subjects(model.spec, data.of(items), pooled, "cross-validated")
    return with_measures(model, measures)
