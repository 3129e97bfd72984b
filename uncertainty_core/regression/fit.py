"""The two steps that every regressor shares: its weights, and its calibration."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from uncertainty_core.analysis.metrics import Array
from uncertainty_core.bundles.regressor_spec import RegressorSpec
from uncertainty_core.clear.bins import bin_of
from uncertainty_core.clear.calibration import Calibration, Observations, Settings
from uncertainty_core.clear.fit import TRAINED_ON, fit_calibration
from uncertainty_core.errors import InputError
from uncertainty_core.evidence.nig import REGRESSION_LOSSES, Nig
from uncertainty_core.regression.estimate import LEVEL, estimate
from uncertainty_core.regression.regressor import Regressor, Standardise, nig_of, row_network
from uncertainty_core.training.batches import Batch, batch_count
from uncertainty_core.training.calibrate import FOLDS
from uncertainty_core.training.optimise import Objective, optimise
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.run import TrainingRun
from uncertainty_core.training.weights import round_weights

STEPS = 3000
MAX_EPOCHS = 200


def for_regression(recipe: Recipe) -> Recipe:
    if "loss" in recipe.model_fields_set and recipe.loss not in REGRESSION_LOSSES:
        raise InputError(f'The loss "{recipe.loss}" is for classes. Choose der or ur-ern.')
    if recipe.method != "edl" or recipe.presets != ("default",):
        raise InputError("--method and --preset are for classifiers. Leave them out.")
    return recipe if recipe.loss in REGRESSION_LOSSES else recipe.model_copy(update={"loss": "der"})


def regressing(spec: RegressorSpec, recipe: Recipe) -> Objective:
    loss = REGRESSION_LOSSES["ur-ern" if recipe.loss == "ur-ern" else "der"]
    return lambda scores, targets, _: loss(
        nig_of(spec, scores), targets, recipe.evidence_weight
    ).mean()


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
    standard = standardise(rows).to(run.device)

    def batches() -> Iterator[Batch]:
        for picks in torch.randperm(len(rows)).tensor_split(steps):
            yield nn.functional.dropout(standard[picks], recipe.feature_dropout), targets[picks]

    recipe = recipe.unless_given(epochs=min(MAX_EPOCHS, max(20, math.ceil(STEPS / steps))))
    run = run.on([recipe.model_dump_json(), rows.numpy().tobytes(), targets.numpy().tobytes()])
    network.to(run.device)
    optimise(nn.Identity(), head, batches, steps, regressing(spec, recipe), recipe, run)
    round_weights(network)
    return network.eval()


def row_layers(spec: RegressorSpec) -> list[str]:
    """What enters each linear layer. A box's thousands of features are too many to watch."""
    names = [*(f"hidden{n + 1}" for n in range(len(spec.hidden))), "scores"]
    return [f"head.{name}:input" for name in names[len(spec.columns) < 2 :]]


def calibrate(
    spec: RegressorSpec, parts: Sequence[Observations], values: Tensor, held_out_units: Array
) -> Calibration:
    """From the held-out cases followed by some training ones, each binned by its true value."""
    _, unit_of = np.unique(held_out_units, return_inverse=True)
    dealt = np.random.default_rng(0).permutation(unit_of.max() + 1)[unit_of] % FOLDS
    folds = torch.tensor([*dealt.tolist(), *[TRAINED_ON] * (len(values) - len(dealt))])
    bins = bin_of(values, values.new_tensor(spec.edges))
    return fit_calibration(Observations.join(parts), bins, folds, Settings())


def widened(model: Regressor, inputs: Iterable[Tensor], targets: Tensor) -> Regressor:
    """A network's errors are smaller on its training cases, so its own intervals are too narrow.

    Args:
        inputs, targets: Batches of the held-out cases, and ``(N, D)`` in the network's units.
    """
    nig = Nig(*map(torch.cat, zip(*(estimate(model, each).nig for each in inputs), strict=True)))
    ratios = (targets - nig.gamma).abs() / nig.reach(LEVEL)
    widening = max(1e-3, ratios.quantile(LEVEL, interpolation="higher").item())
    return replace(model, spec=model.spec.model_copy(update={"widening": widening}))
