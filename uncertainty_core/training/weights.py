"""Fit a network's weights: all of them on pictures, or the head's on frozen features."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from uncertainty_core.bundles.model import Model
from uncertainty_core.chunks import batch_size
from uncertainty_core.devices import device_of, fast_layout
from uncertainty_core.errors import InputError
from uncertainty_core.networks.architecture import Architecture
from uncertainty_core.networks.posterior import Posterior
from uncertainty_core.progress import Progress
from uncertainty_core.training.batches import Batch, batch_count, epoch_batches
from uncertainty_core.training.optimise import Objective, classifying, optimise
from uncertainty_core.training.pictures import Pictures
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.run import TrainingRun

FEATURES_WANTED = 1500  # a small set is augmented up to about this many feature vectors
MAX_PASSES = 4


@dataclass(frozen=True)
class TrainingTask:
    """What to learn: an epoch's batches, and which of their targets belong to real images."""

    batches: Callable[[], Iterator[Batch]]
    images: int
    objective: Objective
    is_real: Callable[[Tensor], Tensor]


def with_schedule(recipe: Recipe, images: int, backbone: nn.Module, pretrained: bool) -> Recipe:
    """The recipe with its epochs and learning rate chosen, where it leaves them open."""
    if recipe.frozen:
        steps = batch_count(images * _passes(images), recipe)
        return recipe.unless_given(epochs=max(10, math.ceil(1500 / steps)), head_epochs=0)
    steps = batch_count(images, recipe)
    # Pretrained transformers lose their features at the rate that suits BatchNorm networks.
    delicate = pretrained and not any(isinstance(m, nn.BatchNorm2d) for m in backbone.modules())
    return recipe.unless_given(
        epochs=max(10, math.ceil((150 if pretrained else 600) / steps)),
        head_epochs=math.ceil(30 / steps) if pretrained else 0,
        learning_rate=5e-5 if delicate else 1e-3 if pretrained else 2e-3,
    )


def fit_weights(model: Model, pictures: Pictures, recipe: Recipe, run: TrainingRun) -> None:
    """Train a classifier's network in place."""
    classes = len(model.classes)
    for layer in model.module.modules():
        if isinstance(layer, Posterior):
            counts = pictures.labels.bincount(minlength=classes).float()
            layer.log_counts[:] = (counts.mean() if recipe.balance else counts).log()

    def batches() -> Iterator[Batch]:
        for images, targets in epoch_batches(pictures, classes, recipe):
            yield model.network_input(images), targets

    task = TrainingTask(batches, len(pictures), classifying(recipe), lambda y: y.sum(-1) > 0)
    fit_network(model.module, model.spec.architecture, task, recipe, run)


def fit_network(
    network: nn.Module,
    architecture: Architecture,
    task: TrainingTask,
    recipe: Recipe,
    run: TrainingRun,
) -> None:
    """Train a backbone and its head, and round what was trained as the bundle will store it."""
    backbone, head = network.children()
    steps = batch_count(task.images, recipe)
    if recipe.frozen:
        passes = _passes(task.images)
        torch.manual_seed(recipe.seed)
        drawn = (batch for _ in range(passes) for batch in task.batches())
        features = _features(backbone, drawn, steps * passes, run.progress)
        _fit_head(head, features, steps * passes, task, recipe, run)
    else:
        # A third faster on a CPU, but other people's networks may rely on the usual layout.
        if architecture.source == "doubtmap":
            backbone.to(memory_format=fast_layout(device_of(backbone)))
        optimise(backbone, head, task.batches, steps, task.objective, recipe, run)
        backbone.to(memory_format=torch.contiguous_format)
    round_weights(head if recipe.frozen else network)


@torch.no_grad()
def round_weights(network: nn.Module) -> None:
    for weight in network.parameters():
        if weight.ndim > 1:
            weight.copy_(weight.half())


def _passes(images: int) -> int:
    return min(MAX_PASSES, math.ceil(FEATURES_WANTED / images))


@torch.no_grad()
def _features(
    backbone: nn.Module, batches: Iterator[Batch], steps: int, progress: Progress
) -> Batch:
    features, all_targets = [], []
    for step, (inputs, targets) in enumerate(batches, start=1):
        features += [
            backbone(part) for part in inputs.split(batch_size(inputs.shape[2:], inputs.device))
        ]
        all_targets.append(targets)
        progress("Extracting features", step / steps)
    if not all(part.isfinite().all() for part in features):
        raise InputError("The backbone gives NaN or infinite features. Check its weights.")
    return torch.cat(features), torch.cat(all_targets)


def _fit_head(
    head: nn.Module, seen: Batch, steps: int, task: TrainingTask, recipe: Recipe, run: TrainingRun
) -> None:
    """Train on standardised features, whatever the backbone's scale, then fold that in."""
    features, targets = seen
    real = features[task.is_real(targets)]
    mean, spread = real.mean(0), real.std(0) + 0.1 * real.std(0).mean() + 1e-6
    standard = (features - mean) / spread

    def batches() -> Iterator[Batch]:
        for rows in torch.randperm(len(features)).tensor_split(steps):
            yield nn.functional.dropout(standard[rows], recipe.feature_dropout), targets[rows]

    optimise(nn.Identity(), head, batches, steps, task.objective, recipe, run)
    first = next(module for module in head.modules() if isinstance(module, nn.Linear))
    with torch.no_grad():
        first.weight.div_(spread)
        first.bias.sub_(first.weight @ mean)
