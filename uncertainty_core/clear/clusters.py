"""CLEAR's geometry for a model with too many classes to fit each: clusters stand in for them."""

import warnings
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_core.clear.geometry import Geometry

IMAGES_PER_CLUSTER = 8
LEAST_IMAGES = 4  # a centre of fewer would come close to storing one image's features
MAX_CLUSTERS = 256


@dataclass(frozen=True, eq=False)
class Clusters(Geometry):
    """Round clouds of one width about centres on the unit sphere. The nearest is an image's group.

    ``factors`` is ``(1, 1, 1)``: the deviation that every direction of every cloud has.
    """

    @classmethod
    def fit(cls, latents: Tensor) -> Self:
        """From ``(N, d)`` unit vectors. Rounded as a bundle stores them."""
        from sklearn.cluster import KMeans

        count = max(1, min(MAX_CLUSTERS, len(latents) // IMAGES_PER_CLUSTER))
        with warnings.catch_warnings(action="ignore"):  # fewer distinct vectors than clusters
            found = KMeans(count, n_init=1, random_state=0).fit(latents.float().numpy())
        sizes = torch.from_numpy(found.labels_).bincount(minlength=count)
        centres = torch.from_numpy(found.cluster_centers_)[
            sizes >= sizes.max().clamp(max=LEAST_IMAGES)
        ]
        means = functional.normalize(centres).double()
        squares = torch.cdist(latents, means).amin(1).square().mean() / latents.shape[1]
        deviation = squares.sqrt().clamp(min=1e-6).float().double()
        return cls(means, deviation.reshape(1, 1, 1), torch.zeros(len(means), dtype=torch.long))

    def groups_of(self, latents: Tensor, classes: Tensor) -> Tensor:
        typical = latents.detach().reshape(len(latents), -1, latents.shape[-1]).mean(1)
        return (typical @ self.means.T).argmax(1)

    def whiten(self, latents: Tensor, groups: Tensor) -> Tensor:
        means = self.means[self.groups_of(latents, groups)]
        return (
            latents - means.reshape(len(means), *[1] * (latents.ndim - 2), -1)
        ) / self._deviation

    def noise_gain(self, groups: Tensor) -> Tensor:
        return self._deviation.pow(-2).expand(len(groups), self.means.shape[1])

    def full_factors(self) -> Tensor:
        return self.factors * torch.eye(self.means.shape[1], dtype=self.factors.dtype)

    @property
    def _deviation(self) -> Tensor:
        return self.factors[0, 0, 0]
