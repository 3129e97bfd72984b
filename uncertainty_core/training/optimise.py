"""The training loop, for all of a network's weights or for a head on frozen features."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from uncertainty_core.bundles.architecture import Architecture
from uncertainty_core.chunks import batch_size, retry_on_out_of_memory
from uncertainty_core.devices import deterministic_kernels, device_of, fast_layout
from uncertainty_core.errors import InputError, warn
from uncertainty_core.networks.own import load_state
from uncertainty_core.training.backbone import Backbone
from uncertainty_core.training.batches import Batch, batch_count
from uncertainty_core.training.checkpoints import TrainingRun
from uncertainty_core.training.recipe import Recipe

HEAD_LEARNING_RATE = 2e-3
WARM_UP = 0.1
FEATURES_WANTED = 1500  # a small set is augmented up to about this many feature vectors
MAX_PASSES = 4
SECONDS_BETWEEN_CHECKPOINTS = 2.0

Objective = Callable[[Tensor, Tensor, float], Tensor]
"""A batch's loss, from its scores, its targets and the share of training that is done."""


@deterministic_kernels()
def optimise(
    backbone: nn.Module,
    head: nn.Module,
    batches: Callable[[], Iterable[Batch]],
    steps_per_epoch: int,
    objective: Objective,
    recipe: Recipe,
    run: TrainingRun,
) -> None:
    """Train the head alone for ``head_epochs``, then head and backbone together for ``epochs``.

    Each epoch is seeded by its number, so a resumed run ends with the same weights.
    """
    network = nn.Sequential(backbone, head)
    first, last = recipe.head_epochs or 0, (recipe.head_epochs or 0) + (recipe.epochs or 0)
    groups = [{"params": list(part.parameters())} for part in (backbone, head)]
    optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    start, saved_at = 0, -math.inf
    if state := run.load():
        load_state(network, state["network"])
        optimiser.load_state_dict(state["optimiser"])
        start = state["epoch"]
    stage = f"Training, resumed after epoch {start}" if start else "Training"

    def gradients(inputs: Tensor, targets: Tensor, done: float, at_once: int) -> Tensor:
        optimiser.zero_grad()
        total, parts = inputs.new_zeros(()), math.ceil(len(inputs) / at_once)
        for part in range(parts):  # each has its share of the real images and of the made-up ones
            scores = network(inputs[part::parts])
            loss = objective(scores, targets[part::parts].to(scores), done) / parts
            loss.backward()
            total += loss.detach()
        return total

    most = sys.maxsize  # images that fit into memory together
    for epoch in range(start, last):
        torch.manual_seed(recipe.seed * 10_000 + epoch)
        backbone.train(epoch >= first).requires_grad_(epoch >= first)
        head.train()
        for step, (inputs, targets) in enumerate(batches(), start=1):
            epochs_done = epoch + step / steps_per_epoch
            factor = _warm_cosine((epochs_done - first) / (last - first)) if epoch >= first else 1
            optimiser.param_groups[0]["lr"] = factor * (recipe.learning_rate or 0)
            optimiser.param_groups[1]["lr"] = factor * HEAD_LEARNING_RATE
            tried = min(most, len(inputs))
            loss, fitted = retry_on_out_of_memory(
                partial(gradients, inputs, targets, epochs_done / last), tried
            )
            if fitted < tried:
                most = fitted
                warn(
                    f"A batch does not fit into memory, so it is taken {most} images at a time. "
                    "That changes BatchNorm's statistics, and so the weights."
                )
            if not (loss + nn.utils.clip_grad_norm_(network.parameters(), 5)).isfinite():
                raise InputError(
                    f"The loss became NaN or infinite in epoch {epoch + 1}. "
                    "Lower the learning rate, or use the softplus activation."
                )
            optimiser.step()
            run.progress(stage, epochs_done / last)
        if time.monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS or epoch + 1 == last:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            run.save(state | {"epoch": epoch + 1})
            saved_at = time.monotonic()
    optimiser.zero_grad()
    network.eval().requires_grad_(True)


