"""A loss that earns all three masses of the opinion at each position."""

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_core.networks.lesion import POOLED_SHARE, log_masses, pooled

LOG_WEIGHTS = (3.0, 4.5)  # for no lesion, and a lesion
FOREIGN_WEIGHT = 0.4
SLICE_WEIGHT = 0.03


def lesion_loss(scores: Tensor, truth: Tensor) -> Tensor:
    """−ln b of the true class on tissue and −ln u on what is foreign, plus Dice and a slice's term.

    Nothing here punishes evidence for the wrong class as such, so at a border both classes keep
    theirs: that is dissonance. The usual KL term would turn it into vacuity.

    Args:
        scores: ``(N, h, w, 2)``.
        truth: ``(N, 3, H, W)`` shares of no lesion, lesion and foreign matter.
    """
    truth = functional.adaptive_avg_pool2d(truth, (scores.shape[1], scores.shape[2])).movedim(1, -1)
    logs = log_masses(scores)
    tissue = -((truth * logs)[..., :2] * scores.new_tensor(LOG_WEIGHTS)).sum(-1).mean()
    # A small patch counts as much as a whole picture, or it would be passed over.
    foreign = -((truth * logs)[..., 2].sum((1, 2)) / (truth[..., 2].sum((1, 2)) + 20)).mean()

    belief, lesion = logs[..., 1].exp(), truth[..., 1]
    overlap, both = (belief * lesion).sum((1, 2)), (belief + lesion).sum((1, 2))
    batch_dice = (2 * overlap.sum() + 1) / (both.sum() + 1)
    # Each slice's own Dice keeps small lesions from being given up.
    slice_dice = ((2 * overlap + 10) / (both + 10)).mean()

    _, marked, strange = truth.mean((1, 2)).unbind(-1)
    clean = (marked == 0) & (strange == 0)
    kinds = torch.stack([clean, (marked > POOLED_SHARE) & (strange == 0), strange > 0.2], -1)
    slices = -(kinds * log_masses(pooled(scores))).sum(-1).mean()
    dice = (batch_dice + slice_dice) / 2
    return tissue + FOREIGN_WEIGHT * foreign + 1 - dice + SLICE_WEIGHT * slices
