"""Evaluate a classifier against foreign, attacked and corrupted images."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch

from uncertainty_core.analysis.measure import true_classes, units_of
from uncertainty_core.analysis.metrics import Arrays
from uncertainty_core.analysis.sweep import CHANGES
from uncertainty_core.bundles.model import Model
from uncertainty_core.chunks import batch_size, in_chunks
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation import samples
from uncertainty_core.evaluation.attacks import AMOUNTS, ATTACKS, attack, check_installed, corrupted
from uncertainty_core.evaluation.baselines import Rival
from uncertainty_core.evaluation.plan import USUAL_RIVALS, AttackName, Plan
from uncertainty_core.evaluation.report import Report, SetKind
from uncertainty_core.evaluation.rivals import TITLES, RivalSet, assemble, judge, needs_calibration
from uncertainty_core.evaluation.summary import (
    JudgedSet,
    Memo,
    Outcomes,
    RivalOutcome,
    as_arrays,
    fingerprint,
    from_arrays,
    is_ablation,
    no_memo,
    summarise,
)
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.inputs.image import Image
from uncertainty_core.preprocessing.fitting import stack, unstack
from uncertainty_core.progress import Progress, Run, directly, silent
from uncertainty_core.tasks.classification.in_distribution import ood_warning

Alteration = Callable[[Dataset, list[Image], Progress], list[Image]]
ORDINARY_IMAGES = 200  # to tell whether a rival has collapsed


def evaluate(
    model: Model,
    data: Dataset,
    foreign: Sequence[Dataset],
    plan: Plan,
    *,
    others: Mapping[str, Rival] | None = None,
    run: Run = directly,
    memo: Memo = no_memo,
    progress: Progress = silent,
) -> Report:
    """``others`` are judged beside the plan's rivals. ``memo`` keeps each finished batch."""
    for name, _ in plan.attacks:
        check_installed(name)
    if not foreign:
        raise InputError("There is nothing to tell the model's own images from. Add a foreign set.")
    samples.check_labels(model, data)
    notes = list(filter(None, [ood_warning(model, data.part("test") or data, run)]))
    if softmax := model.spec.softmax:
        notes.append(
            f"{model.name} is a softmax network, and the probabilities are its own, at a "
            f"temperature of {softmax.temperature:g}. Evidence is a reading of its logits."
        )
    if plan.rivals == USUAL_RIVALS and model.calibration().settings.clustered:
        plan = plan.model_copy(
            update={"rivals": tuple(x for x in plan.rivals if x != "clear-paper")}
        )
        notes.append("CLEAR as printed is left out: it needs doubtmap calibrate --preset paper.")
    names = samples.distinct_names([each.name for each in (data, *foreign)])
    named = (replace(x, name=name) for x, name in zip((data, *foreign), names, strict=True))
    own, *strange = (samples.draw(each, plan, notes, progress) for each in named)
    samples.check_disjoint(own, strange, notes)
    calibration, fitted = data.of(()), []
    if needs_calibration(model, plan):
        calibration, words = samples.calibration_part(model, data, own, plan.seed)
        what = "The ablations were" if "paper" in model.calibrations else "CLEAR as printed was"
        fitted = [f"{what} calibrated here, on {len(calibration):,} of the {words}."]
    ordinary = own.test.of(own.test.items[:ORDINARY_IMAGES])
    rival_set = assemble(model, plan, calibration, ordinary, notes, run, progress)
    if any(x == TITLES["clear-paper"] or is_ablation(x) for x in rival_set.rivals):
        notes += fitted
    rival_set = replace(rival_set, rivals={**rival_set.rivals, **(others or {})})
    digests = {item: digest for each in (own, *strange) for item, digest in each.digests.items()}
    key = fingerprint(
        model.digest, list(rival_set.rivals), plan.seed, [x.name for x in calibration.items]
    )
    evaluator = _Evaluator(model, rival_set, plan, digests, key, run, memo, progress)
    about = {"model": model.name, "model_digest": model.digest, "notice": model.spec.about.notice}
    return summarise(
        evaluator.trials(own, strange),
        progress,
        plan=plan.model_dump(mode="json"),
        notes=notes,
        **about,
    )


