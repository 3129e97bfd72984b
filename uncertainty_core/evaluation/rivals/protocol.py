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
    """``(N, K)`` evidence, and ``(N,)`` scores by name. The first score is the method's own."""

    evidence: Tensor
    scores: Mapping[str, Tensor]


Rival = Callable[[SharedPass], Judgement]


def doubts(evidence: Tensor) -> dict[str, Tensor]:
    """The scores of CLEAR's appendix E.3. The two that measure confidence are negated."""
    return {
        "differential entropy": scores.differential_entropy(evidence),
        "predictive entropy": scores.predictive_entropy(evidence),
        "mutual information": scores.mutual_information(evidence),
        "maximum probability": -scores.max_probability(evidence),
        "total evidence": -scores.total_evidence(evidence),
    }


def plain_edl(batch: SharedPass) -> Judgement:
    return Judgement(batch.seen.evidence, doubts(batch.seen.evidence))
