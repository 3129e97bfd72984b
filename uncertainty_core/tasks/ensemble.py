"""Ensembles and Monte Carlo dropout: a wrapped network, and others like it or its own passes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from uncertainty_core.bundles.architecture import MAX_MEMBERS, build_network
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Spec
from uncertainty_core.devices import network_lock
from uncertainty_core.errors import InputError
from uncertainty_core.networks.members import Members, has_dropout
from uncertainty_core.networks.positions import (
    Pooling,
    Positions,
    find_pooling,
    scores_by_position,
    smoothed,
)
from uncertainty_core.tasks.classification.task import Classification


class EnsembleSpec(Spec):
    task: str = "ensemble"


class Ensemble(Model):
    """A classifier whose members each pool their own positions."""

    @cached_property
    def poolings(self) -> list[Pooling | None]:
        """In the order of ``Members.runs``."""
        members = cast(Members, self.module)
        with network_lock(members):
            *others, own = (
                find_pooling(x, self._example) for x in (*members.others, members.first)
            )
        return [*others, *[own] * (members.passes + 1)]

    @cached_property
    def pooling(self) -> Pooling | None:
        """The first member's, if all have one."""
        return self.poolings[-1] if all(self.poolings) else None

    def positions(self, network: nn.Module, x: Tensor) -> Positions:
        members, wholes, grids = cast(Members, network), [], []
        for run, pooling in zip(members.runs(), filter(None, self.poolings), strict=True):
            whole, grid = scores_by_position(run, pooling, x.clone())
            wholes.append(whole)
            grids.append(smoothed(grid, pooling).movedim(-1, 1))
        size = max(each.shape[2:] for each in grids)
        grids = [functional.interpolate(x, size, mode="bilinear").movedim(1, -1) for x in grids]
        return Positions(members.joined(wholes), members.joined(grids))


class Ensembles(Classification):
    name, description, model = "ensemble", EnsembleSpec, Ensemble


def check_count(members: int, dropout: object) -> None:
    if members > 1 and dropout:
        raise InputError("dropout= is for one network. Give that, or several without it.")
    is_count = dropout is None or (isinstance(dropout, int) and 2 <= dropout <= MAX_MEMBERS)
    if not (is_count and 1 <= members <= MAX_MEMBERS):
        raise InputError(f"Give 2 to {MAX_MEMBERS} networks, or as many passes for dropout=.")


def combined(members: Sequence[Model], networks: Sequence[nn.Module], passes: int) -> Model:
    """From the uncalibrated models of ``networks``: several, or one and its ``passes``."""
    first, spec = members[0], members[0].spec
    square = spec.preprocessing.square
    example = first.network_input(square.blank())
    if passes and not has_dropout(networks[0], example):
        raise InputError(
            f"{first.name} has no dropout, or only at a rate of 0, so all its passes would agree. "
            "Train it with dropout, or wrap several networks as an ensemble."
        )
    usual = _facts(first)
    for number, member in enumerate(members, start=1):
        if not member.spec.softmax:
            raise InputError(
                "Ensembles and dropout are for networks with one softmax over their classes. "
                'If that is so, pass output="logits"; otherwise wrap one network alone.'
            )
        for what, fact in _facts(member).items():
            if fact != usual[what]:
                raise InputError(
                    f"Network {number} differs from the first in {what}. Give networks that take "
                    "and return the same, or put each in a module that does."
                )
    counts = {"members": len(members), "dropout": passes}
    architecture = spec.architecture.model_copy(update=counts)
    module = build_network(nn.ModuleList(networks), architecture, square, len(spec.classes))
    spec = spec.model_copy(update={"architecture": architecture, "softmax": None})
    kind = f"with {passes} dropout passes" if passes else f"and {len(members) - 1} more"
    model = replace(first, name=f"{first.name} {kind}", spec=spec, module=module.to(first.device))
    if architecture.segments:
        return model
    return Ensemble(
        model.name, EnsembleSpec(**dict(spec) | {"task": "ensemble"}), module, {}, model.background
    )


def _facts(member: Model) -> dict[str, object]:
    architecture, preprocessing = member.spec.architecture, member.spec.preprocessing
    with torch.no_grad():
        scored = member.module.get_submodule("backbone" if architecture.segments else "")
        shape = scored(member.network_input(preprocessing.square.blank())).shape
    return {
        "the shape of its output": shape,
        "its classes": member.classes,
        "its input's size or normalisation": (
            preprocessing.size,
            preprocessing.mean,
            preprocessing.std,
        ),
        "whether it ends in a softmax": (architecture.before_softmax, architecture.returns),
    }
