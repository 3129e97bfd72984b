"""The methods that a plan names, ready to judge: the baselines, CLEAR and its ablations."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from uncertainty_core.analysis.measure import true_classes
from uncertainty_core.analysis.metrics import Arrays
from uncertainty_core.analysis.score import fitted_batches, observe_batch
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Calibration, Observations, Settings
from uncertainty_core.clear.fit import fit_as_printed
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation import baselines
from uncertainty_core.evaluation.baselines import Rival, RivalScores, SharedPass
from uncertainty_core.evaluation.plan import Ablation, Plan, RivalName
from uncertainty_core.evaluation.sets import Outcomes, RivalOutcome, as_arrays, join_batches
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.image import Image
from uncertainty_core.networks.layers import layer_name
from uncertainty_core.preprocessing.fitting import runs_of_one_size
from uncertainty_core.progress import Progress, Run, silent

T = TypeVar("T")
PAPER = Settings(preset="paper")
ABLATIONS: dict[Ablation, tuple[str, Sequence[float]]] = {
    "views": ("V", (2, 3, 5, 10)),
    "tau": ("τ", (0.01, 0.05, 0.2, 1)),
    "delta": ("δ", (1, 5, 10, 20, 50)),
    "quantile": ("quantile", (0.1, 0.25, 0.5, 0.75, 0.95)),
}
COLLAPSED_CONFLICT = 0.5  # as printed, under 1% of the evidence is then kept
ENOUGH_PER_FEATURE = 3  # cases of a group, for a covariance that holds for new cases too
TITLES: dict[RivalName, str] = {
    "edl": "EDL",
    "s-edl": "S-EDL",
    "c-edl": "C-EDL",
    "clear-paper": "CLEAR paper",
    "clear-default": "CLEAR default",
}
_BASELINES: dict[RivalName, Rival] = {
    "edl": baselines.plain_network,
    "s-edl": baselines.smoothed_edl,
    "c-edl": baselines.conflict_aware_edl,
}


@dataclass(frozen=True, eq=False)
class Clear:
    calibration: Calibration
    every_score: bool = True

    def __call__(self, batch: SharedPass) -> RivalScores:
        check = self.calibration.check(batch.seen)
        found = baselines.uncertainty_scores(batch.model, batch.seen.evidence, check.scale[:, None])
        paper = self.calibration.settings.preset == "paper"
        own = {"differential entropy" if paper else "ood_score": check.ood_score}
        return RivalScores(found.answers, {**own, **found.scores} if self.every_score else own)


def why_collapsed(printed: Calibration, count: int, ordinary: Observations) -> str | None:
    """Why CLEAR as printed says nothing, if the ``count`` cases that it was fitted on are too few.

    With fewer per group than features, the covariances are singular. With not many more, they may
    still put new, ``ordinary`` cases in conflict.
    """
    (geometry,) = printed.geometries.values()
    least = geometry.means.numel()
    if count >= ENOUGH_PER_FEATURE * least:
        return None
    if count > least and printed.check(ordinary).conflict.median() <= COLLAPSED_CONFLICT:
        return None
    groups, width = geometry.means.shape
    return (
        f"{count:,} calibration cases are too few for {groups:,} covariances of {width:,} "
        f"features. Calibrate on more; {ENOUGH_PER_FEATURE * least:,} are enough."
    )


def ablations(
    names: Sequence[Ablation],
    seen: Observations,
    labels: Tensor,
    ordinary: Observations,
    notes: list[str],
    progress: Progress,
) -> dict[str, Rival]:
    """The printed algorithm with one thing changed at a time (appendices C.3 and C.8)."""
    last, changes = list(seen.latents)[-1], dict[str, tuple[str, Settings, float]]()
    for name in names:
        if name == "layer":
            for layer in seen.latents:
                changes[f"layer = {layer_name(layer)}"] = layer, PAPER, PAPER.quantile
            continue
        symbol, values = ABLATIONS[name]
        for value in values:
            settings = PAPER if name == "quantile" else PAPER.model_copy(update={name: value})
            quantile = value if name == "quantile" else PAPER.quantile
            changes[f"{symbol} = {value:g}"] = last, settings, quantile
    for layer in dict.fromkeys(layer for layer, *_ in changes.values()):
        printed = fit_as_printed(seen, labels, layer, PAPER, PAPER.quantile)
        if why := why_collapsed(printed, len(labels), ordinary):
            notes.append(f"The ablations in the layer {layer_name(layer)} are left out: {why}")
            changes = {title: x for title, x in changes.items() if x[0] != layer}
    rivals: dict[str, Rival] = {}
    for title, change in changes.items():
        progress("Calibrating the ablations", len(rivals) / len(changes))
        rivals[title] = Clear(fit_as_printed(seen, labels, *change), every_score=False)
    return rivals


@dataclass(frozen=True, eq=False)
class RivalSet:
    """Methods by title, and the layers that any of them reads."""

    rivals: Mapping[str, Rival]
    layers: Sequence[str]


def title_of(model: Model, name: RivalName) -> str:
    return model.spec.readout.title if name == "edl" else TITLES[name]


def needs_calibration(model: Model, plan: Plan) -> bool:
    is_missing = "clear-paper" in plan.rivals and "paper" not in model.calibrations
    return is_missing or bool(plan.ablations)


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
    watched = (x for each in (usual, *model.calibrations.values()) for x in each.geometries)
    layers = list(dict.fromkeys(watched))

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
        if name in _BASELINES:
            return _BASELINES[name]
        return Clear(paper if paper and name == "clear-paper" else model.calibration("default"))

    return RivalSet({title_of(model, name): rival(name) for name in names} | varied, layers)


def judge(
    model: Model, images: Sequence[Image], rival_set: RivalSet, progress: Progress = silent
) -> Outcomes:
    def forward(fitted: Sequence[Image]) -> SharedPass:
        seen = observe_batch(model, fitted, rival_set.layers)
        return SharedPass(model, fitted, seen, tick=lambda: progress("Scoring", 0))

    runs = runs_of_one_size([model.spec.preprocessing.fit(image) for image in images])
    return join_batches([timed(partial(forward, fitted), rival_set.rivals) for fitted in runs])


def timed(forward: Callable[[], T], rivals: Mapping[str, Callable[[T], RivalScores]]) -> Arrays:
    """A batch's outcomes. A method's time is its own work plus the shared ``forward`` pass."""
    start, batch = time.perf_counter(), forward()
    shared, outcomes = time.perf_counter() - start, {}
    for title, rival in rivals.items():
        start, found = time.perf_counter(), rival(batch)
        count = len(found.answers)
        each = (shared + time.perf_counter() - start) / count
        scores = {name: values.numpy() for name, values in found.scores.items()}
        outcomes[title] = RivalOutcome(scores, found.answers.numpy(), np.full(count, each))
    return as_arrays(outcomes)
