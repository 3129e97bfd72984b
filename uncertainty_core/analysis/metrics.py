"""Statistics for model cards."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Interval = tuple[float, float]

RESAMPLES = 500


def auroc(scores: Array, positive: Array) -> float:
    """The chance that a positive scores higher than a negative; NaN if either is missing."""
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(positive, scores)) if 0 < positive.sum() < len(positive) else np.nan


def calibration_error(confidence: Array, correct: Array, bins: int = 15) -> float:
    """Expected calibration error over bins of equal width."""
    which = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(which, weights=confidence - correct)).sum() / len(confidence))


def share_interval(hits: Array, units: Array) -> Interval:
    """95% interval for a share: Wilson's for independent images, else a bootstrap over units."""
    if len(np.unique(units)) < len(units):
        return bootstrap_interval(lambda rows: float(hits[rows].mean()), units)
    count, share, z = len(hits), float(hits.mean()), 1.96
    centre = share + z**2 / (2 * count)
    half = z * (share * (1 - share) / count + z**2 / (4 * count**2)) ** 0.5
    return (centre - half) / (1 + z**2 / count), (centre + half) / (1 + z**2 / count)


def bootstrap_interval(statistic: Callable[[Array], float], units: Array) -> Interval:
    """95% percentile interval of ``statistic(rows)``, resampling whole units such as subjects."""
    _, unit_of = np.unique(units, return_inverse=True)
    count, rows, random = unit_of.max() + 1, np.arange(len(units)), np.random.default_rng(0)
    values = [
        statistic(
            rows.repeat(np.bincount(random.integers(count, size=count), minlength=count)[unit_of])
        )
        for _ in range(RESAMPLES)
    ]
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return float(low), float(high)
