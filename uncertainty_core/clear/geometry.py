"""Where each group's latent vectors lie (CLEAR eqs. 8 to 10 and 13)."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

MAX_OWN_COVARIANCES = 50
MIN_OWN_EXAMPLES = 50


@dataclass(frozen=True, eq=False)
class Geometry:
    """One layer's means and covariances, for G groups in d dimensions.

    Attributes:
        means: ``(G, d)``.
        factors: ``(P, d, d)`` Cholesky factors L of the distinct covariances.
        factor_of: ``(G,)`` index of each group's factor; small groups share one.
    """

    means: Tensor
    factors: Tensor
    factor_of: Tensor

    def groups_of(self, latents: Tensor, classes: Tensor) -> Tensor:
        """``(N,)`` the groups that images of the predicted ``classes`` are compared with."""
        return classes

    def full_factors(self) -> Tensor:
        return self.factors

    def whiten(self, latents: Tensor, groups: Tensor) -> Tensor:
        """L⁻¹(h − μ) for latents ``(N, ..., d)`` and their groups ``(N,)``."""
        means = self.means[groups].reshape(len(groups), *[1] * (latents.ndim - 2), -1)
        centred, which = latents - means, self.factor_of[groups]
        whitened = torch.empty_like(centred)
        for index in which.unique().tolist():
            whitened[which == index] = centred[which == index] @ self._inverses[index].T
        return whitened

    def noise_gain(self, groups: Tensor) -> Tensor:
        """``(N, d)`` variance that unit noise has after whitening: ‖row a of L⁻¹‖²."""
        return self._row_norms[self.factor_of[groups]]

    def scale(self, groups: Tensor) -> Tensor:
        """``(N,)`` characteristic scale ρ = √(d / ‖L⁻¹‖²)."""
        return self.noise_gain(groups).mean(-1).rsqrt()

    @cached_property
    def _inverses(self) -> Tensor:
        identity = torch.eye(self.means.shape[1], dtype=self.factors.dtype)
        return torch.linalg.solve_triangular(self.factors, identity, upper=False)

    @cached_property
    def _row_norms(self) -> Tensor:
        return self._inverses.square().sum(-1)


def fit_with_ridge(latents: Tensor, groups: Tensor, count: int, ridge: float) -> Geometry:
    """The geometry as printed: each group's own sample covariance, plus λI."""
    means = _means(latents, groups, count)
    identity = torch.eye(latents.shape[1], dtype=latents.dtype)
    covariances = []
    for group in range(count):
        centred = latents[groups == group] - means[group]
        covariances.append(centred.T @ centred / max(len(centred) - 1, 1) + ridge * identity)
    return _geometry(means, covariances, torch.arange(count))


def has_own_covariance(groups: Tensor, count: int, width: int) -> Tensor:
    """``(G,)`` which groups have the examples to estimate a covariance by themselves."""
    enough = groups.bincount(minlength=count) >= max(MIN_OWN_EXAMPLES, width)
    return enough & (count <= MAX_OWN_COVARIANCES)


def fit_with_shrinkage(latents: Tensor, groups: Tensor, own: Tensor) -> Geometry:
    """Ledoit-Wolf covariances: one for each group marked in ``own``, one pooled for the rest."""
    means = _means(latents, groups, len(own))
    centred = latents - means[groups]
    covariances = [_shrunk(centred[groups == group]) for group in own.nonzero().flatten()]
    factor_of = torch.where(own, own.cumsum(0) - 1, len(covariances))
    if not own.all():
        covariances.append(_shrunk(centred))
    return _geometry(means, covariances, factor_of)


def _means(latents: Tensor, groups: Tensor, count: int) -> Tensor:
    """Group means. A fold can miss a rare group altogether; it then gets the overall mean."""
    sums = latents.new_zeros(count, latents.shape[1]).index_add_(0, groups, latents)
    sizes = groups.bincount(minlength=count)[:, None]
    return torch.where(sizes > 0, sums / sizes.clamp(min=1), latents.mean(0))


def _shrunk(centred: Tensor) -> Tensor:
    from sklearn.covariance import ledoit_wolf_shrinkage

    identity = torch.eye(centred.shape[1], dtype=centred.dtype)
    if len(centred) < 2:
        return identity
    sample = centred.T @ centred / len(centred)
    # The floors keep the matrix invertible where a layer is dead or the images are all alike.
    weight = max(ledoit_wolf_shrinkage(centred.numpy(), assume_centered=True), 1e-6)
    return (1 - weight) * sample + (weight * sample.diagonal().mean() + 1e-12) * identity


def _geometry(means: Tensor, covariances: list[Tensor], factor_of: Tensor) -> Geometry:
    # Rounded as a bundle stores them, so that a model scores the same before and after saving.
    factors = torch.linalg.cholesky(torch.stack(covariances))
    return Geometry(means.float().double(), factors.float().double(), factor_of)
