"""SigLIP with five of Imagenette's classes typed: is it right, and does vacuity find the rest?

python benchmarks/typed_classes.py IMAGENETTE
"""

import sys
import time

import numpy as np

import uncertainty_core as uc
from uncertainty_core.analysis.metrics import auroc
from uncertainty_core.inputs.datasets.read import read_dataset

NAME, PER_CLASS = "google/siglip-base-patch16-224", 20
WORDS = [
    *("a fish", "a dog", "a cassette player", "a chain saw", "a church"),
    *("a French horn", "a garbage truck", "a gas pump", "a golf ball", "a parachute"),
]


def main(path: str) -> None:
    test = read_dataset(path).part("test")
    items = [
        x for name in test.classes for x in [y for y in test.items if y.label == name][:PER_CLASS]
    ]
    truth, seconds = np.array([WORDS[test.classes.index(str(x.label))] for x in items]), []
    for words in (WORDS[:5], WORDS[5:]):
        start, model = time.perf_counter(), uc.load_model(NAME, classes=words)
        seconds.append(time.perf_counter() - start)
        table, is_listed = uc.score(model, (x.read() for x in items)), np.isin(truth, words)
        right, found = (
            (table["label"] == truth)[is_listed].mean(),
            auroc(table["vacuity"], ~is_listed),
        )
        print(f"{', '.join(words)}: {right:.1%} right; vacuity finds the others, AUROC {found:.3f}")
    print(f"New words take {seconds[1] / seconds[0]:.2f} times the first loading.")


if __name__ == "__main__":
    main(*sys.argv[1:])
