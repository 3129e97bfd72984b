"""Evaluate a regressor against foreign and attacked cases (CLEAR table 2)."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from uncertainty_core.analysis.metrics import Array
from uncertainty_core.attribution.protocol import differentiable
from uncertainty_core.clear.bins import bin_of
from uncertainty_core.clear.calibration import Calibration, Observations
from uncertainty_core.clear.fit import fit_as_printed
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation import sets
from uncertainty_core.evaluation.ablations import PAPER, why_collapsed
from uncertainty_core.evaluation.attacks import planned_attacks
from uncertainty_core.evaluation.plan import USUAL_RIVALS, Plan
from uncertainty_core.evaluation.report import Report
from uncertainty_core.evaluation.rivals import RivalScores, timed
from uncertainty_core.evaluation.summary import summarise
from uncertainty_core.evidence.nig import Nig
from uncertainty_core.progress import Progress, renamed
from uncertainty_core.tasks.regression.cases import Cases, cases_for
from uncertainty_core.tasks.regression.regressor import Regressor
from uncertainty_core.tasks.regression.train import split_as_in_training

STEPS = 40
ForwardPass = tuple[Nig, Observations]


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
    own, *foreign = (cases_for(model.spec, source) for source in (own_source, *sources))
    if own.targets is None:
        raise InputError(
            f"{own.name} has no column {model.spec.target}. The in-distribution set needs it."
        )
    own, notes = split_as_in_training(model.spec, own.with_targets(model.spec.target)), []
    if not own.part("test"):
        notes.append(f"{own.name} has no test split, so all of it is taken as unseen.")
    (own_validation, own_test), *theirs = parts = [_drawn(each, plan) for each in (own, *foreign)]
    _check_disjoint(model, own_test, [test for _, test in theirs])
    calibration = (own.part("test") and own.part("val")) or own_validation
    printed: Calibration | None = _as_printed(model, calibration)
    notes.append(f"CLEAR as printed was calibrated here, on {len(calibration):,} other cases.")
    if printed and (why := why_collapsed(printed, len(calibration), _observed(model, own_test))):
        printed, notes[-1] = None, f"CLEAR as printed is left out: {why}"
    rivals = _rivals(model, printed)

    def judge(name: str, cases: Cases, is_own: bool, epsilon: float | None) -> sets.Judgement:
        cases = cases.take(slice(plan.attacked)) if epsilon else cases
        truth, batches, done = cases.targets if is_own else None, [], 0
        for inputs in cases.batches(model, renamed(progress, name)):
            rows, done = slice(done, done + len(inputs)), done + len(inputs)
            if epsilon:
                inputs = _attacked(model, inputs, None if truth is None else truth[rows], epsilon)
            with torch.no_grad():
                batches.append(timed(partial(model.read_out, inputs), rivals))
        return sets.join_batches(batches), cases.units, truth

    names = sets.distinct_names([each.name for each in (own, *foreign)])
    attacks = {title: epsilon for title, (_, epsilon) in planned_attacks(plan).items()}
    judged = sets.judge_sets(dict(zip(names, parts, strict=True)), judge, attacks, {})
    return summarise(judged, model, plan, notes, progress)


def _drawn(cases: Cases, plan: Plan) -> tuple[Cases, Cases]:
    cases = cases.part("test") or cases
    if len(set(cases.units)) < sets.MIN_IMAGES:
        raise InputError(
            f"{cases.name} has too few different cases to evaluate on. It needs {sets.MIN_IMAGES}."
        )
    validation, test = sets.validation_and_test(cases.units, plan)
    return cases.take(validation), cases.take(test)


def _check_disjoint(model: Regressor, own: Cases, others: Sequence[Cases]) -> None:
    def digests(cases: Cases) -> set[int]:
        return {hash(x.numpy().tobytes()) for batch in cases.batches(model) for x in batch}

    known = digests(own)
    for other in others:
        if len(known & digests(other)) > min(len(known), len(set(other.units))) / 2:
            raise InputError(
                f"{other.name} holds the same cases as {own.name}. Give --ood another kind."
            )


@torch.no_grad()
def _observed(model: Regressor, cases: Cases) -> Observations:
    return Observations.join([model.read_out(inputs)[1] for inputs in cases.batches(model)])


def _as_printed(model: Regressor, cases: Cases) -> Calibration:
    seen = _observed(model, cases)
    values = (torch.from_numpy(cases.targets) - model.spec.centre) / model.spec.spread
    bins = bin_of(values, values.new_tensor(model.spec.edges))
    return fit_as_printed(seen, bins, list(seen.latents)[-1], PAPER, PAPER.quantile)


def _rivals(
    model: Regressor, printed: Calibration | None
) -> dict[str, Callable[[ForwardPass], RivalScores]]:
    def variance(clear: Calibration | None, found: ForwardPass) -> RivalScores:
        nig = found[0].scaled(clear.score(found[1]).scale) if clear else found[0]
        return RivalScores(model.prediction(nig), {"log variance": nig.variance().log()[:, 0]})

    def ood_score(found: ForwardPass) -> RivalScores:
        ood = model.calibration.score(found[1])
        return RivalScores(model.prediction(found[0]), {"ood_score": ood.ood_score})

    loss = str(model.spec.provenance.recipe.get("loss", "der")).upper()
    paper = {"CLEAR paper": partial(variance, printed)} if printed else {}
    return {loss: partial(variance, None), **paper, "CLEAR default": ood_score}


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
                gain = (model.prediction(nig) - torch.from_numpy(truth)).abs()
            (slope,) = torch.autograd.grad(gain.sum(), moving)
        x = (x + 2.5 * reach / STEPS * slope.sign()).clamp(inputs - reach, inputs + reach)
        x = x.clamp(0, 1) if model.spec.pictures else x
    return x
