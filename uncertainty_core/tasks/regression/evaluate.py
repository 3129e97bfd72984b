"""Evaluate a regressor against foreign and attacked cases (CLEAR table 2)."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from uncertainty_core.analysis.metrics import Array
from uncertainty_core.attribution.protocol import differentiable
from uncertainty_core.clear.bins import bin_of
from uncertainty_core.clear.calibration import Calibration, Observations
from uncertainty_core.clear.fit import fit_as_printed
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.plan import USUAL_RIVALS, Plan
from uncertainty_core.evaluation.report import Report, SetKind
from uncertainty_core.evaluation.rivals import PAPER, why_collapsed
from uncertainty_core.evaluation.samples import MIN_IMAGES, distinct_names, validation_and_test
from uncertainty_core.evaluation.summary import JudgedSet, Outcomes, RivalOutcome, summarise
from uncertainty_core.progress import Progress
from uncertainty_core.tasks.regression.cases import Cases, cases_for
from uncertainty_core.tasks.regression.regressor import Regressor
from uncertainty_core.tasks.regression.train import split_as_in_training

USUAL_EPSILON, STEPS = 0.1, 40


def evaluate_regressor(
    model: Regressor, own_source: str, sources: Sequence[str], plan: Plan, progress: Progress
) -> Report:
    """The plain variance, the variance after CLEAR as printed, and our ``ood_score``."""
    others = plan.corruptions or plan.ablations or plan.rivals != USUAL_RIVALS
    if others or any(name != "linf-pgd" for name, _ in plan.attacks):
        raise InputError(
            "A regressor takes --attack linf-pgd, but no other, nor rivals, corruptions or "
            "ablations. Leave those out."
        )
    own, *strange = (cases_for(model.spec, source) for source in (own_source, *sources))
    if own.targets is None:
        raise InputError(
            f"{own.name} has no column {model.spec.target}. The in-distribution set needs it."
        )
    own, notes = split_as_in_training(model.spec, own.with_targets(model.spec.target)), []
    if not own.part("test"):
        notes.append(f"{own.name} has no test split, so all of it is taken as unseen.")
    (own_validation, own_test), *parts = (_drawn(each, plan) for each in (own, *strange))
    _check_disjoint(model, own_test, [test for _, test in parts])
    calibration = (own.part("test") and own.part("val")) or own_validation
    notes.append(f"CLEAR as printed was calibrated here, on {len(calibration):,} other cases.")
    printed: Calibration | None = _as_printed(model, calibration)
    if printed and (why := why_collapsed(printed, len(calibration), _observed(model, own_test))):
        printed, notes[-1] = None, f"CLEAR as printed is left out: {why}"

    def judged(cases: Cases, epsilon: float = 0) -> Outcomes:
        batches: list[Outcomes] = []
        for batch in cases.batches(model.batch_size):
            progress(cases.name, len(batches) * model.batch_size / len(cases))
            inputs = batch.inputs(model.spec)
            batches.append(
                _judge(
                    model,
                    printed,
                    _attacked(model, inputs, batch.targets, epsilon) if epsilon else inputs,
                )
            )
        return {name: RivalOutcome.join([each[name] for each in batches]) for name in batches[0]}

    def trial(
        name: str, kind: SetKind, cases: Cases, held: Sequence[Outcomes], epsilon: float = 0
    ) -> JudgedSet:
        truth = None if "foreign" in kind else cases.targets
        return JudgedSet(
            name, kind, judged(replace(cases, targets=truth), epsilon), cases.units, truth, held
        )

    names = distinct_names([each.name for each in (own, *strange)])
    theirs = [judged(validation) for validation, _ in parts]
    foreign = [
        (name, test, [held]) for name, (_, test), held in zip(names[1:], parts, theirs, strict=True)
    ]
    trials = [trial(names[0], "in-distribution", own_test, [judged(own_validation)])]
    trials += [trial(name, "foreign", test, held) for name, test, held in foreign]
    for epsilon in (given or USUAL_EPSILON for _, given in plan.attacks):
        for name, test, held in (*foreign, (names[0], own_test, theirs)):
            kind: SetKind = "attacked own" if test is own_test else "attacked foreign"
            few = test.take(slice(plan.attacked))
            trials.append(trial(f"{name}, L∞ PGD (ε = {epsilon:g})", kind, few, held, epsilon))
    about = {"model": model.name, "model_digest": model.digest, "notice": model.spec.about.notice}
    return summarise(trials, progress, plan=plan.model_dump(mode="json"), notes=notes, **about)


def _drawn(cases: Cases, plan: Plan) -> tuple[Cases, Cases]:
    cases = cases.part("test") or cases
    if len(set(cases.units)) < MIN_IMAGES:
        raise InputError(
            f"{cases.name} has too few different cases to evaluate on. It needs {MIN_IMAGES}."
        )
    validation, test = validation_and_test(cases.units, plan)
    return cases.take(validation), cases.take(test)


def _check_disjoint(model: Regressor, own: Cases, others: Sequence[Cases]) -> None:
    def digests(cases: Cases) -> set[int]:
        return {
            hash(x.numpy().tobytes())
            for part in cases.batches(model.batch_size)
            for x in part.inputs(model.spec)
        }

    known = digests(own)
    for other in others:
        if len(known & digests(other)) > min(len(known), len(set(other.units))) / 2:
            raise InputError(
                f"{other.name} holds the same cases as {own.name}. Give --ood another kind."
            )


@torch.no_grad()
def _observed(model: Regressor, cases: Cases) -> Observations:
    return Observations.join(
        [model.read_out(x.inputs(model.spec))[1] for x in cases.batches(model.batch_size)]
    )


def _as_printed(model: Regressor, cases: Cases) -> Calibration:
    seen = _observed(model, cases)
    values = (torch.from_numpy(cases.targets) - model.spec.centre) / model.spec.spread
    bins = bin_of(values, values.new_tensor(model.spec.edges))
    return fit_as_printed(seen, bins, list(seen.latents)[-1], PAPER, PAPER.quantile)


@torch.no_grad()
def _judge(
    model: Regressor, printed: Calibration | None, inputs: Tensor
) -> dict[str, RivalOutcome]:
    start = time.perf_counter()
    nig, seen = model.read_out(inputs)
    shared = time.perf_counter() - start
    predictions = model.spec.centre + model.spec.spread * nig.gamma[:, 0].numpy()
    methods: dict[str, tuple[str, Callable[[], Tensor]]] = {
        str(model.spec.provenance.recipe.get("loss", "der")).upper(): (
            "log variance",
            lambda: nig.variance().log()[:, 0],
        ),
    }
    if printed:
        methods["CLEAR paper"] = (
            "log variance",
            lambda: nig.scaled(printed.check(seen).scale).variance().log()[:, 0],
        )
    methods["CLEAR default"] = "ood_score", lambda: model.calibration.check(seen).ood_score
    outcomes = {}
    for title, (name, score) in methods.items():
        start, values = time.perf_counter(), score().numpy()
        each = (shared + time.perf_counter() - start) / len(inputs)
        outcomes[title] = RivalOutcome({name: values}, predictions, np.full(len(inputs), each))
    return outcomes


def _attacked(model: Regressor, inputs: Tensor, truth: Array | None, epsilon: float) -> Tensor:
    """L∞ PGD that raises the error; or, for foreign cases, lowers the variance.

    ε is in each column's deviations, or for pixels in [0, 1].
    """
    spread = dict(model.module.named_buffers()).get("backbone.spread")
    reach, x = epsilon * (1 if spread is None else spread.cpu()), inputs
    for _ in range(STEPS):
        with differentiable(model.module):
            moving = x.clone().requires_grad_()
            nig = model.read_out(moving)[0]
            if truth is None:
                gain = -nig.variance().log()
            else:
                gain = (
                    model.spec.centre
                    + model.spec.spread * nig.gamma[:, 0]
                    - torch.from_numpy(truth)
                ).abs()
            (slope,) = torch.autograd.grad(gain.sum(), moving)
        x = (x + 2.5 * reach / STEPS * slope.sign()).clamp(inputs - reach, inputs + reach)
        x = x.clamp(0, 1) if model.spec.pictures else x
    return x
