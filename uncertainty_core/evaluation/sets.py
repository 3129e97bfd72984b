"""The sets of an evaluation: how they are split, and the loop in which each method judges them."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from uncertainty_core.analysis.metrics import Array, Arrays, held_out
from uncertainty_core.evaluation.plan import Plan
from uncertainty_core.evaluation.report import SetKind
from uncertainty_core.files import unused

VALIDATION_SHARE = 0.2
MIN_IMAGES = 10
D = TypeVar("D")
A = TypeVar("A")


@dataclass(frozen=True, eq=False)
class RivalOutcome:
    """One method's results, a row per image.

    Attributes:
        scores: By name, rising with doubt. The first is the method's own.
        answers: A classifier's probabilities, or a regressor's predictions.
    """

    scores: Mapping[str, Array]
    answers: Array
    seconds: Array


Outcomes = Mapping[str, RivalOutcome]


@dataclass(frozen=True, eq=False)
class JudgedSet:
    """One set's test images, as every method judged them.

    Attributes:
        truth: Classes or targets, for images that have any.
        validation: Other images to set the threshold by. For the in-distribution set, its own; for
            any other, foreign ones that are neither attacked nor corrupted.
    """

    name: str
    kind: SetKind
    outcomes: Outcomes
    units: Array
    truth: Array | None
    validation: Sequence[Outcomes] = field(repr=False)


Judgement = tuple[Outcomes, Array, Array | None]
"""A set's outcomes, units and truth."""


def judge_sets(
    parts: Mapping[str, tuple[D, D]],
    judge: Callable[[str, D, bool, A | None], Judgement],
    attacks: Mapping[str, A],
    corruptions: Mapping[str, A],
) -> list[JudgedSet]:
    """Every set as it is and under each attack, and the model's own under each corruption.

    Args:
        parts: Each set's validation and test part, by name. The in-distribution set is first.
        judge: Takes a title, a part, whether that is in-distribution, and how to alter it.
    """
    own, *foreign = parts
    validation = {x: judge(f"{x}, validation", parts[x][0], x == own, None)[0] for x in parts}

    def test(name: str, kind: SetKind, how: str = "", alter: A | None = None) -> JudgedSet:
        title = f"{name}, {how}" if how else name
        held = [validation[x] for x in (foreign if how and name == own else [name])]
        return JudgedSet(title, kind, *judge(title, parts[name][1], name == own, alter), held)

    sets = [test(own, "in-distribution"), *(test(name, "foreign") for name in foreign)]
    for attack in attacks.items():
        sets += [test(name, "attacked foreign", *attack) for name in foreign]
        sets.append(test(own, "attacked own", *attack))
    return sets + [test(own, "corrupted", *corruption) for corruption in corruptions.items()]


def validation_and_test(units: Array, plan: Plan) -> tuple[Array, Array]:
    """Rows in random order: a fifth of the units to choose thresholds on, and the rest to test."""
    random = np.random.default_rng(plan.seed)
    held, rows = held_out(units, VALIDATION_SHARE, random), random.permutation(len(units))
    return rows[held[rows]][: max(2, plan.images // 4)], rows[~held[rows]][: plan.images]


def distinct_names(names: Sequence[str]) -> list[str]:
    """Two sets may both be called "test"."""
    distinct: list[str] = []
    for name in names:
        distinct.append(unused(name, distinct))
    return distinct


def join_batches(batches: Sequence[Arrays]) -> Outcomes:
    """From batches' ``as_arrays``."""
    methods: dict[str, Arrays] = {}
    for key in sorted(batches[0], key=json.loads):
        _, method, name = json.loads(key)
        methods.setdefault(method, {})[name] = np.concatenate([each[key] for each in batches])
    return {k: RivalOutcome(x, x.pop("answers"), x.pop("seconds")) for k, x in methods.items()}


def as_arrays(outcomes: Outcomes) -> Arrays:
    """Flat, for a checkpoint. Each key holds its position, since a file keeps no order."""
    arrays: Arrays = {}
    for method, each in outcomes.items():
        for name, x in {**each.scores, "answers": each.answers, "seconds": each.seconds}.items():
            arrays[json.dumps([len(arrays), method, name])] = x
    return arrays
