"""Latent conflict and what it does to evidence (CLEAR eqs. 11 to 19)."""

import torch
from torch import Tensor

from uncertainty_core.clear.geometry import Geometry


def pair_conflict(first: Tensor, second: Tensor) -> Tensor:
    """Eq. 14 from the *squares* of two whitened views ``(..., d)``, without the d x d matrix."""
    width = first.shape[-1]
    return (first.sum(-1) * second.sum(-1) - (first * second).sum(-1)) / (width * (width - 1))


def sampled_conflict(
    geometry: Geometry, latents: Tensor, groups: Tensor, noise: Tensor, tau: float
) -> Tensor:
    """Raw conflict as printed: the mean over all pairs of perturbed views (eqs. 11 to 16).

    Args:
        latents: ``(N, d)``.
        groups: ``(N,)`` predicted groups.
        noise: ``(N, T, V, d)`` standard normal: T draws of V views.
    """
    step = tau * geometry.scale(groups)[:, None, None, None]
    squares = geometry.whiten(latents[:, None, None] + step * noise, groups).square()
    first, second = torch.triu_indices(noise.shape[2], noise.shape[2], offset=1)
    return pair_conflict(squares[:, :, first], squares[:, :, second]).mean((1, 2))


def expected_conflict(geometry: Geometry, latents: Tensor, groups: Tensor, tau: float) -> Tensor:
    """The exact mean of ``sampled_conflict``.

    Views are independent, so each square can be replaced by its expectation,
    wₐ = mₐ² + τ²ρ²·‖row a of L⁻¹‖² with m = L⁻¹(h − μ).
    """
    step = tau * geometry.scale(groups)[:, None]
    squares = geometry.whiten(latents, groups).square() + step**2 * geometry.noise_gain(groups)
    return pair_conflict(squares, squares)


def bounded_conflict(raw: Tensor, reference: float) -> Tensor:
    """C = max(0, (raw − r) / (raw + r)), in [0, 1) even where the quotient rounds to 1 (eq. 18)."""
    return (1 - 2 * reference / (raw + reference)).clamp(0, 1 - torch.finfo(raw.dtype).eps)


def evidence_scale(conflict: Tensor, delta: float) -> Tensor:
    """s = exp(−δC), the factor on all evidence (eq. 19)."""
    return torch.exp(-delta * conflict)
