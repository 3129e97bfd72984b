"""The usual post-hoc OOD detectors, on a network's logits or its penultimate features.

Each ``fit`` takes ``(N, K)`` logits, ``(N, d)`` features and ``(N,)`` labels of in-distribution
images, and gives a detector. That returns probabilities, and a score that rises with doubt.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_core.evidence.readout import likeliest_temperature

OodDetector = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
RIDGE = 1e-6  # of the mean variance, for features that never vary
NEIGHBOURS, IMAGES_PER_NEIGHBOUR = 10, 30


def max_softmax(logits: Tensor, _features: Tensor, temperature: float = 1) -> tuple[Tensor, Tensor]:
    """−maxₖ softmax(z / T)ₖ (Hendrycks and Gimpel, 2017)."""
    shares = (logits / temperature).softmax(1)
    return shares, -shares.amax(1)


def energy(logits: Tensor, _features: Tensor) -> tuple[Tensor, Tensor]:
    """−log Σₖ exp zₖ (Liu et al., 2020)."""
    return logits.softmax(1), -logits.logsumexp(1)


def fit_temperature(logits: Tensor, _features: Tensor, labels: Tensor) -> OodDetector:
    """``max_softmax`` at the temperature of the lowest NLL (Guo et al., 2017)."""
    temperature = likeliest_temperature(logits, labels)
    return lambda logits, features: max_softmax(logits, features, temperature)


def fit_mahalanobis(_logits: Tensor, features: Tensor, labels: Tensor) -> OodDetector:
    """minₖ (f − μₖ)ᵀ Σ⁻¹ (f − μₖ), with one covariance for all classes (Lee et al., 2018)."""
    present, classes = labels.unique(return_inverse=True)
    means = torch.stack([features[labels == each].mean(0) for each in present])
    centred = features - means[classes]
    variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
    whitening = axes / (variances.clamp(min=0) + RIDGE * features.var(0).mean() + 1e-30).sqrt()
    return lambda logits, features: (
        logits.softmax(1),
        torch.cdist(features @ whitening, means @ whitening).amin(1) ** 2,
    )


def fit_knn(_logits: Tensor, features: Tensor, _labels: Tensor) -> OodDetector:
    """The distance to the kth nearest unit vector (Sun et al., 2022). With few, k is under 10."""
    known, rank = (
        functional.normalize(features),
        min(NEIGHBOURS, math.ceil(len(features) / IMAGES_PER_NEIGHBOUR)),
    )
    return lambda logits, features: (
        logits.softmax(1),
        torch.cdist(functional.normalize(features), known).kthvalue(rank).values,
    )


@dataclass(frozen=True)
class Baseline:
    """It has a ``detector``, or is to be ``fit``: on images that are ``held_out``, or on any."""

    title: str
    score: str
    detector: OodDetector | None = None
    fit: Callable[[Tensor, Tensor, Tensor], OodDetector] | None = None
    held_out: bool = False


BASELINES = {
    "softmax": Baseline("Max softmax", "maximum probability", max_softmax),
    "temperature": Baseline("Temperature", "maximum probability", None, fit_temperature, True),
    "energy": Baseline("Energy", "energy", energy),
    "mahalanobis": Baseline("Mahalanobis", "distance", fit=fit_mahalanobis),
    "knn": Baseline("kNN", "distance", fit=fit_knn),
}
