"""From class scores to non-negative evidence."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

Activation = Literal["exp", "softplus", "relu"]
EvidenceFunction = Callable[[Tensor], Tensor]

MAX_LOG_EVIDENCE = 20.0


def _clamped_exp(scores: Tensor) -> Tensor:
    # The gradient passes through the clamp, or a confidently wrong score could never come down.
    clamped = scores.detach().clamp(max=MAX_LOG_EVIDENCE)
    return torch.exp(clamped + (scores - scores.detach()))


ACTIVATIONS: dict[Activation, EvidenceFunction] = {
    "exp": _clamped_exp,
    "softplus": nn.functional.softplus,
    "relu": torch.relu,
}
