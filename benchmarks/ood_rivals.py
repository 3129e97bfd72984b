"""``doubtmap evaluate ood``, with pytorch-ood's Mahalanobis and nearest neighbours beside it.

pip install --no-deps pytorch-ood torchmetrics lightning-utilities
python benchmarks/ood_rivals.py MODEL ID OOD... [--attacked N] [--rival NAME]... [--out FILE]

Both read the layer before the scores, and are fitted on 4,000 training images.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_ood.detector import KNN, Mahalanobis

import uncertainty_core as uc
from uncertainty_core.analysis.measure import true_classes
from uncertainty_core.analysis.score import observe
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Observations
from uncertainty_core.cli.console import progress_display
from uncertainty_core.evaluation.plan import USUAL_RIVALS, Plan
from uncertainty_core.evaluation.report import Report
from uncertainty_core.evaluation.rivals import Rival, RivalScores, SharedPass
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.tasks.classification.evaluate import evaluate


def detectors(model: Model, train: Dataset) -> dict[str, Rival]:
    train = train.of(
        train.items[x] for x in np.random.default_rng(0).permutation(len(train))[:4000]
    )
    layer = list(model.calibration().geometries)[-1]
    seen = Observations.join(list(observe(model, (x.read() for x in train.items), [layer])))
    labels = torch.from_numpy(true_classes(model.spec, train))

    def rival(detector: Any) -> Rival:
        def judge(batch: SharedPass) -> RivalScores:
            distance = detector.predict_features(batch.seen.latents[layer].float())
            shares = model.spec.readout.probability(batch.seen.evidence)
            return RivalScores(shares, {"distance": distance.flatten().double()})

        detector.fit_features(seen.latents[layer].float(), labels)
        return judge

    return {"Mahalanobis": rival(Mahalanobis(None)), "Nearest neighbours": rival(KNN(None))}


def without(report: Report, methods: set[str]) -> Report:
    kept = {
        "methods": {name: x for name, x in report.methods.items() if name not in methods},
        "cells": [each for each in report.cells if each.method not in methods],
        "curves": [each for each in report.curves if each.method not in methods],
    }
    return report.model_copy(update=kept)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--attacked", type=int, default=200)
    parser.add_argument("--rival", action="append", default=[], help="beside the usual ones")
    parser.add_argument("--out", type=Path, help="for the Robustness page: without the two")
    arguments = parser.parse_args()
    model, (own, *foreign) = uc.load_model(arguments.model), map(read_dataset, arguments.sets)
    plan = Plan.of(
        rivals=(*USUAL_RIVALS, *arguments.rival),
        attacks=(("l2-pgd", None), ("evasion", None)),
        attacked=arguments.attacked,
    )
    others = detectors(model, own.part("train"))
    with progress_display() as progress:
        report = evaluate(model, own, foreign, plan, others=others, progress=progress)
    if arguments.out:
        arguments.out.write_bytes(without(report, set(others)).pack())
    print(report.summary().to_string(index=False, float_format="{:.4f}".format), *report.notes)
