"""A Gaussian for each group's latent vectors, and an image's conflict with it (CLEAR eqs. 8-19)."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

MAX_OWN_COVARIANCES = 50
MIN_OWN_EXAMPLES = 50
IMAGES_PER_CLUSTER = 8
LEAST_IMAGES = 4  # a centre of fewer would come close to storing one image's features
MAX_CLUSTERS = 256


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
        centred, which = self._centred(latents, groups), self.factor_of[groups]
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

    def _centred(self, latents: Tensor, groups: Tensor) -> Tensor:
        return latents - self.means[groups].reshape(len(groups), *[1] * (latents.ndim - 2), -1)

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


@dataclass(frozen=True, eq=False)
class Clusters(Geometry):
    """Isotropic k-means clusters of one width on the unit sphere. An image's is the nearest.

    ``factors`` is ``(1, 1, 1)``: the deviation that every direction of every cluster has.
    """

    @classmethod
    def fit(cls, latents: Tensor) -> Self:
        """From ``(N, d)`` unit vectors. Rounded as a bundle stores them."""
        from sklearn.cluster import KMeans

        count = max(1, min(MAX_CLUSTERS, len(latents) // IMAGES_PER_CLUSTER))
        with warnings.catch_warnings(action="ignore"):  # fewer distinct vectors than clusters
            found = KMeans(count, n_init=1, random_state=0).fit(latents.float().numpy())
        sizes = torch.from_numpy(found.labels_).bincount(minlength=count)
        is_kept = sizes >= sizes.max().clamp(max=LEAST_IMAGES)
        means = functional.normalize(torch.from_numpy(found.cluster_centers_)[is_kept]).double()
        squares = torch.cdist(latents, means).amin(1).square().mean() / latents.shape[1]
        deviation = squares.sqrt().clamp(min=1e-6).float().double()
        return cls(means, deviation.reshape(1, 1, 1), torch.zeros(len(means), dtype=torch.long))

    def groups_of(self, latents: Tensor, classes: Tensor) -> Tensor:
        typical = latents.detach().reshape(len(latents), -1, latents.shape[-1]).mean(1)
        return (typical @ self.means.T).argmax(1)

    def whiten(self, latents: Tensor, groups: Tensor) -> Tensor:
        return self._centred(latents, self.groups_of(latents, groups)) / self._deviation

    def noise_gain(self, groups: Tensor) -> Tensor:
        return self._deviation.pow(-2).expand(len(groups), self.means.shape[1])

    def full_factors(self) -> Tensor:
        return self.factors * torch.eye(self.means.shape[1], dtype=self.factors.dtype)

    @property
    def _deviation(self) -> Tensor:
        return self.factors[0, 0, 0]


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
