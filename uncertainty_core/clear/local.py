"""An out-of-distribution score at every position of a convolutional layer, for the conflict map.

Averaged over space, a layer's features are roughly one Gaussian per class. Position by position
they are not: background, strokes and edges each form a cluster. So a feature vector is scored by
its Mahalanobis distance from the nearest of several.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

CLUSTERS = 8
SHRINKAGE = 0.02  # of the layer's covariance, or a flat background's cluster would have none
BLUR_SHARE = 0.1  # of the image's side


@dataclass(frozen=True, eq=False)
class PatchClusters:
    """One layer's ordinary feature vectors, in C channels and in units of ``unit``.

    Attributes:
        means: ``(P, C)``.
        whiteners: ``(P, C, C)`` inverse Cholesky factors L⁻¹.
    """

    unit: float
    means: Tensor
    whiteners: Tensor

    @classmethod
    def fit(cls, vectors: Tensor, seed: int) -> Self:
        """From ``(n, C)`` vectors. Rounded as a bundle stores them."""
        from sklearn.cluster import MiniBatchKMeans

        unit = vectors.std(0).square().mean().sqrt().clamp(min=1e-6).item()
        vectors = (vectors / unit).double()
        count = max(1, min(CLUSTERS, len(vectors) // (4 * vectors.shape[1])))
        found = MiniBatchKMeans(count, n_init=1, random_state=seed).fit_predict(vectors.numpy())
        members = [vectors[found == cluster] for cluster in sorted(set(found))]
        identity = torch.eye(vectors.shape[1], dtype=vectors.dtype)
        floor = SHRINKAGE * vectors.T.cov(correction=0) + 1e-4 * identity
        covariances = torch.stack([each.T.cov(correction=0) + floor for each in members])
        factors = torch.linalg.cholesky(covariances)
        whiteners = torch.linalg.solve_triangular(factors, identity, upper=False)
        means = torch.stack([each.mean(0) for each in members])
        return cls(unit, means.float(), whiteners.half().float())

    def distances(self, features: Tensor) -> Tensor:
        """``(N, h, w)`` mean squared whitened distance from the nearest cluster."""
        vectors = features.movedim(1, -1) / self.unit
        pairs = zip(self.means.to(vectors), self.whiteners.to(vectors), strict=True)
        squares = [((vectors - mean) @ inverse.T).square_().mean(-1) for mean, inverse in pairs]
        return torch.stack(squares).amin(0).cpu().float()


@dataclass(frozen=True, eq=False)
class LocalCalibration:
    """What the conflict map needs.

    Attributes:
        clusters: By layer name.
        usual: By layer name, the calibration images' mean ``(h, w)`` distance.
        reference: The ``raw`` map's peak that only one calibration image in a hundred exceeds.
    """

    clusters: Mapping[str, PatchClusters]
    usual: Mapping[str, Tensor]
    reference: float

    def raw(self, distances: Mapping[str, Tensor], size: tuple[int, int]) -> Tensor:
        """``(N, H, W)``. A distance counts up to twice as much where there is usually none."""
        layers = []
        for layer, usual in self.usual.items():
            usual = on_grid(usual[None], distances[layer].shape[1:])
            layers.append(on_grid(distances[layer] / (usual + usual.mean() + 1e-6), size)[:, None])
        side = max(3, round(BLUR_SHARE * min(size))) | 1
        blurred = torch.stack(layers).mean(0)
        for window, padding in (((side, 1), (side // 2, 0)), ((1, side), (0, side // 2))):
            blurred = functional.avg_pool2d(blurred, window, 1, padding, count_include_pad=False)
        return blurred[:, 0]

    def maps(self, distances: Mapping[str, Tensor], size: tuple[int, int]) -> Tensor:
        """r⁴ / (1 + r⁴) for r = raw / reference: 0.5 at the reference, and near 0 well below it."""
        return (4 * (self.raw(distances, size).double() / self.reference).log()).sigmoid()


def on_grid(maps: Tensor, size: Sequence[int]) -> Tensor:
    """``(N, h, w)`` maps, stretched to ``size``."""
    return functional.interpolate(maps[:, None], tuple(size), mode="bilinear")[:, 0]
