"""Statistics by independent units, such as subjects: splits, measures and bootstrap intervals.

Each takes weights ``(1 + RESAMPLES, N)``: a row of ones for the estimate itself, then for each
resample how often it drew each image. That makes all the resamples one sort and a few sums.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]

RESAMPLES = 200
BINS = 15


def resampled(units: Array, seed: int) -> Array:
    """Weights that draw whole units, such as subjects, with replacement."""
    _, unit_of = np.unique(units, return_inverse=True)
    count = unit_of.max() + 1
    drawn = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.concatenate([np.ones((1, count)), drawn]).astype(np.float32)[:, unit_of]


def interval(values: Array) -> tuple[float, float]:
    """The 95% interval of an estimate that is followed by its resamples."""
    low, high = np.nanpercentile(values[1:], [2.5, 97.5])
    return float(low), float(high)


def share_interval(hits: Array, units: Array) -> tuple[float, float]:
    """Wilson's for independent images, and else a bootstrap over units."""
    from scipy.stats import binomtest

    if len(np.unique(units)) < len(units):
        return interval(mean(hits, resampled(units, 0)))
    return tuple(binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson"))


def auroc(scores: Array, positive: Array) -> float:
    """The chance that a positive scores higher than a negative; NaN if either is missing."""
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(positive, scores)) if 0 < positive.sum() < len(positive) else np.nan


def mean(values: Array, weights: Array) -> Array:
    return weights @ values.astype(np.float64) / weights.sum(1)


def threshold(own: Array, foreign: Array) -> float:
    """The highest score to accept that gives the largest TPR − FPR (CLEAR appendix E.3)."""
    weights = np.ones((1, len(own))), np.ones((1, len(foreign)))
    levels, kept, admitted = accepted_shares(own, foreign, *weights)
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


def separation(own: Array, foreign: Array, own_weights: Array, foreign_weights: Array) -> Arrays:
    """OOD detection metrics. ``foreign`` is positive; FPR95 is its share kept at 95% of ``own``."""
    _, kept, admitted = accepted_shares(own, foreign, own_weights, foreign_weights)
    flagged = (1 - admitted[:, :-1]) * foreign_weights.sum(1, keepdims=True)
    alarms = (1 - kept[:, :-1]) * own_weights.sum(1, keepdims=True)
    steps = np.diff(admitted)
    return {
        "AUROC": (steps * (kept[:, 1:] + kept[:, :-1]) / 2).sum(1),
        "AUPR": (steps * flagged / (flagged + alarms).clip(1e-30)).sum(1),
        "FPR95": admitted[np.arange(len(kept)), (kept >= 0.95 - 1e-9).argmax(1)],
    }


def classification(probabilities: Array, labels: Array, weights: Array) -> Arrays:
    confidence, correct = probabilities.max(1), probabilities.argmax(1) == labels
    given = probabilities[np.arange(len(labels)), labels].clip(1e-300)
    return {
        "accuracy": mean(correct, weights),
        "NLL": mean(-np.log(given), weights),
        "calibration error": calibration_error(confidence, correct, weights),
    }


def calibration_error(confidence: Array, correct: Array, weights: Array) -> Array:
    """Expected calibration error (ECE), over bins of equal width."""
    in_bin = confidence_bins(confidence)[:, None] == np.arange(BINS)
    return np.abs(weights @ (in_bin * (confidence - correct)[:, None])).sum(1) / weights.sum(1)


def regression(predictions: Array, targets: Array, weights: Array) -> Arrays:
    errors = predictions - targets
    return {"MAE": mean(np.abs(errors), weights), "RMSE": mean(errors**2, weights) ** 0.5}


def correlation(x: Array, y: Array, weights: Array) -> Array:
    """Pearson's."""

    def covariance(a: Array, b: Array) -> Array:
        return mean(a * b, weights) - mean(a, weights) * mean(b, weights)

    return covariance(x, y) / np.sqrt((covariance(x, x) * covariance(y, y)).clip(1e-30))


def confidence_bins(confidence: Array) -> Array:
    return np.minimum((confidence * BINS).astype(int), BINS - 1)


def held_out(
    units: Array, share: float, seed: int | Generator, classes: Array | None = None
) -> Array:
    """A mask of ``share`` of each class's units: at least one, but never the last."""
    held = [
        own[: min(max(1, round(share * len(own))), len(own) - 1)]
        for own in shuffled_units(units, seed, classes)
    ]
    return np.isin(units, np.concatenate(held))


def shuffled_units(units: Array, seed: int | Generator, classes: Array | None) -> list[Array]:
    """For each class, its units in random order. A unit has the commonest class of its rows."""
    random = np.random.default_rng(seed)
    if classes is None:
        return [random.permutation(np.unique(units))]
    rows = pd.DataFrame({"unit": units, "label": classes}).groupby(["unit", "label"], sort=False)
    commonest = rows.size().sort_values(ascending=False, kind="stable").reset_index()
    by_class = commonest.drop_duplicates("unit").sort_values("unit").groupby("label", sort=False)
    return [random.permutation(own.to_numpy()) for _, own in by_class["unit"]]
