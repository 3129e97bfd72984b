"""From a table or a manifest to a trained, calibrated and measured regressor."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from uncertainty_core.analysis import metrics
from uncertainty_core.analysis.measure import bootstrapped, separation, share
from uncertainty_core.analysis.metrics import Array, held_out
from uncertainty_core.bundles.architecture import build_network
from uncertainty_core.bundles.spec import Measure, Provenance
from uncertainty_core.clear.bins import bin_edges, bin_of
from uncertainty_core.clear.calibration import MIN_HELD_OUT, UNCALIBRATED, Observations, Settings
from uncertainty_core.clear.fit import TRAINED_ON, fit_calibration
from uncertainty_core.errors import InputError, capture_warnings, warn
from uncertainty_core.evidence.nig import REGRESSION_LOSSES, Nig
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.networks.layers import survey_layers
from uncertainty_core.progress import renamed, share_of
from uncertainty_core.tasks.regression.cases import Cases, cases_for
from uncertainty_core.tasks.regression.estimate import LEVEL, score_cases
from uncertainty_core.tasks.regression.regressor import (
    Column,
    PictureInput,
    Regressor,
    RegressorSpec,
    Standardise,
    nig_of,
    row_network,
)
from uncertainty_core.training.backbone import choose_backbone
from uncertainty_core.training.batches import Batch, batch_count
from uncertainty_core.training.calibrate import FOLDS, MAX_TRAINED_ON
from uncertainty_core.training.checkpoints import TrainingRun
from uncertainty_core.training.input_format import image_statistics
from uncertainty_core.training.optimise import (
    Objective,
    TrainingProblem,
    feature_batches,
    fit_network,
    optimise,
    round_weights,
    with_schedule,
)
from uncertainty_core.training.pictures import decode_pictures
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.split import Splits

STEPS = 3000
MAX_EPOCHS = 200
HIDDEN = (64, 64)
MIN_UNITS = 30
MIN_AVERAGED = 20  # so that a typical input is nobody's own


def for_regression(recipe: Recipe) -> Recipe:
    recipe = recipe.with_defaults(loss="der")
    if recipe.loss not in REGRESSION_LOSSES:
        raise InputError(f'The loss "{recipe.loss}" is for classes. Choose der or ur-ern.')
    if recipe.method != "edl" or recipe.presets != ("default",):
        raise InputError("--method and --preset are for classifiers. Leave them out.")
    return recipe


def regression_objective(spec: RegressorSpec, recipe: Recipe) -> Objective:
    loss = REGRESSION_LOSSES["ur-ern" if recipe.loss == "ur-ern" else "der"]
    return lambda scores, y, _: loss(nig_of(spec, scores), y, recipe.evidence_weight).mean()


def fit_rows(
    spec: RegressorSpec, rows: Tensor, targets: Tensor, recipe: Recipe, run: TrainingRun
) -> nn.Module:
    """A network for ``(N, width)`` rows and their ``(N, D)`` targets, in the network's units."""
    torch.manual_seed(recipe.seed)
    network, steps = row_network(spec), batch_count(len(rows), recipe)
    standardise, head = network.children()
    assert isinstance(standardise, Standardise)
    standardise.centre[:], spread = rows.mean(0), rows.std(0)
    standardise.spread[:] = torch.where(spread > 0, spread, 1)
    batches = partial(feature_batches, standardise(rows).to(run.device), targets, steps, recipe)
    recipe = recipe.unless_given(epochs=min(MAX_EPOCHS, max(20, math.ceil(STEPS / steps))))
    run = run.on([recipe.model_dump_json(), rows.numpy().tobytes(), targets.numpy().tobytes()])
    network.to(run.device)
    optimise(nn.Identity(), head, batches, steps, regression_objective(spec, recipe), recipe, run)
    round_weights(network)
    return network.eval()


def row_layers(spec: RegressorSpec) -> list[str]:
    """What enters each linear layer. A box's thousands of features are too many to watch."""
    names = [*(f"hidden{n + 1}" for n in range(len(spec.hidden))), "scores"]
    return [f"head.{name}:input" for name in names[len(spec.columns) < 2 :]]