def _warm_cosine(done: float) -> float:
    """The learning rate's share of its peak: a linear warm-up into half a cosine."""
    return min(done / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2


@dataclass(frozen=True)
class TrainingProblem:
    """What to learn: an epoch's batches. Pseudo-OOD images among them have all-zero targets."""

    batches: Callable[[], Iterator[Batch]]
    images: int
    objective: Objective
    has_pseudo_ood: bool = False


def with_schedule(backbone: Backbone, images: int) -> Recipe:
    """The backbone's recipe, with its epochs and learning rate chosen where it leaves them open."""
    recipe, pretrained, layers = backbone.recipe, backbone.pretrained, backbone.classifier.modules()
    if recipe.frozen:
        steps = batch_count(images * _passes(images), recipe)
        return recipe.unless_given(epochs=max(10, math.ceil(1500 / steps)), head_epochs=0)
    steps = batch_count(images, recipe)
    # Pretrained transformers lose their features at the rate that suits BatchNorm networks.
    delicate = pretrained and not any(isinstance(m, nn.BatchNorm2d) for m in layers)
    return recipe.unless_given(
        epochs=max(10, math.ceil((150 if pretrained else 600) / steps)),
        head_epochs=math.ceil(30 / steps) if pretrained else 0,
        learning_rate=5e-5 if delicate else 1e-3 if pretrained else 2e-3,
    )


def fit_network(
    network: nn.Module,
    architecture: Architecture,
    problem: TrainingProblem,
    recipe: Recipe,
    run: TrainingRun,
) -> None:
    """Train a backbone and its head, and round what was trained as the bundle will store it."""
    backbone, head = network.children()
    if recipe.frozen:
        _fit_head(backbone, head, problem, recipe, run)
    else:
        # A third faster on a CPU, but other people's networks may rely on the usual layout.
        if architecture.source == "doubtmap":
            backbone.to(memory_format=fast_layout(device_of(backbone)))
        steps = batch_count(problem.images, recipe)
        optimise(backbone, head, problem.batches, steps, problem.objective, recipe, run)
        backbone.to(memory_format=torch.contiguous_format)
    round_weights(head if recipe.frozen else network)


def feature_batches(rows: Tensor, targets: Tensor, steps: int, recipe: Recipe) -> Iterator[Batch]:
    """One epoch of ``(N, width)`` features, shuffled and with dropout."""
    for picks in torch.randperm(len(rows)).tensor_split(steps):
        yield nn.functional.dropout(rows[picks], recipe.feature_dropout), targets[picks]


@torch.no_grad()
def round_weights(network: nn.Module) -> None:
    for weight in network.parameters():
        if weight.ndim > 1:
            weight.copy_(weight.half())


def _passes(images: int) -> int:
    return min(MAX_PASSES, math.ceil(FEATURES_WANTED / images))


def _fit_head(
    backbone: nn.Module, head: nn.Module, problem: TrainingProblem, recipe: Recipe, run: TrainingRun
) -> None:
    """Train on standardised features, whatever the backbone's scale, then fold that in."""
    passes = _passes(problem.images)
    steps = passes * batch_count(problem.images, recipe)
    torch.manual_seed(recipe.seed)
    extracted: list[Batch] = []
    for inputs, targets in (batch for _ in range(passes) for batch in problem.batches()):
        with torch.no_grad():
            parts = map(backbone, inputs.split(batch_size(inputs.shape[2:], inputs.device)))
            extracted.append((torch.cat(list(parts)), targets))
        run.progress("Extracting features", len(extracted) / steps)
    features, targets = map(torch.cat, zip(*extracted, strict=True))
    extracted.clear()  # or the features would be in memory twice
    if not features.isfinite().all():
        raise InputError("The backbone gives NaN or infinite features. Check its weights.")
    real = features[targets.sum(-1) > 0] if problem.has_pseudo_ood else features
    mean, spread = standardisation(real)
    batches = partial(feature_batches, (features - mean) / spread, targets, steps, recipe)
    optimise(nn.Identity(), head, batches, steps, problem.objective, recipe, run)
    fold_standardisation(head, mean, spread)


def standardisation(features: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and spread, with a floor so that a flat channel is not blown up."""
    deviations = features.std(0)
    return features.mean(0), deviations + 0.1 * deviations.mean() + 1e-6


@torch.no_grad()
def fold_standardisation(head: nn.Module, mean: Tensor, spread: Tensor) -> None:
    """Make a head that was trained on standardised features take them as they come."""
    first = next(module for module in head.modules() if isinstance(module, nn.Linear))
    first.weight.div_(spread.to(first.weight))
    first.bias.sub_(first.weight @ mean.to(first.weight))
