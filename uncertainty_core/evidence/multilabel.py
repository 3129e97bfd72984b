"""The readout of a multi-label network: each label has an opinion of its own, present or not."""

import torch
from torch import Tensor

from uncertainty_core.evidence import opinion
from uncertainty_core.evidence.readout import MAX_LOG_EVIDENCE, Readout

BALANCE = 9.0  # each side's evidence at a logit of 0, where the vacuity is then 0.1


class Sigmoid(Readout):
    """A logit z gives the evidence c·exp(z / 2) for its label, and c·exp(−z / 2) against it.

    Their ratio is the network's own odds. Only the first is kept, as the second follows from it.
    """

    title, usual_score = "Sigmoid", "maximum probability"
    note = (
        "This is a multi-label network, read as evidence. Vacuity and dissonance are those of the "
        "mapped label, present against absent."
    )
    is_learnt, has_rivals = False, False
    least_mapped = 0.1

    def evidence(self, scores: Tensor, at_positions: bool = False) -> Tensor:
        return BALANCE * (scores / 2).clamp(-MAX_LOG_EVIDENCE, MAX_LOG_EVIDENCE).exp()

    def logits(self, scores: Tensor) -> Tensor:
        return scores

    def beliefs(self, evidence: Tensor, scale: Tensor | float = 1) -> Tensor:
        return evidence * scale / (2 + _both(evidence).sum(-1) * scale)

    def contest(self, evidence: Tensor, index: int | None = None) -> Tensor:
        return _both(evidence.amax(-1) if index is None else evidence[..., index])

    def probability(self, evidence: Tensor, scale: Tensor | float = 1) -> Tensor:
        scale = scale[..., None] if isinstance(scale, Tensor) else scale
        return opinion.own_probability(_both(evidence), scale)[..., 1]


def _both(present: Tensor) -> Tensor:
    """``(..., 2)``: against a label, and for it."""
    return torch.stack([BALANCE**2 / present, present], -1)
