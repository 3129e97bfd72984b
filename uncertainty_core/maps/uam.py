"""Uncertainty Activation Maps: one whole-image opinion, spread over class attributions."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from uncertainty_core.evidence.opinion import NEGLIGIBLE_BELIEF

Map = NDArray[np.float32]
Beliefs = NDArray[np.float64]

DISSONANCE_THRESHOLD = 0.1
MAX_CLASSES = 16
EPSILON = 1e-8


def classes_to_map(belief: Tensor, threshold: float, least: float = 0) -> list[list[int]]:
    """For each row of ``(N, K)`` beliefs, the classes worth a backward pass, strongest first.

    A class with belief b moves the vacuity map by at most b, so the weakest are skipped while
    their beliefs sum to less than one grey level. Flat beliefs stop at ``MAX_CLASSES``. The top
    class and those above the dissonance ``threshold`` are always kept.

    Args:
        least: Skip classes below this belief too, for a model whose long tail never runs out.
    """
    ranked, order = belief.sort(descending=True, stable=True)
    matters = (ranked.flip(-1).cumsum(-1).flip(-1) >= NEGLIGIBLE_BELIEF) & (ranked >= least)
    needed = matters.sum(-1).clamp(1, MAX_CLASSES)
    counts = torch.maximum(needed, (ranked > threshold).sum(-1))
    return [row[:count] for row, count in zip(order.tolist(), counts.tolist(), strict=True)]


def vacuity_map(class_maps: Map, belief: Beliefs) -> Map:
    """Mass that no class claims at each pixel (UAM, algorithm 1).

    Args:
        class_maps: ``(K, H, W)`` attributions, each in [0, 1].
        belief: ``(K,)`` belief masses.
    """
    return np.maximum(1 - np.einsum("k,khw->hw", belief, class_maps), 0, dtype=np.float32)


def dissonance_map(class_maps: Map, belief: Beliefs, threshold: float) -> Map:
    """Where classes with belief above ``threshold`` claim the same pixels (UAM, algorithm 2).

    The paper's joint mask is implied: the balance is 0 wherever either map is.
    """
    pairs = list(combinations(np.flatnonzero(belief > threshold), 2))
    total = np.zeros(class_maps.shape[1:], np.float32)
    for i, j in pairs:
        both = class_maps[i] + class_maps[j]
        balance = 2 * np.minimum(class_maps[i], class_maps[j]) / (both + EPSILON)
        total += balance * (both / 2) * (belief[i] + belief[j]) / 2
    return total / np.float32(max(len(pairs), 1))


def with_beliefs(by_class: Mapping[int, Map], belief: Beliefs) -> tuple[Map, Beliefs]:
    """The mapped classes' ``(M, H, W)`` attributions, and their part of the ``(K,)`` beliefs."""
    return np.array(list(by_class.values())), belief[list(by_class)]
