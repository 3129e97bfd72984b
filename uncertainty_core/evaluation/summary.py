"""From what each method made of every image to a report's figures and curves."""

from collections.abc import Iterator, Sequence

import numpy as np

from uncertainty_core.analysis import metrics
from uncertainty_core.analysis.metrics import Array
from uncertainty_core.bundles.model import AnyModel
from uncertainty_core.evaluation.plan import Plan
from uncertainty_core.evaluation.report import Curve, Estimate, Plot, Report, SetRecord
from uncertainty_core.evaluation.sets import JudgedSet, RivalOutcome
from uncertainty_core.progress import Progress

POINTS, HISTOGRAM_BINS = 41, 24


def summarise(
    sets: Sequence[JudgedSet], model: AnyModel, plan: Plan, notes: list[str], progress: Progress
) -> Report:
    """The first set is the in-distribution one."""
    own, cells, curves = sets[0], list[Estimate](), list[Curve]()
    own_weights = metrics.resampled(own.units, 0)
    for number, judged in enumerate(sets):
        weights = metrics.resampled(judged.units, number)
        for done, (method, outcome) in enumerate(judged.outcomes.items()):
            progress("Measuring", (number + done / len(judged.outcomes)) / len(sets))
            found = {"": _prediction_measures(judged, outcome, weights)}
            for score in () if judged is own else outcome.scores:
                found[score] = _ood_measures(own, judged, method, score, own_weights, weights)
            cells += [
                Estimate.of((judged.name, method, score), measure, values)
                for score, measures in found.items()
                for measure, values in measures.items()
            ]
            if not is_ablation(method) and judged.kind != "corrupted":
                curves += [
                    Curve(plot=plot, set=judged.name, method=method, x=_short(x), y=_short(y))
                    for plot, x, y in _curves(sets, judged, method)
                ]
    return Report(
        model=model.name,
        model_digest=model.digest,
        notice=model.spec.about.notice,
        plan=plan.model_dump(mode="json"),
        sets={x.name: SetRecord(kind=x.kind, count=len(x.units)) for x in sets},
        methods={method: next(iter(each.scores)) for method, each in own.outcomes.items()},
        cells=cells,
        curves=curves,
        notes=notes,
    )


def is_ablation(method: str) -> bool:
    return " = " in method


def _prediction_measures(
    judged: JudgedSet, outcome: RivalOutcome, weights: Array
) -> dict[str, Array]:
    if judged.truth is None:
        return {}
    measure = metrics.classification if outcome.answers.ndim == 2 else metrics.regression
    measures = measure(outcome.answers, judged.truth, weights)
    if judged.kind == "in-distribution":
        measures["ms each"] = 1000 * outcome.seconds.mean(keepdims=True)
    return measures


def _ood_measures(
    own: JudgedSet, other: JudgedSet, method: str, score: str, own_weights: Array, weights: Array
) -> dict[str, Array]:
    ours, theirs = (each.outcomes[method].scores[score] for each in (own, other))
    validation = ([x[method].scores[score] for x in each.validation] for each in (own, other))
    limit = metrics.threshold(*map(np.concatenate, validation))
    return metrics.separation(ours, theirs, own_weights, weights) | {
        "ID coverage": metrics.mean(ours <= limit, own_weights),
        "coverage": metrics.mean(theirs <= limit, weights),
    }


def _curves(
    sets: Sequence[JudgedSet], other: JudgedSet, method: str
) -> Iterator[tuple[Plot, Array, Array]]:
    def scores(of: JudgedSet) -> Array:
        return next(iter(of.outcomes[method].scores.values()))

    own, ours, theirs = sets[0], scores(sets[0]), scores(other)
    # One set of bins for all of a method's sets. The ends take in whatever lies beyond.
    low, high = np.quantile(np.concatenate([scores(each) for each in sets]), [0.005, 0.98])
    high = max(high, low + 1e-6 * max(1, abs(low)))  # a score may hardly vary
    counts, edges = np.histogram(theirs.clip(low, high), HISTOGRAM_BINS, (low, high))
    yield "histogram", (edges[1:] + edges[:-1]) / 2, counts / len(theirs)
    if other is not own:
        unweighted = np.ones((1, len(ours))), np.ones((1, len(theirs)))
        _, kept, admitted = metrics.accepted_shares(ours, theirs, *unweighted)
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
