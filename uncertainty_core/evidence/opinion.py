"""Subjective-logic opinions. Every function takes evidence of shape ``(..., K)``."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from uncertainty_core.errors import InputError

CLASSES_AT_ONCE = 16
NEGLIGIBLE_BELIEF = 1 / 255


def strength(evidence: Tensor) -> Tensor:
    """S = Σ(eₖ + 1), with the class axis kept."""
    return evidence.sum(-1, keepdim=True) + evidence.shape[-1]


def belief(evidence: Tensor) -> Tensor:
    """bₖ = eₖ / S."""
    return evidence / strength(evidence)


def vacuity(evidence: Tensor) -> Tensor:
    """u = K / S: the mass that no class has earned."""
    return evidence.shape[-1] / strength(evidence).squeeze(-1)


def probability(evidence: Tensor) -> Tensor:
    """pₖ = (eₖ + 1) / S, the mean of the Dirichlet."""
    return (evidence + 1) / strength(evidence)


def own_probability(evidence: Tensor, scale: Tensor | float = 1) -> Tensor:
    """pₖ = bₖ + aₖ·u with the base rate a = p, which leaves a softmax's shares as they are.

    The belief that is lost when the evidence is multiplied by ``scale`` is spread evenly.
    """
    lost = (vacuity(evidence * scale) - vacuity(evidence))[..., None]
    return (1 - lost) * evidence / evidence.sum(-1, keepdim=True) + lost / evidence.shape[-1]


def dissonance(evidence: Tensor, most: int | None = None) -> Tensor:
    """Jøsang's d = Σₖ bₖ · Σⱼ bⱼ·Bal(bⱼ, bₖ) / Σⱼ bⱼ over j ≠ k, with empty terms at 0.

    Args:
        most: Pair only so many of the largest beliefs. With ε the belief left out, the result is
            too low by at most 2ε·most / (most − 1). Those classes would add at most ε. A kept class
            loses at most bₖ·ε / (Σb − bₖ), which is ε for all but the strongest together. That
            one's balance with a class left out is at most 2bⱼ / b₁, so it loses 2ε / (most − 1).
    """
    masses, left_out = belief(evidence), evidence.new_zeros(())
    if most is not None and most < masses.shape[-1]:
        largest, kept = masses.topk(most)
        masses, left_out = largest, masses.scatter(-1, kept, 0).sum(-1, keepdim=True)
    classes = torch.arange(masses.shape[-1], device=masses.device)
    total = masses.new_zeros(masses.shape[:-1])
    # A few classes at a time, so that memory grows with K and not with K².
    blocks = masses.split(CLASSES_AT_ONCE, -1), classes.split(CLASSES_AT_ONCE)
    for block, indices in zip(*blocks, strict=True):
        own, rivals = block.unsqueeze(-1), masses.unsqueeze(-2) * (indices[:, None] != classes)
        balance = _ratio(2 * torch.minimum(own, rivals), own + rivals)  # = 1 − |x − y| / (x + y)
        mean_balance = _ratio((rivals * balance).sum(-1), rivals.sum(-1) + left_out)
        total = total + (block * mean_balance).sum(-1)
    return total


def _ratio(top: Tensor, bottom: Tensor) -> Tensor:
    # The gradient divides by bottom², so anything whose square underflows counts as empty.
    empty = bottom < torch.finfo(bottom.dtype).tiny ** 0.5
    return torch.where(empty, 0, top / torch.where(empty, 1, bottom))


@dataclass(frozen=True, eq=False)
class Opinion:
    """What a model holds about one image. The beliefs and the vacuity sum to 1.

    For a multi-label model, each label's belief and probability stand by themselves.
    """

    evidence: NDArray[np.float64]
    belief: NDArray[np.float64]
    probability: NDArray[np.float64]
    vacuity: float
    dissonance: float

    def __repr__(self) -> str:
        top = f"belief {self.belief.max():.3f} in class {self.belief.argmax()}"
        return f"<Opinion: {top}, vacuity {self.vacuity:.3f}, dissonance {self.dissonance:.3f}>"

    @classmethod
    def from_evidence(cls, evidence: ArrayLike | Tensor) -> Self:
        """The opinion for one vector of non-negative evidence, ``(K,)`` or ``(1, K)``."""
        row = _one_vector(evidence)[None]
        return cls(**vars(opinions(row, belief(row), probability(row), row)[0]))


def opinions(evidence: Tensor, beliefs: Tensor, shares: Tensor, contest: Tensor) -> list[Opinion]:
    """One for each row of ``(N, K)`` float64 arrays. The doubts follow from ``contest``."""
    arrays = [part.numpy() for part in (evidence.clone(), beliefs, shares)]
    for array in arrays:
        array.setflags(write=False)
    scalars = vacuity(contest).tolist(), dissonance(contest).tolist()
    return [Opinion(*row) for row in zip(*arrays, *scalars, strict=True)]


def _one_vector(evidence: ArrayLike | Tensor) -> Tensor:
    if isinstance(evidence, Tensor):
        evidence = evidence.detach().cpu().double().numpy()
    try:
        values = np.array(evidence, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("Evidence must be numbers. Pass one number per class.") from error
    if values.size == 0 or values.shape not in ((values.size,), (1, values.size)):
        raise InputError(f"Evidence has shape {values.shape}. Pass one number per class.")
    if not np.isfinite(values).all() or (values < 0).any():
        raise InputError(
            "Evidence must be finite and at least 0. Apply softplus or exp to class scores first."
        )
    return torch.from_numpy(values.ravel())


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
