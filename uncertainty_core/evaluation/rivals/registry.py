"""The methods that a plan names, ready to judge."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch

from uncertainty_core.analysis.measure import true_classes
from uncertainty_core.analysis.observe import fitted_batches, observe_batch
from uncertainty_core.analysis.score import Run
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Observations
from uncertainty_core.clear.fit import fit_as_printed
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.outcome import Outcome
from uncertainty_core.evaluation.plan import Plan, RivalName
from uncertainty_core.evaluation.rivals.clear import PAPER, Clear, ablations, why_collapsed
from uncertainty_core.evaluation.rivals.conflict_aware import conflict_aware_edl
from uncertainty_core.evaluation.rivals.protocol import Rival, SharedPass, plain_network
from uncertainty_core.evaluation.rivals.smoothed import smoothed_edl
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.image import Image
from uncertainty_core.networks.preprocessing import runs_of_one_size
from uncertainty_core.progress import Progress, silent

TITLES: dict[RivalName, str] = {
    "edl": "EDL",
    "s-edl": "S-EDL",
    "c-edl": "C-EDL",
    "clear-paper": "CLEAR paper",
    "clear-default": "CLEAR default",
}
_UNCALIBRATED: dict[RivalName, Rival] = {
    "edl": plain_network,
    "s-edl": smoothed_edl,
    "c-edl": conflict_aware_edl,
}


@dataclass(frozen=True, eq=False)
class RivalSet:
    """Methods by title, and the layers that any of them reads."""

    rivals: Mapping[str, Rival]
    layers: Sequence[str]


def title_of(model: Model, name: RivalName) -> str:
    return "Softmax" if name == "edl" and model.spec.softmax else TITLES[name]


def needs_calibration(model: Model, plan: Plan) -> bool:
    return bool(plan.ablations) or (
        "clear-paper" in plan.rivals and "paper" not in model.calibrations
    )


def assemble(
    model: Model,
    plan: Plan,
    data: Dataset,
    ordinary: Dataset,
    notes: list[str],
    run: Run,
    progress: Progress,
) -> RivalSet:
    """What the bundle lacks of the printed algorithm is calibrated on ``data``.

    What then collapses on the other, ``ordinary`` images is left out, and ``notes`` says why.
    """
    usual = model.calibrations.get("default") or model.calibration()
    layers = list(
        dict.fromkeys(x for each in (usual, *model.calibrations.values()) for x in each.geometries)
    )

    def observed(images: Dataset) -> Observations:
        parts: list[Observations] = []
        for batch in fitted_batches(model, (item.read() for item in images.items)):
            progress("Calibrating CLEAR as printed", len(parts) * model.batch_size / len(images))
            parts.append(run(observe_batch, model, batch, layers))
        return Observations.join(parts)

    names, unseen = list(plan.rivals), cache(partial(observed, ordinary))
    paper, varied = model.calibrations.get("paper"), dict[str, Rival]()
    count = len(paper.held_out if paper else data)
    if needs_calibration(model, plan):
        labels = torch.from_numpy(true_classes(model.spec, data))
        if labels.bincount(minlength=len(model.classes)).min() < 2:
            raise InputError(
                f"Calibrating CLEAR as printed needs 2 images of every class from {data.name}. "
                "Take more images, or leave out that rival and the ablations."
            )
        seen = observed(data)
        paper = paper or fit_as_printed(seen, labels, layers[-1], PAPER, PAPER.quantile)
        varied = ablations(plan.ablations, seen, labels, unseen(), notes, progress)
    if paper and "clear-paper" in names and (why := why_collapsed(paper, count, unseen())):
        names.remove("clear-paper")
        if not names:
            raise InputError(f"CLEAR as printed cannot be evaluated: {why}")
        notes.append(f"CLEAR as printed is left out: {why}")

    def rival(name: RivalName) -> Rival:
        if name in _UNCALIBRATED:
            return _UNCALIBRATED[name]
        return Clear(paper if paper and name == "clear-paper" else model.calibration("default"))

    return RivalSet({title_of(model, name): rival(name) for name in names} | varied, layers)


def judge(
    model: Model, images: Sequence[Image], rival_set: RivalSet, progress: Progress = silent
) -> dict[str, Outcome]:
    """Each method's time is its own work plus the forward pass that they share."""
    runs = runs_of_one_size([model.spec.preprocessing.fit(image) for image in images])
    parts = [_judge_run(model, fitted, rival_set, progress) for fitted in runs]
    return {title: Outcome.join([part[title] for part in parts]) for title in rival_set.rivals}


def _judge_run(
    model: Model, fitted: Sequence[Image], rival_set: RivalSet, progress: Progress
) -> dict[str, Outcome]:
    start = time.perf_counter()
    seen = observe_batch(model, fitted, rival_set.layers)
    shared, outcomes = time.perf_counter() - start, {}
    batch = SharedPass(model, fitted, seen, tick=lambda: progress("Scoring", 0))
    for title, rival in rival_set.rivals.items():
        start = time.perf_counter()
        found = rival(batch)
        each = (shared + time.perf_counter() - start) / len(fitted)
        scores = {name: values.numpy() for name, values in found.scores.items()}
        outcomes[title] = Outcome(scores, found.probability.numpy(), np.full(len(fitted), each))
    return outcomes
