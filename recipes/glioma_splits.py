"""Write the two manifests that the glioma model is trained from, beside the set's own.

    python recipes/glioma_splits.py glioma_mri/slices.csv

In two-hospitals.csv, one hospital is the test. In all-hospitals.csv it joins the training. Both
calibrate on the same patients, whom neither run trains on.
"""

import sys
from pathlib import Path

import pandas as pd

TEST_SITE = "CS"
CALIBRATE_ON_EVERY = 8


def main(manifest: Path) -> None:
    table = pd.read_csv(manifest).drop(columns="class")
    is_test = table.pop("site") == TEST_SITE
    held_out = sorted(set(table["subject"][~is_test]))[::CALIBRATE_ON_EVERY]
    table["split"] = table["subject"].isin(held_out).map({True: "val", False: "train"})
    table.to_csv(manifest.with_name("all-hospitals.csv"), index=False)
    table.loc[is_test, "split"] = "test"
    table.to_csv(manifest.with_name("two-hospitals.csv"), index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