@torch.no_grad()
def calibrate_regressor(
    model: Regressor,
    batches: Iterable[Tensor],
    layers: Sequence[str],
    values: Tensor,
    targets: Tensor,
    units: Array,
) -> Regressor:
    """Fit CLEAR, and widen the intervals, which a network fits to its smaller training errors.

    Args:
        batches, values: The held-out cases followed by training ones, and what CLEAR bins each by.
        targets, units: Of the held-out cases alone. Targets are ``(N, D)``, standardised.
    """
    nigs, parts = zip(*(model.read_out(inputs, layers) for inputs in batches), strict=True)
    _, unit_of = np.unique(units, return_inverse=True)
    dealt = np.random.default_rng(0).permutation(unit_of.max() + 1)[unit_of] % FOLDS
    folds = torch.tensor([*dealt.tolist(), *[TRAINED_ON] * (len(values) - len(dealt))])
    bins = bin_of(values, values.new_tensor(model.spec.edges))
    clear = fit_calibration(Observations.join(parts), bins, folds, Settings())

    nig = Nig(*(torch.cat(each)[: len(targets)] for each in zip(*nigs, strict=True)))
    ratios = (targets - nig.gamma).abs() / nig.half_width(LEVEL)
    widening = max(1e-3, ratios.quantile(LEVEL, interpolation="higher").item())
    return replace(model, calibration=clear).with_spec(widening=widening)


def train_regressor(
    cases: Cases, target: str, recipe: Recipe, run: TrainingRun, ood_sets: Sequence[str] = ()
) -> Regressor:
    """Split, train, calibrate and measure. ``ood_sets`` are only measured against."""
    recipe = for_regression(recipe)
    parts = _divide(cases, target, recipe)
    train, held, truth = parts.train, parts.calibration, torch.from_numpy(parts.train.targets)

    def standardised(part: Cases) -> Tensor:
        return (torch.from_numpy(part.targets) - truth.mean()) / truth.std()

    sizes = len(train), len(held), len(parts.test)
    split = "{:,} to train on, {:,} to calibrate on and {:,} to test.".format(*sizes)
    common: dict[str, Any] = {
        "task": "regression",
        "target": target,
        "centre": truth.mean().item(),
        "spread": truth.std().item(),
        "edges": bin_edges(standardised(held)).tolist(),  # CLEAR §4.1: the calibration set's
        "about": recipe.about_data(cases.name),
        "provenance": Provenance(split=split, recipe=recipe.chosen() | {"loss": recipe.loss}),
    }
    with torch.random.fork_rng(devices=[]):
        learn = _train_on_rows if cases.columns else _train_on_pictures
        model, layers = learn(common, train, standardised(train), recipe, run)
    known = train.take(np.random.default_rng(0).permutation(len(train))[:MAX_TRAINED_ON])
    report, total = renamed(run.progress, "Reading latents"), len(held) + len(known)
    batches = chain(
        held.batches(model, share_of(report, 0, len(held), total)),
        known.batches(model, share_of(report, len(held), len(known), total)),
    )
    values = torch.cat([standardised(held), standardised(known)])
    targets = values[: len(held), None]
    model = calibrate_regressor(
        model, batches, recipe.layers or layers, values, targets, held.units
    )
    return model.with_spec(measures=_measures(model, *parts.for_measuring, ood_sets))


def split_as_in_training(spec: RegressorSpec, cases: Cases) -> Cases:
    """``cases`` as they were divided, if they are what the model learnt from; else as they are.

    A bundle keeps no rows, but only that table gives its training targets' mean and deviation.
    """
    try:
        with capture_warnings():
            parts = _divide(cases, spec.target, Recipe.of(**spec.provenance.recipe))
    except InputError:
        return cases
    truth = torch.from_numpy(parts.train.targets)
    if not np.allclose([truth.mean(), truth.std()], [spec.centre, spec.spread], 1e-9, 0):
        return cases
    if not parts.test:
        raise InputError(
            f"The model was trained and calibrated on all of {cases.name}. Give cases that it has "
            "not seen, or mark some as test in a split column and train it again."
        )
    held = [np.isin(cases.names, part.names) for part in (parts.test, parts.calibration)]
    return replace(cases, splits=np.select(held, ["test", "val"], "train"))


def _divide(cases: Cases, target: str, recipe: Recipe) -> Splits[Cases]:
    splits, units = cases.splits.astype("U5"), cases.units
    splits[splits == ""] = "train"
    if len(set(zip(units, splits, strict=True))) > len(set(units)):
        warn(
            f"{cases.name} has subjects or identical rows in more than one split, so it was split "
            "anew."
        )
        splits[:] = "train"
    if cases.targets is None or len(set(units[splits == "train"])) < MIN_UNITS:
        raise InputError(
            f"{cases.name} needs {MIN_UNITS} different cases with a {target} to train on. Add more."
        )
    for name, part in (("test", recipe.test_share), ("val", recipe.calibration_share)):
        if part and name not in splits:
            rest = np.flatnonzero(splits == "train")
            splits[rest[held_out(units[rest], part, recipe.seed)]] = name
    train, calibration, test = (cases.take(splits == name) for name in ("train", "val", "test"))
    if np.ptp(cases.targets[splits == "train"]) == 0:
        raise InputError(f"{target} is the same in every training row. Choose another --target.")
    if len(set(calibration.units)) < 2:
        raise InputError(f"{cases.name} has one case to calibrate on. Mark more as val, or none.")
    if len(calibration) < MIN_HELD_OUT:
        warn(
            f"With under {MIN_HELD_OUT} cases to calibrate on, the model cannot judge familiarity."
        )
    return Splits(train, calibration, test)


