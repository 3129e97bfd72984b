"""The threshold scores of CLEAR appendix E.3, from evidence of shape ``(..., K)``.

The entropies and the mutual information rise with uncertainty; the total evidence falls.
"""

import torch
from torch import Tensor

from uncertainty_core.evidence.opinion import probability, strength


def differential_entropy(evidence: Tensor) -> Tensor:
    """Entropy of the Dirichlet: Σ ln Γ(αₖ) − ln Γ(S) − Σ (αₖ − 1)(ψ(αₖ) − ψ(S))."""
    alpha, total = evidence + 1, strength(evidence)
    log_beta = alpha.lgamma().sum(-1) - total.lgamma().squeeze(-1)
    return log_beta - (evidence * (alpha.digamma() - total.digamma())).sum(-1)


def entropy(shares: Tensor) -> Tensor:
    """H(p) = −Σ pₖ ln pₖ, from probabilities."""
    return torch.special.entr(shares).sum(-1)


def mutual_information(evidence: Tensor) -> Tensor:
    """H(p) + Σ pₖ(ψ(αₖ + 1) − ψ(S + 1)). The paper prints the first term with the wrong sign."""
    gap = (evidence + 2).digamma() - (strength(evidence) + 1).digamma()
    return entropy(probability(evidence)) + (probability(evidence) * gap).sum(-1)


def total_evidence(evidence: Tensor) -> Tensor:
    """Σ eₖ."""
    return evidence.sum(-1)
