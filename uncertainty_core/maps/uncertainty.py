"""Uncertainty Activation Maps: one whole-image opinion, spread over class attributions."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Map = NDArray[np.float32]

DISSONANCE_THRESHOLD = 0.1
NEGLIGIBLE_BELIEF = 1 / 255
MAX_CLASSES = 16
EPSILON = 1e-8


def classes_to_map(belief: Tensor, threshold: float) -> list[list[int]]:
    """For each row of ``(N, K)`` beliefs, the classes worth a backward pass, strongest first.

    A class with belief b moves the vacuity map by at most b, so the weakest are skipped while
    their beliefs sum to less than one grey level. Flat beliefs stop at ``MAX_CLASSES``. The top
    class and those above the dissonance ``threshold`` are always kept.
    """
    ranked, order = belief.sort(descending=True, stable=True)
    needed = (ranked.flip(-1).cumsum(-1) >= NEGLIGIBLE_BELIEF).sum(-1).clamp(1, MAX_CLASSES)
    counts = torch.maximum(needed, (ranked > threshold).sum(-1))
    return [row[:count] for row, count in zip(order.tolist(), counts.tolist(), strict=True)]


def vacuity_map(class_maps: Tensor, belief: Tensor) -> Tensor:
    """Mass that no class claims at each pixel (UAM, algorithm 1).

    Args:
        class_maps: ``(K, H, W)`` attributions, each in [0, 1].
        belief: ``(K,)`` belief masses.
    """
    return (1 - (belief[:, None, None] * class_maps).sum(0)).clamp(0, 1)


def dissonance_map(class_maps: Tensor, belief: Tensor, threshold: float) -> Tensor:
    """Where classes with belief above ``threshold`` claim the same pixels (UAM, algorithm 2).

    The paper's joint mask is implied: the balance is 0 wherever either map is.
    """
    pairs = list(combinations((belief > threshold).nonzero().flatten().tolist(), 2))
    total = torch.zeros_like(class_maps[0])
    for i, j in pairs:
        both = class_maps[i] + class_maps[j]
        balance = 2 * torch.minimum(class_maps[i], class_maps[j]) / (both + EPSILON)
        total += balance * (both / 2) * (belief[i] + belief[j]) / 2
    return total / max(len(pairs), 1)


@dataclass(frozen=True, eq=False)
class Maps:
    """An image's maps, each ``(H, W)`` of the model input and read-only.

    Attributes:
        belief: The top class's attribution, in [0, 1].
        vacuity: In [0, 1].
        dissonance: In [0, 0.5]; all zero unless two beliefs are above ``threshold``.
        by_class: Attributions in [0, 1] by class index, strongest first.
        skipped_belief: The summed belief of the classes that have no map.
        threshold: The belief above which a class counts as a rival.
    """

    belief: Map
    vacuity: Map
    dissonance: Map
    by_class: Mapping[int, Map]
    skipped_belief: float
    threshold: float

    @classmethod
    def combine(
        cls, by_class: Mapping[int, Map], belief: NDArray[np.float64], threshold: float
    ) -> Self:
        """Weigh class attributions by ``(K,)`` beliefs. This needs no model."""
        class_maps = torch.from_numpy(np.stack(list(by_class.values())))
        kept = torch.from_numpy(belief[list(by_class)]).double()
        vacuity = vacuity_map(class_maps, kept).float().numpy()
        dissonance = dissonance_map(class_maps, kept, threshold).float().numpy()
        for array in (vacuity, dissonance, *by_class.values()):
            array.setflags(write=False)
        skipped = float(np.delete(belief, list(by_class)).sum())
        return cls(next(iter(by_class.values())), vacuity, dissonance, by_class, skipped, threshold)
