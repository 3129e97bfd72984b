"""How well a geometry fits images that it was not fitted on (CLEAR table 9 and figure 10)."""

import torch
from torch import Tensor

from uncertainty_core.clear.conflict import sampled_conflict
from uncertainty_core.clear.geometry import Geometry

IDEALS = {
    "Whitened mean norm / √d": 0.0,
    "Mean absolute off-diagonal covariance": 0.0,
    "Mean diagonal covariance": 1.0,
    "Coverage of the 50% Gaussian region": 0.5,
    "Coverage of the 95% Gaussian region": 0.95,
    "Radial Kolmogorov-Smirnov statistic": 0.0,
    "Rank correlation of conflict, uniform against Gaussian noise": 1.0,
    "Rank correlation of conflict, Rademacher against Gaussian noise": 1.0,
}
EDGES = torch.linspace(-5, 5, 41, dtype=torch.float64)


def conflicts_by_noise(
    geometry: Geometry, latents: Tensor, groups: Tensor, views: int, tau: float
) -> Tensor:
    """``(N, 3)`` raw conflict with Gaussian, uniform and Rademacher noise of equal variance."""
    generator = torch.Generator().manual_seed(0)
    shape = (3, len(latents), 1, views, latents.shape[1])
    first, second, third = torch.rand(shape, generator=generator, dtype=torch.float64)
    noises = (
        torch.special.ndtri(first.clamp(min=1e-15)),
        (2 * second - 1) * 3**0.5,
        (third - 0.5).sign(),
    )
    return torch.stack([sampled_conflict(geometry, latents, groups, x, tau) for x in noises], dim=1)


def diagnose(whitened: Tensor, groups: Tensor, by_noise: Tensor) -> Tensor:
    """The figures that ``IDEALS`` names, averaged over the groups, then the density in ``EDGES``.

    Args:
        whitened: ``(N, d)``, each under its true group's geometry.
        by_noise: From ``conflicts_by_noise``.
    """
    large = [group for group in groups.unique() if (groups == group).sum() > 1]
    shape = torch.stack(
        [_shape(whitened[groups == group]) for group in large] or [_shape(whitened)]
    )
    ranks = by_noise.argsort(0).argsort(0).double()
    counts = torch.histc(whitened, len(EDGES) - 1, EDGES[0].item(), EDGES[-1].item())
    density = counts / whitened.numel() / (EDGES[1] - EDGES[0])
    return torch.cat([shape.mean(0), torch.corrcoef(ranks.T)[0, 1:], density])


def _shape(whitened: Tensor) -> Tensor:
    count, width = whitened.shape
    covariance = whitened.T.cov()
    variances = covariance.diagonal()
    # If the group were Gaussian, squared lengths would be χ² with d degrees, and these uniform.
    halves = whitened.new_tensor(width / 2), whitened.square().sum(1).sort().values / 2
    levels, steps = torch.special.gammainc(*halves), torch.arange(count + 1) / count
    return torch.stack(
        [
            whitened.mean(0).norm() / width**0.5,
            (covariance.abs().sum() - variances.sum()) / (width * (width - 1)),
            variances.mean(),
            (levels <= 0.5).double().mean(),
            (levels <= 0.95).double().mean(),
            torch.maximum(steps[1:] - levels, levels - steps[:-1]).max(),
        ]
    )
