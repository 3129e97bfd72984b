"""Write the two manifests that the glioma model is trained from, beside the two sets' folders.

    python recipes/glioma_splits.py FOLDER_WITH_glioma_mri_AND_no_tumour_mri

In some-sites.csv, one hospital and five sites without tumours are the test. In all-sites.csv they
join the training. Both calibrate on the same people, whom neither run trains on.
"""

import sys
from pathlib import Path

import pandas as pd

TEST_SITES = ["CS", "ljubljana", "amsterdam_uva", "boston", "philips_qa", "utrecht"]
CALIBRATION_SITES = ["indiana", "mne"]  # so that what is ordinary includes an unseen scanner
CALIBRATE_ON_EVERY = {"glioma_mri": 8, "no_tumour_mri": 6}
SEQUENCES = {"flair": "FLAIR", "t1": "T1", "t1c": "contrast T1", "t2": "T2"}


def listed(folder: Path) -> pd.DataFrame:
    table = pd.read_csv(folder / "slices.csv")
    for column in {"path", "mask"} & set(table):
        table[column] = f"{folder.name}/" + table[column]
    # A second visit is a scan of its own, which the manifest would take for the same slices.
    table = table[~table.duplicated(["subject", "sequence", "slice"], keep="last")]
    others = table["subject"][~table["site"].isin(TEST_SITES + CALIBRATION_SITES)]
    held_out = sorted(set(others))[:: CALIBRATE_ON_EVERY[folder.name]]
    is_held_out = table["subject"].isin(held_out) | table["site"].isin(CALIBRATION_SITES)
    return table.assign(split=is_held_out.map({True: "val", False: "train"}))


def main(folder: Path) -> None:
    table = pd.concat([listed(folder / name) for name in CALIBRATE_ON_EVERY], ignore_index=True)
    table["sequence"] = table["sequence"].map(SEQUENCES)
    columns = ["path", "mask", "subject", "sequence", "slice", "split"]
    table[columns].to_csv(folder / "all-sites.csv", index=False)
    table.loc[table["site"].isin(TEST_SITES), "split"] = "test"
    table[columns].to_csv(folder / "some-sites.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
