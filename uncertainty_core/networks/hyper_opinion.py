"""H-EDL's last layer (Qu et al., 2024, eqs. 9 to 13)."""

import torch
from torch import Tensor, nn


class HyperOpinion(nn.Linear):
    """Each feature is evidence for the classes that it has a positive weight for, in equal parts.

    In training it returns the linear layer's own output, and then that evidence.
    """

    def __init__(self, features: int, classes: int) -> None:
        super().__init__(features, classes, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        supported = (self.weight > 0).to(features)
        evidence = features @ (supported / supported.sum(0).clamp(min=1)).T
        if not self.training:
            return evidence
        # A step has no gradient, so the evidence is written as the output times a constant.
        output = super().forward(features)
        factor = torch.where(output.abs() > 1e-3, evidence / output, 0).detach()
        return torch.cat([output, evidence.detach() + factor * (output - output.detach())], dim=-1)