def _train_on_rows(
    common: dict[str, Any], train: Cases, values: Tensor, recipe: Recipe, run: TrainingRun
) -> tuple[Regressor, Sequence[str]]:
    ranges = np.percentile(train.source, [1, 50, 99], axis=0).T
    columns = tuple(
        Column(name=name, low=low, typical=typical, high=high)
        for name, (low, typical, high) in zip(train.columns, ranges, strict=True)
    )
    spec = RegressorSpec(**common, columns=columns, hidden=recipe.hidden or HIDDEN)
    rows, bins = train.inputs(spec), bin_of(values, values.new_tensor(spec.edges))
    network = fit_rows(spec, rows, values[:, None].float(), recipe, run)
    members = (rows[bins == each] for each in range(len(spec.edges) + 1))
    typical = torch.stack([(x if len(x) >= MIN_AVERAGED else rows).mean(0) for x in members])
    return Regressor(train.name, spec, network, UNCALIBRATED, typical), row_layers(spec)


def _train_on_pictures(
    common: dict[str, Any], train: Cases, values: Tensor, recipe: Recipe, run: TrainingRun
) -> tuple[Regressor, Sequence[str]]:
    """Without jitter or blends: a zoom or a shift may change the very number that is wanted."""
    torch.manual_seed(recipe.seed)
    data = Dataset(train.name, tuple(replace(item, label="") for item in train.source))
    backbone = choose_backbone(recipe, image_statistics(data), len(data), None)
    architecture, preprocessing = backbone.architecture, backbone.preprocessing
    takes = PictureInput(architecture=architecture, preprocessing=preprocessing)
    spec = RegressorSpec(**common, pictures=takes)
    recipe = with_schedule(backbone, len(data))
    network = build_network(backbone.classifier, architecture, preprocessing, 4).to(run.device)
    pictures = decode_pictures(data, ("",), preprocessing, run.progress)
    steps = batch_count(len(data), recipe)

    def batches() -> Iterator[Batch]:
        for rows in torch.randperm(len(data)).tensor_split(steps):
            inputs = preprocessing.normalise(pictures.take(rows).to(run.device))
            yield inputs, values[rows, None].float()

    problem = TrainingProblem(batches, len(data), regression_objective(spec, recipe))
    facts: list[str | bytes] = [recipe.model_dump_json(), pictures.digest, values.numpy().tobytes()]
    fit_network(network, architecture, problem, recipe, run.on(facts))
    example = preprocessing.normalise(preprocessing.blank()).to(run.device)
    layers = survey_layers(network, example).latents
    mean = torch.from_numpy(pictures.pixels.mean(0) / 255).movedim(-1, 0)[None].half()
    return Regressor(train.name, spec, network, UNCALIBRATED, mean), layers


def _measures(
    model: Regressor, cases: Cases, role: str, ood_sets: Sequence[str]
) -> tuple[Measure, ...]:
    table = score_cases(model, cases)
    on = f"{len(cases):,} {role} {'rows' if cases.columns else 'images'}"
    truth, weights = table["true_value"].to_numpy(), metrics.resampled(cases.units, 0)
    errors = metrics.regression(table["prediction"].to_numpy(), truth, weights)
    measures = [bootstrapped(name, values, on, unit="number") for name, values in errors.items()]
    # The calibration cases set the intervals and the threshold, so they say nothing about those.
    for when, prefix in (("before", ""), ("after", "adjusted_")) if role == "test" else ():
        inside = table["true_value"].between(table[f"{prefix}low"], table[f"{prefix}high"])
        name = f"Inside the {LEVEL:.0%} interval {when} CLEAR"
        measures.append(share(name, inside.to_numpy(), cases.units, on))
    if role == "test" and table["p_value"].notna().all():
        flagged = table["unfamiliar"].to_numpy()
        measures.append(share("Flagged unfamiliar", flagged, cases.units, on))
    for other in (cases_for(model.spec, source) for source in ood_sets):
        scores = np.concatenate([table["ood_score"], score_cases(model, other)["ood_score"]])
        is_ood, on = np.arange(len(scores)) >= len(table), f"{len(other):,} cases of {other.name}"
        measures.append(separation(f"AUROC against {other.name}", scores, is_ood, on))
    return tuple(measures)
