"""The last layers of the rival training methods."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

WIDTH, FLOWS = 6, 6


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


class Posterior(nn.Module):
    """Features → a small latent z → log(Nₖ·p(z | k)), with a radial flow for each class k."""

    log_counts: Tensor

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.latent, self.norm = nn.Linear(features, WIDTH), nn.BatchNorm1d(WIDTH)
        self.centres = nn.Parameter(torch.randn(FLOWS, classes, WIDTH))
        self.reach = nn.Parameter(torch.zeros(FLOWS, classes, 1))
        self.pull = nn.Parameter(torch.zeros(FLOWS, classes, 1))
        # Each class starts with a peak of its own. From equal densities, they take long to part.
        self.centres.data[0] = 2 * nn.functional.normalize(self.centres.data[0], dim=-1)
        self.pull.data[0] = 3
        self.register_buffer("log_counts", torch.zeros(classes))

    def forward(self, features: Tensor) -> Tensor:
        return self.log_counts + self.log_density(self.norm(self.latent(features)))

    def log_density(self, latents: Tensor) -> Tensor:
        """``(N, K)``. Each flow is z + β(z − z₀) / (α + r), which β > −α keeps invertible."""
        z, log_volume = latents[:, None], latents.new_zeros(())
        for centre, reach, pull in zip(self.centres, self.reach, self.pull, strict=True):
            alpha = softplus(reach)
            beta, radius = softplus(pull) - alpha, (z - centre).norm(dim=-1, keepdim=True)
            across, along = beta / (alpha + radius), alpha * beta / (alpha + radius) ** 2
            log_volume = log_volume + (z.shape[-1] - 1) * across.log1p() + along.log1p()
            z = z + across * (z - centre)
        return log_volume[..., 0] - (z.square() + math.log(2 * math.pi)).sum(-1) / 2
