"""Every baseline beside CLEAR, on four small softmax networks that learn 20,000 digits each.

python benchmarks/ood_rivals.py MNIST FOREIGN_SET...
"""

import sys
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from digit_networks import digits, trained

import uncertainty_core as uc

TRAINED_ON = 20_000


def main(mnist: str, *foreign: str) -> None:
    pixels, labels = digits(mnist, "train")
    networks = [trained(pixels[:TRAINED_ON], labels[:TRAINED_ON], seed) for seed in range(4)]
    wrap = partial(uc.wrap, output="logits", size=28, classes=list("0123456789"))
    rivals: list[Any] = ["softmax", "temperature", "energy", "mahalanobis", "knn", "clear-default"]
    rivals.append(replace(wrap(networks), name="Ensemble of 4"))
    rivals.append(replace(wrap(networks[0], dropout=20), name="20 dropout passes"))
    model = wrap(networks[0], (pixels[-4000:], labels[-4000:]))
    sets = {Path(each).stem: each for each in foreign}
    table = uc.evaluate_ood(model, mnist, sets, rivals, images=4000).table
    print(table.to_string(index=False, float_format="{:.4f}".format))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
