"""Write CLEAR's three regression tasks, each as an in-distribution table and a foreign one.

python recipes/split_tables.py DATA_FOLDER OUT_FOLDER

The paper gives no cut-offs. Here the outer tenths of price, and of frequency, are foreign.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def with_splits(table: pd.DataFrame) -> pd.DataFrame:
    """60% to train on, 20% to calibrate on and 20% to test. Identical rows stay together."""
    twins = table.groupby(list(table.columns[:-1])).ngroup().to_numpy()
    fifths = np.random.default_rng(0).permutation(twins.max() + 1)[twins] % 5
    return table.assign(split=np.array(["train", "train", "train", "val", "test"])[fifths])


def middle_and_ends(table: pd.DataFrame, column: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    middle = table[column].between(*table[column].quantile([0.1, 0.9]))
    return table[middle], table[~middle]


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    white, red, houses, airfoil = (
        pd.read_csv(data / f"{name}.csv").dropna()
        for name in (
            "winequality_white",
            "winequality_red",
            "california_housing",
            "airfoil_self_noise",
        )
    )
    tasks = {
        ("white-wine", "red-wine"): (white, red),
        ("california", "extreme-prices"): middle_and_ends(houses, "median_house_value"),
        ("airfoil", "extreme-frequencies"): middle_and_ends(airfoil, "frequency_hz"),
    }
    out.mkdir(parents=True, exist_ok=True)
    for (own, foreign), (familiar, strange) in tasks.items():
        with_splits(familiar).to_csv(out / f"{own}.csv", index=False)
        strange.to_csv(out / f"{foreign}.csv", index=False)
