"""What a training method is."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from uncertainty_core.bundles.architecture import HeadKind
from uncertainty_core.evidence.readout import Activation
from uncertainty_core.training.recipe import Recipe

KL_ANNEALING = 0.3  # the share of training over which the KL term reaches its weight


@dataclass(frozen=True)
class TrainingMethod:
    """``loss(scores, targets, recipe, done)`` gives ``(N,)``; ``done`` is the share of training."""

    loss: Callable[[Tensor, Tensor, Recipe, float], Tensor]
    activation: Activation | None = None
    head: HeadKind = "linear"
    kl_weight: float | None = None  # its published one, where it does not learn under ours


def annealing(done: float) -> float:
    return min(1, done / KL_ANNEALING)


def per_ten_classes(targets: Tensor) -> float:
    """A KL term grows with the classes and a loss does not: a hundred would allow no evidence."""
    return min(1, 10 / targets.shape[1])


def kl_weight(targets: Tensor, recipe: Recipe, done: float) -> float:
    return annealing(done) * recipe.kl_weight * per_ten_classes(targets)
