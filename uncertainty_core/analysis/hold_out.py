"""Set whole units aside, such as subjects, so that none is on both sides."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from uncertainty_core.analysis.metrics import Array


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
