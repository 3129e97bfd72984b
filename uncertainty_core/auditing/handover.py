"""Selective prediction: a threshold on belief that bounds the error among accepted images."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from uncertainty_core.analysis.metrics import Array
from uncertainty_core.analysis.score import flagged
from uncertainty_core.errors import InputError

RISK = 0.05  # that the promise is false
STARTS = (0.5, 0.9, 0.12, 0.03)  # shares of the images, at which a walk down them begins


@dataclass(frozen=True, eq=False)
class Handover:
    """A rule, and how the labelled images fare under it.

    Attributes:
        least_belief: Infinite if no threshold can be promised.
        wrong: For each familiar labelled image, the surest first.
        labelled: How many there are with the unfamiliar ones, and how many are ``accepted``.
    """

    error: float
    least_belief: float
    wrong: Array
    labelled: int
    accepted: int

    @property
    def needed(self) -> int:
        return labels_needed(self.error)

    def accepts(self, scores: pd.DataFrame) -> Array:
        return ((scores["belief"] >= self.least_belief) & ~flagged(scores)).to_numpy(bool)

    def risk_and_coverage(self) -> tuple[Array, Array]:
        """The error among the surest images, and their share of all labelled ones."""
        counts = np.arange(1, len(self.wrong) + 1)
        return self.wrong.cumsum() / counts, counts / self.labelled


def checked_error(error: float) -> float:
    if not (isinstance(error, float | np.floating) and 0 < error < 1):
        raise InputError(f"An error of {error!r} is no share between 0 and 1. For 2%, give 0.02.")
    return float(error)


def labels_needed(error: float) -> int:
    """So many accepted images, all of them right, are the fewest that can show the limit."""
    return math.ceil(math.log(RISK) / math.log1p(-error))


def upper_bound(errors: Array, counts: Array, risk: float = RISK) -> Array:
    """Clopper and Pearson's one-sided bound on an error rate."""
    return np.where(errors < counts, betaincinv(errors + 1, (counts - errors).clip(1), 1 - risk), 1)


def fit_handover(scores: pd.DataFrame, wrong: Array, error: float) -> Handover:
    """By fixed-sequence testing: walk down from the surest, until the bound first passes ``error``.

    A walk that starts early may be ended by a stray mistake, and one that starts late may never
    begin. So there are up to four, which share the risk, and the one that gets furthest counts.
    """
    is_familiar = ~flagged(scores).to_numpy()
    beliefs = scores["belief"].to_numpy()[is_familiar]
    order = np.argsort(-beliefs, kind="stable")
    beliefs, wrong = beliefs[order], wrong[is_familiar][order]
    counts = np.flatnonzero(np.diff(beliefs, append=-1)) + 1  # no threshold parts equal beliefs
    needed, sizes = labels_needed(error), [share * len(beliefs) for share in STARTS]
    starts = [max(needed, sizes[0]), *(size for size in sizes[1:] if size >= 2 * needed)]
    holds = upper_bound(wrong.cumsum()[counts - 1], counts, RISK / len(starts)) <= error
    walks = (counts[counts >= x][np.cumprod(holds[counts >= x]) > 0] for x in starts)
    accepted = int(max(walk.max(initial=0) for walk in walks))
    least = float(beliefs[accepted - 1]) if accepted else math.inf
    return Handover(error, least, wrong, len(scores), accepted)
