"""R-EDL (Chen et al., 2024): a prior weight λ in place of 1, and no variance term.

The network counts its evidence in units of λ, so α = λ(e + 1). Belief, vacuity and probability
are then R-EDL's own by the usual formulas, and nothing downstream needs to know λ.
"""

import torch
from torch import Tensor
from torch.distributions import Dirichlet, kl_divergence

from uncertainty_core.evidence.opinion import probability
from uncertainty_core.evidence.readout import ACTIVATIONS
from uncertainty_core.training.methods.protocol import kl_weight
from uncertainty_core.training.recipe import Recipe

PRIOR = 0.1


def loss(scores: Tensor, targets: Tensor, recipe: Recipe, done: float) -> Tensor:
    """‖y − α / S‖² + KL(Dir(α̃) ‖ Dir(λ)), where α̃ is α without the true class's evidence."""
    evidence = ACTIVATIONS[recipe.activation](scores)
    wrong = PRIOR * (torch.where(targets > 0, 0, evidence) + 1)
    pair = (Dirichlet(each, validate_args=False) for each in (wrong, torch.full_like(wrong, PRIOR)))
    error = (targets - probability(evidence)).square().sum(-1)
    return error + kl_weight(targets, recipe, done) * kl_divergence(*pair)
