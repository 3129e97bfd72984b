"""The measures of an evaluation, with bootstrap intervals.

Each takes weights ``(1 + RESAMPLES, N)``: a row of ones for the figure itself, then for each
resample how often it drew each image. That makes all the resamples one sort and a few sums.
"""

import numpy as np

from uncertainty_core.analysis.metrics import Array

RESAMPLES = 200
BINS = 15


def resampled(units: Array, seed: int) -> Array:
    """Weights that draw whole units, such as subjects, with replacement."""
    _, unit_of = np.unique(units, return_inverse=True)
    count = unit_of.max() + 1
    drawn = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.concatenate([np.ones((1, count)), drawn]).astype(np.float32)[:, unit_of]


def mean(values: Array, weights: Array) -> Array:
    return weights @ values.astype(np.float64) / weights.sum(1)


def threshold(own: Array, foreign: Array) -> float:
    """The highest score to accept that gives the largest TPR − FPR (CLEAR appendix E.3)."""
    levels, kept, admitted = accepted_shares(
        own, foreign, *(np.ones((1, len(x))) for x in (own, foreign))
    )
    best = int(np.argmax((kept - admitted)[0, 1:]))
    return float(levels[best : best + 2].mean())


def accepted_shares(
    own: Array, foreign: Array, own_weights: Array, foreign_weights: Array
) -> tuple[Array, Array, Array]:
    """The distinct scores, and each side's share up to each of them, starting from none."""
    levels = np.unique(np.concatenate([own, foreign]))

    def shares(scores: Array, weights: Array) -> Array:
        order = scores.argsort()
        running = np.pad(weights[:, order].cumsum(1, np.float64), ((0, 0), (1, 0)))
        ends = np.searchsorted(scores[order], levels, side="right")
        return running[:, np.append(0, ends)] / running[:, -1:].clip(1e-30)

    return levels, shares(own, own_weights), shares(foreign, foreign_weights)


def separation(
    own: Array, foreign: Array, own_weights: Array, foreign_weights: Array
) -> dict[str, Array]:
    """AUPR has the foreign side positive. FPR95 is its share accepted along with 95% of ours."""
    _, kept, admitted = accepted_shares(own, foreign, own_weights, foreign_weights)
    flagged = (1 - admitted[:, :-1]) * foreign_weights.sum(1, keepdims=True)
    alarms = (1 - kept[:, :-1]) * own_weights.sum(1, keepdims=True)
    steps = np.diff(admitted)
    return {
        "AUROC": (steps * (kept[:, 1:] + kept[:, :-1]) / 2).sum(1),
        "AUPR": (steps * flagged / (flagged + alarms).clip(1e-30)).sum(1),
        "FPR95": admitted[np.arange(len(kept)), (kept >= 0.95 - 1e-9).argmax(1)],
    }


def classification(probabilities: Array, labels: Array, weights: Array) -> dict[str, Array]:
    confidence, correct = probabilities.max(1), probabilities.argmax(1) == labels
    in_bin = confidence_bins(confidence)[:, None] == np.arange(BINS)
    gaps = weights @ (in_bin * (confidence - correct)[:, None])
    return {
        "accuracy": mean(correct, weights),
        "NLL": mean(-np.log(probabilities[np.arange(len(labels)), labels]), weights),
        "calibration error": np.abs(gaps).sum(1) / weights.sum(1),
    }


def regression(predictions: Array, targets: Array, weights: Array) -> dict[str, Array]:
    errors = predictions - targets
    return {"MAE": mean(np.abs(errors), weights), "RMSE": mean(errors**2, weights) ** 0.5}


def correlation(x: Array, y: Array, weights: Array) -> Array:
    """Pearson's."""

    def covariance(a: Array, b: Array) -> Array:
        return mean(a * b, weights) - mean(a, weights) * mean(b, weights)

    return covariance(x, y) / np.sqrt((covariance(x, x) * covariance(y, y)).clip(1e-30))


def confidence_bins(confidence: Array) -> Array:
    return np.minimum((confidence * BINS).astype(int), BINS - 1)
