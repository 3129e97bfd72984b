"""Further rows of an evaluation: another model, such as an ensemble, or a user's own score."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from uncertainty_core.analysis.score import observe
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError, some
from uncertainty_core.evaluation.rivals import TITLES, Rival, RivalScores, SharedPass, plain_scores
from uncertainty_core.files import unused
from uncertainty_core.preprocessing.fitting import stack

ScoreFunction = Callable[[nn.Module, Tensor], Any]
"""``function(network, x)``: a number for each image of a batch, higher if less familiar."""


def own_rivals(model: Model, given: Iterable[Model | ScoreFunction]) -> dict[str, Rival]:
    """Under titles that no other row has."""
    rivals: dict[str, Rival] = {}
    for each in given:
        taken = [*rivals, *TITLES.values(), model.spec.readout.title]
        if isinstance(each, Model):
            rivals[unused(each.name, taken)] = partial(_by_model, each, _class_order(model, each))
        elif callable(each) and not isinstance(each, nn.Module):
            title = getattr(getattr(each, "func", each), "__name__", type(each).__name__)
            title = unused(title if title.isidentifier() else "own", taken)
            rivals[title] = partial(_by_function, each, title)
        else:
            raise InputError(
                f"A {type(each).__name__} is no rival. Give a name, a model from uc.wrap or "
                "uc.load_model, or a function(network, x)."
            )
    return rivals


def _class_order(model: Model, other: Model) -> list[int]:
    order = [k for name in model.classes if (k := other.spec.class_index(name)) is not None]
    if "label" not in other.spec.gives or not len(order) == len(other.classes) == len(
        model.classes
    ):
        raise InputError(
            f"{other.name} is no rival of {model.name}. Give a classifier of the same classes: "
            f"{some(model.classes)}."
        )
    return order


def _by_model(other: Model, order: list[int], batch: SharedPass) -> RivalScores:
    parts = observe(other, batch.originals, ())
    found = plain_scores(other, torch.cat([each.evidence for each in parts]))
    return RivalScores(found.answers[:, order], found.scores, used_shared_pass=False)


def _by_function(function: ScoreFunction, title: str, batch: SharedPass) -> RivalScores:
    model, advice = batch.model, "Return one finite number for each image."
    try:
        found = function(model.network, model.network_input(stack(batch.images)))
    finally:
        model.module.zero_grad()
    try:
        scores = torch.as_tensor(found).detach().cpu().double().flatten()
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{title} returned a {type(found).__name__}. {advice}") from error
    if len(scores) != len(batch.images) or not scores.isfinite().all():
        count = int(scores.isfinite().sum())
        raise InputError(f"{title} gave {count} numbers for {len(batch.images)} images. {advice}")
    shares = model.spec.readout.probability(batch.seen.evidence)
    return RivalScores(shares, {"own score": scores}, used_shared_pass=False)