@dataclass(frozen=True, eq=False)
class _Evaluator:
    """Has every rival judge one set after another, a batch at a time."""

    model: Model
    rival_set: RivalSet
    plan: Plan
    digests: Mapping[Item, str]
    key: str
    run: Run
    memo: Memo
    progress: Progress

    def trials(self, own: samples.Sample, strange: Sequence[samples.Sample]) -> list[JudgedSet]:
        ours, *theirs = (
            self._judged(x.validation, f"{x.test.name}, validation") for x in (own, *strange)
        )
        pairs = [(each.test, [held]) for each, held in zip(strange, theirs, strict=True)]
        trials = [self._trial(own.test, "in-distribution", [ours])]
        trials += [self._trial(data, "foreign", held) for data, held in pairs]
        for name, given in self.plan.attacks:
            epsilon = given or ATTACKS[name].usual_epsilon
            title = f"{ATTACKS[name].title} (ε = {epsilon:g})"
            for data, held in (*pairs, (own.test, theirs)):
                change = partial(self._attacked, name, epsilon, data is own.test)
                kind: SetKind = "attacked own" if data is own.test else "attacked foreign"
                trials.append(self._trial(data, kind, held, title, change))
        for corruption in AMOUNTS if self.plan.corruptions else ():
            for severity in range(1, 6):
                title = f"{CHANGES[corruption].title} {severity}"
                change = partial(_each, partial(corrupted, name=corruption, severity=severity))
                trials.append(self._trial(own.test, "corrupted", theirs, title, change))
        return trials

    def _trial(
        self,
        data: Dataset,
        kind: SetKind,
        held: Sequence[Outcomes],
        title: str = "",
        change: Alteration | None = None,
    ) -> JudgedSet:
        name = f"{data.name}, {title}" if change else data.name
        data = data.of(data.items[: self.plan.attacked]) if change else data
        truth = None if "foreign" in kind else true_classes(self.model.spec, data)
        return JudgedSet(name, kind, self._judged(data, name, change), units_of(data), truth, held)

    @property
    def _kept_together(self) -> int:
        """Checkpoints and attacks' seeds go by batch, so its size must not follow free memory."""
        return batch_size(self.model.spec.preprocessing.size, torch.device("cpu"))

    def _judged(self, data: Dataset, name: str, change: Alteration | None = None) -> Outcomes:
        parts, size = [], self._kept_together
        for start in range(0, len(data), size):
            batch = data.of(data.items[start : start + size])

            def report(*_: object, done: float = start / len(data)) -> None:
                self.progress(name, done)

            report()
            key = fingerprint(self.key, name, [(self.digests[x], x.label) for x in batch.items])
            parts.append(from_arrays(self.memo(key, partial(self._batch, batch, change, report))))
        return {method: RivalOutcome.join([part[method] for part in parts]) for method in parts[0]}

    def _batch(self, batch: Dataset, change: Alteration | None, report: Progress) -> Arrays:
        images = [item.read() for item in batch.items]
        if change:
            images = change(batch, self._as_stored(images), report)
        return as_arrays(self.run(judge, self.model, images, self.rival_set, progress=report))

    def _as_stored(self, images: list[Image]) -> list[Image]:
        """Fitted, but not enlarged: an ε or a corruption is meant for the data's own pixels."""
        preprocessing, sizes = self.model.spec.preprocessing, {image.size for image in images}
        small = len(sizes) == 1 and all(map(int.__le__, images[0].size, preprocessing.size))
        is_cropped = preprocessing.atlas or preprocessing.head or preprocessing.processor
        size = images[0].size if small and not is_cropped else preprocessing.size
        # Attacks run on a batch, whose images must be of one size.
        preprocessing = preprocessing.model_copy(update={"size": size, "proportional": False})
        return [preprocessing.fit(image) for image in images]

    def _attacked(
        self,
        name: AttackName,
        epsilon: float,
        own: bool,
        batch: Dataset,
        images: list[Image],
        report: Progress,
    ) -> list[Image]:
        labels = torch.from_numpy(true_classes(self.model.spec, batch))

        def some(rows: slice) -> torch.Tensor:
            how = labels[rows] if own else None, name, epsilon, int(images[rows][0].digest[:8], 16)
            return self.run(attack, self.model, stack(images[rows]), *how, progress=report)

        return unstack(
            torch.cat(list(in_chunks(some, len(images), max(1, self._kept_together // 2))))
        )


def _each(
    change: Callable[[Image], Image], _: Dataset, images: list[Image], __: Progress
) -> list[Image]:
    return list(map(change, images))
