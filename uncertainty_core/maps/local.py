"""An opinion at every position of an image."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from uncertainty_core.evidence import opinion
from uncertainty_core.maps.uam import Map

PAIRED_CLASSES = 32
FIRM_BELIEF = 0.5  # the belief that a class must reach somewhere to be named
LEAST_SHARE = 0.1  # of the largest region's belief, for another region to be named
SAME_OBJECT = 0.5  # the correlation of two classes' evidence, above which they claim one object
MOST_NAMED = 6
CANDIDATES = 10  # of the whole image's classes; a stray one can hold any patch of clutter

NOT_THE_MEAN = (
    "This model's head is not linear in its positions, so the local opinions do not average to the "
    "opinion of the whole image."
)
NO_POSITIONS = (
    "has no opinion at each position, because its head reads the whole feature map at once "
    "instead of pooling it."
)


@dataclass(frozen=True, eq=False)
class LocalOpinions:
    """Opinions on the network's grid, whose maps are enlarged to the image's ``size``.

    Attributes:
        unscaled: ``(h, w, K)`` evidence.
        scale: CLEAR's factor on it.
        ranking: The whole image's classes, the most believed first.
        ground: The background class, which names no region.
    """

    unscaled: Tensor
    size: tuple[int, int]
    ranking: Sequence[int]
    scale: float = 1.0
    ground: int | None = None

    @property
    def evidence(self) -> Tensor:
        return self.unscaled * self.scale

    def belief(self, index: int) -> Map:
        return self._enlarged(self._beliefs[..., index])

    def vacuity(self) -> Map:
        return self._enlarged(opinion.vacuity(self.evidence).numpy())

    def dissonance(self) -> Map:
        return self._enlarged(opinion.dissonance(self.evidence, PAIRED_CLASSES).numpy())

    @cached_property
    def strongest(self) -> tuple[NDArray[np.int32], Map]:
        """Each pixel's most believed class, and that belief."""
        classes, beliefs = np.zeros(self.size, np.int32), np.full(self.size, -1, np.float32)
        for index in np.unique(self._beliefs.argmax(-1)):
            own = self.belief(index)
            np.copyto(classes, index, where=own > beliefs)
            np.maximum(beliefs, own, out=beliefs)
        return classes, beliefs

    @cached_property
    def region_classes(self) -> list[int]:
        """The classes that are firmly believed over a sizeable region, by their summed belief."""
        classes, beliefs = self._beliefs.argmax(-1).ravel(), self._beliefs.max(-1).ravel()
        beliefs = beliefs * np.isin(classes, self.ranking[:CANDIDATES]) * (classes != self.ground)
        firm = beliefs > min(FIRM_BELIEF, 0.8 * beliefs.max())
        held = np.bincount(classes[firm], beliefs[firm], minlength=1)
        ranked = np.argsort(-held, kind="stable")[:MOST_NAMED]
        return [int(index) for index in ranked if held[index] > LEAST_SHARE * held.max()]

    def things(self) -> list[int]:
        """Distinct objects: the ``region_classes``, less mere rivals for a stronger one's place."""
        logs = self.evidence.flatten(0, 1).clamp(min=1e-30).log()
        kept: list[int] = []
        for index in self.region_classes:
            is_firm = self._beliefs[..., index].max() > FIRM_BELIEF
            correlations = (torch.corrcoef(logs[:, [index, other]].T)[0, 1] for other in kept)
            if is_firm and all(each < SAME_OBJECT for each in correlations):
                kept.append(index)
        return kept

    @cached_property
    def _beliefs(self) -> NDArray[Any]:
        return opinion.belief(self.evidence).numpy()

    def _enlarged(self, grid: NDArray[Any]) -> Map:
        """Bilinear, so that at every pixel the beliefs and the vacuity still sum to 1."""
        enlarged = cv2.resize(grid.astype(np.float32), self.size[::-1])
        return enlarged.clip(0, 1).astype(np.float32, copy=False)
