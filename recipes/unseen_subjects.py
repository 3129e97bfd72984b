"""Write a manifest of the slices that the alzheimer model was neither trained nor calibrated on.

python recipes/unseen_subjects.py ALZHEIMER_FOLDER OUT.csv
"""

import sys
from pathlib import Path

import pandas as pd

from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.split import divide

if __name__ == "__main__":
    folder, recipe = (
        Path(sys.argv[1]).resolve(),
        Recipe.of(Path(__file__).with_name("alzheimer.toml")),
    )
    data = read_dataset(folder, groups=folder / "subjects.csv").renamed(recipe.rename)
    rows = [(folder / x.name, x.label, x.subject) for x in divide(data, recipe).test.items]
    pd.DataFrame(rows, columns=["path", "label", "subject"]).to_csv(sys.argv[2], index=False)
