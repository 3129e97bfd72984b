"""I-EDL (Deng et al., 2023): the squared error, weighted by the Dirichlet's Fisher information."""

import torch
from torch import Tensor

from uncertainty_core.evidence.losses import misleading_evidence
from uncertainty_core.evidence.readout import ACTIVATIONS
from uncertainty_core.training.methods.protocol import annealing, kl_weight
from uncertainty_core.training.recipe import Recipe

DETERMINANT_WEIGHT = 0.001


def log_determinant(alpha: Tensor) -> Tensor:
    """Of I(α) = diag(ψ′(α)) − ψ′(S)·11ᵀ: Σ ln ψ′(αₖ) + ln(1 − Σ ψ′(S) / ψ′(αₖ)).

    CLEAR's appendix E.4 has the last sum under the fraction bar, which is another function.
    """
    own, total = torch.polygamma(1, alpha), torch.polygamma(1, alpha.sum(-1, keepdim=True))
    return own.log().sum(-1) + (1 - (total / own).sum(-1)).clamp(min=1e-6).log()


def loss(scores: Tensor, targets: Tensor, recipe: Recipe, done: float) -> Tensor:
    evidence = ACTIVATIONS[recipe.activation](scores)
    alpha = evidence + 1
    strength = alpha.sum(-1, keepdim=True)
    mean = alpha / strength
    squares = (targets - mean) ** 2 + mean * (1 - mean) / (strength + 1)
    return (
        (squares * torch.polygamma(1, alpha)).sum(-1)
        - annealing(done) * DETERMINANT_WEIGHT * log_determinant(alpha)
        + kl_weight(targets, recipe, done) * misleading_evidence(evidence, targets)
    )
