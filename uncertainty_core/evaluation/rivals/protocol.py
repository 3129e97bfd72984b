"""What every post-hoc method is given, and gives back. Every score rises with doubt."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Observations
from uncertainty_core.evidence import scores
from uncertainty_core.inputs.image import Image


@dataclass(frozen=True, eq=False)
class SharedPass:
    """Fitted images, and the one forward pass that all methods share.

    Attributes:
        tick: Call between further passes, to let other jobs by.
    """

    model: Model
    images: Sequence[Image]
    seen: Observations
    tick: Callable[[], None]

    def generators(self) -> list[torch.Generator]:
        """One per image, seeded by its pixels, so that no score depends on the batch."""
        return [torch.Generator().manual_seed(seed) for seed in self.seen.seeds.tolist()]


@dataclass(frozen=True, eq=False)
class Judgement:
    """``(N, K)`` probabilities, and ``(N,)`` scores by name. The first is the method's own."""

    probability: Tensor
    scores: Mapping[str, Tensor]


Rival = Callable[[SharedPass], Judgement]


def judgement(model: Model, evidence: Tensor, scale: Tensor | float = 1) -> Judgement:
    """By the scores of CLEAR's appendix E.3. The two that measure confidence are negated."""
    shares, kept = model.spec.probability(evidence, scale), evidence * scale
    doubts = {
        "differential entropy": scores.differential_entropy(kept),
        "predictive entropy": scores.entropy(shares),
        "mutual information": scores.mutual_information(kept),
        "maximum probability": -shares.amax(-1),
        "total evidence": -scores.total_evidence(kept),
    }
    return Judgement(shares, doubts)


def plain_network(batch: SharedPass) -> Judgement:
    """EDL; or for a softmax network the usual baseline, its maximum softmax probability."""
    found = judgement(batch.model, batch.seen.evidence)
    own = "maximum probability" if batch.model.spec.softmax else "differential entropy"
    return Judgement(found.probability, {own: found.scores[own], **found.scores})
