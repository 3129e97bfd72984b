"""Fit the rivals that an evaluation's plan names."""

from dataclasses import replace
from functools import cache, partial

import torch

from uncertainty_core.analysis.measure import true_classes
from uncertainty_core.analysis.score import fitted_batches, observe_batch
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Observations
from uncertainty_core.clear.fit import fit_as_printed
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.ablations import PAPER, ablations, why_collapsed
from uncertainty_core.evaluation.baselines import BASELINES, Baseline
from uncertainty_core.evaluation.edl_variants import conflict_aware_edl, smoothed_edl
from uncertainty_core.evaluation.plan import Plan, RivalName
from uncertainty_core.evaluation.rivals import (
    Clear,
    Labelled,
    Rival,
    RivalSet,
    baseline_layers,
    baseline_rival,
    plain_network,
    title_of,
)
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.progress import Progress, Run

_EVIDENTIAL: dict[RivalName, Rival] = {
    "edl": plain_network,
    "s-edl": smoothed_edl,
    "c-edl": conflict_aware_edl,
}


def needs_calibration(model: Model, plan: Plan) -> bool:
    is_missing = "clear-paper" in plan.rivals and "paper" not in model.calibrations
    return is_missing or bool(plan.ablations)


def fitted_baselines(plan: Plan) -> list[Baseline]:
    return [BASELINES[name] for name in plan.rivals if name in BASELINES and BASELINES[name].fit]


def assemble(
    model: Model,
    plan: Plan,
    data: Dataset,
    held_out: Dataset,
    ordinary: Dataset,
    notes: list[str],
    run: Run,
    progress: Progress,
) -> RivalSet:
    """What must be fitted is fitted on ``data``, but a temperature on images that are ``held_out``.

    What then collapses on the other, ``ordinary`` images is left out, and ``notes`` says why.
    """
    calibrations = [*model.calibrations.values()]
    if plan.ablations or any(name.startswith("clear") for name in plan.rivals):
        calibrations.insert(0, model.calibrations.get("default") or model.calibration())
    watched = list(dict.fromkeys(x for each in calibrations for x in each.geometries))
    read = baseline_layers(model) if BASELINES.keys() & plan.rivals else []
    layers = list(dict.fromkeys([*watched, *read]))

    @cache
    def labelled(images: Dataset) -> Labelled:
        parts: list[Observations] = []
        for batch in fitted_batches(model, (item.read() for item in images.items)):
            progress("Fitting the rivals", len(parts) * model.batch_size / len(images))
            parts.append(run(observe_batch, model, batch, layers))
        return Observations.join(parts), torch.from_numpy(true_classes(model.spec, images))

    def observed(images: Dataset) -> Observations:
        seen = labelled(images)[0]
        return replace(seen, latents={layer: seen.latents[layer] for layer in watched})

    names, unseen = list(plan.rivals), partial(observed, ordinary)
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
        paper = paper or fit_as_printed(seen, labels, watched[-1], PAPER, PAPER.quantile)
        varied = ablations(plan.ablations, seen, labels, unseen(), notes, progress)
    if paper and "clear-paper" in names and (why := why_collapsed(paper, count, unseen())):
        names.remove("clear-paper")
        if not names:
            raise InputError(f"CLEAR as printed cannot be evaluated: {why}")
        notes.append(f"CLEAR as printed is left out: {why}")

    def rival(name: RivalName) -> Rival:
        if name in _EVIDENTIAL:
            return _EVIDENTIAL[name]
        if baseline := BASELINES.get(name):
            own = held_out if baseline.held_out else data
            return baseline_rival(model, baseline, partial(labelled, own))
        return Clear(paper if paper and name == "clear-paper" else model.calibration("default"))

    return RivalSet({title_of(model, name): rival(name) for name in names} | varied, layers)
