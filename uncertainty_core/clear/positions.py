"""CLEAR at every position: evidence is scaled down where the features are unlike ordinary ones."""

import math
import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

CENTRES, VECTORS_PER_CENTRE = 1000, 50
LEAST_MEMBERS, LEAST_IMAGES = 10, 2  # of a centre, so that a bundle keeps no one image's features
THING_WEIGHT, SCATTER_WEIGHT = 0.5, 3.0
LIMIT_QUANTILE = 0.98
LEAST_DISTANCE = 1e-3  # half precision makes less than this
LEAST_RANGE = 0.3  # from the usual score to the limit, however alike ordinary images are
STEEPNESS = 5.0
COMMON_SHARE = 0.25  # of the held-out images, for a class to have a limit of its own


class PositionClear(nn.Module):
    """An OOD score for each position: the cosine distance to the nearest of many centres.

    It is a part of its network, since what it leaves of the evidence decides the image's class.
    Until it is fitted, it has no centres and changes nothing.

    Attributes:
        centres: ``(M, C + 1)`` unit vectors.
        length: That of a usual feature vector. It is appended to each, so that length counts too.
        things: ``(K,)`` 1 for the classes that are objects, and not background.
        usual, limits: The score of the median held-out position; and for each class, the score at
            which the vacuity reaches 0.5.
    """

    centres: Tensor
    length: Tensor
    things: Tensor
    usual: Tensor
    limits: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        shapes = {"centres": (0, 0), "things": (classes,), "limits": (classes,)}
        for name in ("centres", "length", "things", "usual", "limits"):
            self.register_buffer(name, torch.zeros(shapes.get(name, ())))

    @property
    def is_fitted(self) -> bool:
        return len(self.centres) > 0

    def distances(self, features: Tensor) -> Tensor:
        """``(...)`` from ``(..., C)``."""
        return (1 - (self._directions(features) @ self.centres.T).amax(-1)).clamp(min=0)

    def ood_scores(self, distances: Tensor, shares: Tensor) -> Tensor:
        """The log distance, weighed by the ``(..., K)`` probabilities if things are known.

        Strange background is still background, and a close-up of a dog is still a dog. What is
        strange, and surely an object but of no one class, is unknown.
        """
        of_things = shares * self.things
        total = of_things.sum(-1)
        weights = 1 + THING_WEIGHT * total + SCATTER_WEIGHT * (total - of_things.amax(-1))
        return (distances * weights + LEAST_DISTANCE).log()

    def scales(self, distances: Tensor, shares: Tensor, evidence: Tensor) -> Tensor:
        """1 / (1 + ē·exp(g·(t − 1))), where t is 0 at the usual score and 1 at the limit.

        With ē the mean ``evidence`` of a position, that adds exp(g·(t − 1)) to its odds of vacuity.
        """
        excess = self.ood_scores(distances, shares) - self.usual
        t = excess / (shares @ self.limits - self.usual).clamp(min=LEAST_RANGE)
        return 1 / (1 + evidence.mean(-1) * (STEEPNESS * (t - 1)).clamp(max=20).exp())

    def fit_centres(self, features: Tensor, images: Tensor, seed: int) -> None:
        """From ``(n, C)`` features in main memory, and the number of each one's image."""
        from sklearn.cluster import KMeans

        self.length.fill_(features.norm(dim=1).median().clamp(min=1e-6).item())
        directions = self._directions(features)
        count = min(CENTRES, math.ceil(len(features) / VECTORS_PER_CENTRE))
        with warnings.catch_warnings(action="ignore"):  # fewer distinct vectors than centres
            search = KMeans(count, init="random", n_init=1, max_iter=5, random_state=seed)
            found = torch.from_numpy(search.fit_predict(directions.numpy())).long()
        sources = torch.stack([found, images]).unique(dim=1)[0].bincount()
        kept = (found.bincount() >= LEAST_MEMBERS) & (sources >= LEAST_IMAGES)
        centres = torch.from_numpy(search.cluster_centers_)[kept.nonzero()[:, 0]]
        centres = centres if kept.any() else directions.mean(0, keepdim=True)
        self.centres = functional.normalize(centres).half().to(self.length)

    def fit_limits(self, scores: Tensor, classes: Tensor, images: Tensor) -> None:
        """From held-out positions' ``ood_scores``, leading classes and images.

        Background has a limit of its own, as its scores are lower. So has a class whose scores are
        higher: a lesion fills little of any image, and would lie wholly beyond the limit. Among
        many things it must be common, as a rare one leads mostly where the model is wrong.
        """
        limits = scores.quantile(LIMIT_QUANTILE).repeat(len(self.limits))
        is_background = self.things.cpu() == 0
        if self.things.any() and is_background[classes].any():
            limits[is_background] = scores[is_background[classes]].quantile(LIMIT_QUANTILE)
        least = COMMON_SHARE * len(images.unique()) if self.things.any() else 1
        for index in classes.unique().tolist():
            own = classes == index
            if len(images[own].unique()) >= least:
                limits[index] = limits[index].maximum(scores[own].quantile(LIMIT_QUANTILE))
        self.limits.copy_(limits)
        self.usual.copy_(scores.median())

    def _directions(self, features: Tensor) -> Tensor:
        return functional.normalize(
            functional.pad(features, (0, 1), value=self.length.item()), dim=-1
        )

    def _load_from_state_dict(self, state: Any, prefix: str, *more: Any) -> None:
        """A bundle may have any number of centres."""
        self.centres = self.centres.new_zeros(state.get(f"{prefix}centres", self.centres).shape)
        super()._load_from_state_dict(state, prefix, *more)
