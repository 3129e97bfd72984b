"""The Posterior Network (Charpentier et al., 2020): expected cross-entropy, less some entropy."""

from torch import Tensor

from uncertainty_core.evidence.losses import digamma_loss
from uncertainty_core.evidence.opinion import differential_entropy
from uncertainty_core.evidence.readout import ACTIVATIONS
from uncertainty_core.training.recipe import Recipe

ENTROPY_WEIGHT = 1e-5


def loss(scores: Tensor, targets: Tensor, recipe: Recipe, done: float) -> Tensor:
    evidence = ACTIVATIONS["exp"](scores)
    return digamma_loss(evidence, targets) - ENTROPY_WEIGHT * differential_entropy(evidence)
