"""EDL (Sensoy et al., 2018): the recipe's loss, and a KL term on evidence for wrong classes."""

from torch import Tensor

from uncertainty_core.evidence.losses import LOSSES, misleading_evidence
from uncertainty_core.evidence.readout import ACTIVATIONS
from uncertainty_core.training.methods.protocol import kl_weight
from uncertainty_core.training.recipe import Recipe


def loss(scores: Tensor, targets: Tensor, recipe: Recipe, done: float) -> Tensor:
    evidence = ACTIVATIONS[recipe.activation](scores)
    divergence = misleading_evidence(evidence, targets)
    return LOSSES[recipe.loss](evidence, targets) + kl_weight(targets, recipe, done) * divergence
