"""Evidential losses (Sensoy et al., 2018). Evidence and targets are ``(N, K)``; losses ``(N,)``."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from uncertainty_core.evidence.opinion import differential_entropy, probability, strength

Loss = Literal["log", "digamma", "squared"]


def squared_loss(evidence: Tensor, target: Tensor) -> Tensor:
    """Expected squared error under the Dirichlet (CLEAR eq. 2)."""
    mean = probability(evidence)
    return ((target - mean) ** 2 + mean * (1 - mean) / (strength(evidence) + 1)).sum(-1)


def log_loss(evidence: Tensor, target: Tensor) -> Tensor:
    """Σ yₖ(ln S − ln αₖ)."""
    return (target * (strength(evidence).log() - evidence.log1p())).sum(-1)


def digamma_loss(evidence: Tensor, target: Tensor) -> Tensor:
    """Expected cross-entropy under the Dirichlet: Σ yₖ(ψ(S) − ψ(αₖ))."""
    return (target * (strength(evidence).digamma() - (evidence + 1).digamma())).sum(-1)


LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "log": log_loss,
    "digamma": digamma_loss,
    "squared": squared_loss,
}


def misleading_evidence(evidence: Tensor, target: Tensor) -> Tensor:
    """KL(Dir(α) ‖ Dir(1)) over the evidence for classes that the target rules out.

    A blend's target spares both of its labels, and an all-zero target spares none.
    """
    wrong = torch.where(target > 0, 0, evidence)
    return -differential_entropy(wrong) - math.lgamma(evidence.shape[-1])
