"""H-EDL (Qu et al., 2024): softmax training first, then the digamma loss on a projected opinion."""

from torch import Tensor
from torch.nn import functional

from uncertainty_core.evidence.losses import digamma_loss
from uncertainty_core.training.recipe import Recipe

SOFTMAX_SHARE = 0.9


def loss(scores: Tensor, targets: Tensor, recipe: Recipe, done: float) -> Tensor:
    """``scores`` holds both outputs of a ``HyperOpinion`` layer in training."""
    logits, evidence = scores.chunk(2, dim=-1)
    if done <= SOFTMAX_SHARE:
        return functional.cross_entropy(logits, targets, reduction="none")
    return digamma_loss(evidence, targets)
