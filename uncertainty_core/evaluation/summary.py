"""From what each method made of every image to a report's figures and curves."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from uncertainty_core.analysis import metrics
from uncertainty_core.analysis.metrics import Array, Arrays
from uncertainty_core.evaluation.report import Curve, Estimate, Plot, Report, SetKind, SetRecord
from uncertainty_core.files import replace_file
from uncertainty_core.progress import Progress

Memo = Callable[[str, Callable[[], Arrays]], Arrays]
"""Gives the arrays kept under a key, and makes them if there are none."""

POINTS, HISTOGRAM_BINS = 41, 24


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

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            {name: np.concatenate([x.scores[name] for x in parts]) for name in parts[0].scores},
            np.concatenate([part.answers for part in parts]),
            np.concatenate([part.seconds for part in parts]),
        )


def no_memo(_key: str, make: Callable[[], Arrays]) -> Arrays:
    return make()


def fingerprint(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def as_arrays(outcomes: Mapping[str, RivalOutcome]) -> Arrays:
    """Flat, with each name's place in it, since a file keeps no order."""
    parts = [
        ((method, name), values)
        for method, each in outcomes.items()
        for name, values in {
            **each.scores,
            "answers": each.answers,
            "seconds": each.seconds,
        }.items()
    ]
    return {json.dumps([place, *name]): values for place, (name, values) in enumerate(parts)}


def from_arrays(arrays: Arrays) -> dict[str, RivalOutcome]:
    methods: dict[str, Arrays] = {}
    for key in sorted(arrays, key=json.loads):
        _, method, name = json.loads(key)
        methods.setdefault(method, {})[name] = arrays[key]
    return {
        name: RivalOutcome(own, own.pop("answers"), own.pop("seconds"))
        for name, own in methods.items()
    }


class Checkpoints:
    """A ``Memo`` in a folder. Keys are digests of all that the arrays depend on."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.recalled = folder, 0

    def __call__(self, key: str, make: Callable[[], Arrays]) -> Arrays:
        with suppress(OSError, SafetensorError):  # missing or damaged: the remedy is the same
            arrays = load((self._folder / key).read_bytes())
            self.recalled += 1
            return arrays
        arrays = {name: np.ascontiguousarray(values) for name, values in make().items()}
        replace_file(self._folder / key, save(arrays))
        return arrays

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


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


def summarise(trials: Sequence[JudgedSet], progress: Progress, **about: Any) -> Report:
    """The first trial is the in-distribution one."""
    own, cells, curves = trials[0], list[Estimate](), list[Curve]()
    own_weights = metrics.resampled(own.units, 0)
    for number, trial in enumerate(trials):
        weights = metrics.resampled(trial.units, number)
        for done, (method, outcome) in enumerate(trial.outcomes.items()):
            progress("Measuring", (number + done / len(trial.outcomes)) / len(trials))
            found = {"": _quality(trial, outcome, weights)}
            for score in () if trial is own else outcome.scores:
                found[score] = _detection(own, trial, method, score, own_weights, weights)
            cells += [
                Estimate.of((trial.name, method, score), measure, values)
                for score, measures in found.items()
                for measure, values in measures.items()
            ]
            if not is_ablation(method) and trial.kind != "corrupted":
                curves += [
                    Curve(plot=plot, set=trial.name, method=method, x=_short(x), y=_short(y))
                    for plot, x, y in _curves(trials, trial, method)
                ]
    return Report(
        sets={x.name: SetRecord(kind=x.kind, count=len(x.units)) for x in trials},
        methods={method: next(iter(each.scores)) for method, each in own.outcomes.items()},
        cells=cells,
        curves=curves,
        **about,
    )


def is_ablation(method: str) -> bool:
    return " = " in method


def _quality(trial: JudgedSet, outcome: RivalOutcome, weights: Array) -> dict[str, Array]:
    if trial.truth is None:
        return {}
    measure = metrics.classification if outcome.answers.ndim == 2 else metrics.regression
    timed = {"ms each": 1000 * outcome.seconds.mean(keepdims=True)}
    return measure(outcome.answers, trial.truth, weights) | (
        timed if trial.kind == "in-distribution" else {}
    )


def _detection(
    own: JudgedSet, trial: JudgedSet, method: str, score: str, own_weights: Array, weights: Array
) -> dict[str, Array]:
    ours, theirs = (each.outcomes[method].scores[score] for each in (own, trial))
    limit = metrics.threshold(
        *(
            np.concatenate([x[method].scores[score] for x in each.validation])
            for each in (own, trial)
        )
    )
    return metrics.separation(ours, theirs, own_weights, weights) | {
        "ID coverage": metrics.mean(ours <= limit, own_weights),
        "coverage": metrics.mean(theirs <= limit, weights),
    }


def _curves(
    trials: Sequence[JudgedSet], trial: JudgedSet, method: str
) -> Iterator[tuple[Plot, Array, Array]]:
    def scores(of: JudgedSet) -> Array:
        return next(iter(of.outcomes[method].scores.values()))

    own, ours, theirs = trials[0], scores(trials[0]), scores(trial)
    # One set of bins for all of a method's sets. The ends take in whatever lies beyond.
    low, high = np.quantile(np.concatenate([scores(each) for each in trials]), [0.005, 0.98])
    counts, edges = np.histogram(theirs.clip(low, high), HISTOGRAM_BINS, (low, high))
    yield "histogram", (edges[1:] + edges[:-1]) / 2, counts / len(theirs)
    if trial is not own:
        _, kept, admitted = metrics.accepted_shares(
            ours, theirs, *(np.ones((1, len(x))) for x in (ours, theirs))
        )
        picks = np.searchsorted(kept[0] + admitted[0], np.linspace(0, 2 - 1e-9, POINTS))
        yield "roc", admitted[0, picks], kept[0, picks]
        return
    answers, truth = own.outcomes[method].answers, own.truth
    errors = answers.argmax(1) != truth if answers.ndim == 2 else np.abs(answers - truth)
    counts = np.unique(np.linspace(len(ours) / 20, len(ours), POINTS).astype(int).clip(1))
    yield "risk", counts / len(ours), errors[ours.argsort()].cumsum()[counts - 1] / counts
    if answers.ndim == 2:
        bins = metrics.confidence_bins(answers.max(1))
        full = [rows for each in np.unique(bins) if (rows := bins == each).sum() >= 5]
        points = np.array([(answers[x].max(1).mean(), 1 - errors[x].mean()) for x in full])
        sure, right = points.reshape(-1, 2).T
        yield "reliability", sure, right


def _short(values: Array) -> list[float]:
    return [float(f"{value:.4g}") for value in values]
