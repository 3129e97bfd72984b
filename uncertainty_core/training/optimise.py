"""The training loop."""

import math
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial

import torch
from torch import Tensor, nn

from uncertainty_core.chunks import halving
from uncertainty_core.devices import repeatable
from uncertainty_core.errors import InputError, warn
from uncertainty_core.evidence.activation import ACTIVATIONS
from uncertainty_core.evidence.losses import misleading_evidence
from uncertainty_core.networks.own import load_state
from uncertainty_core.training.batches import Batch
from uncertainty_core.training.methods import METHODS
from uncertainty_core.training.methods.protocol import per_ten_classes
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.run import TrainingRun

HEAD_LEARNING_RATE = 2e-3
OOD_KL_WEIGHT = 0.1
WARM_UP = 0.1
SECONDS_BETWEEN_CHECKPOINTS = 2.0


Objective = Callable[[Tensor, Tensor, float], Tensor]
"""A batch's loss, from its scores, its targets and the share of training that is done."""


def classifying(recipe: Recipe) -> Objective:
    """The method's loss on real images, plus a push towards no evidence on pseudo-OOD ones."""

    def objective(scores: Tensor, targets: Tensor, done: float) -> Tensor:
        real = targets.sum(-1) > 0
        evidence = ACTIVATIONS[recipe.activation](scores[:, -targets.shape[1] :])
        divergence = misleading_evidence(evidence, targets) * per_ten_classes(targets)
        fit = METHODS[recipe.method].loss(scores, targets, recipe, done)
        return _mean(fit, real) + _mean(recipe.ood_weight * OOD_KL_WEIGHT * divergence, ~real)

    return objective


@repeatable()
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
            pace = _pace((epochs_done - first) / (last - first)) if epoch >= first else 1
            optimiser.param_groups[0]["lr"] = pace * (recipe.learning_rate or 0)
            optimiser.param_groups[1]["lr"] = pace * HEAD_LEARNING_RATE
            tried = min(most, len(inputs))
            loss, fitted = halving(partial(gradients, inputs, targets, epochs_done / last), tried)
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


def _pace(done: float) -> float:
    """The learning rate's share of its peak: a linear warm-up into half a cosine."""
    return min(done / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2


def _mean(values: Tensor, rows: Tensor) -> Tensor:
    return torch.where(rows, values, 0).sum() / rows.sum().clamp(min=1)
