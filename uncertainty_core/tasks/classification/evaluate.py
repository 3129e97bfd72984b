"""Evaluate a classifier against foreign, attacked and corrupted images."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from uncertainty_core.analysis.measure import true_classes, units_of
from uncertainty_core.analysis.metrics import Arrays
from uncertainty_core.analysis.sweep import CHANGES, ChangeName
from uncertainty_core.bundles.model import Model
from uncertainty_core.chunks import batch_size, in_chunks
from uncertainty_core.errors import InputError, some
from uncertainty_core.evaluation import attacks, sets
from uncertainty_core.evaluation.assembly import assemble, fitted_baselines, needs_calibration
from uncertainty_core.evaluation.own_rivals import ScoreFunction, own_rivals
from uncertainty_core.evaluation.plan import USUAL_RIVALS, AttackName, Plan
from uncertainty_core.evaluation.report import Report
from uncertainty_core.evaluation.rivals import TITLES, RivalSet, judge
from uncertainty_core.evaluation.summary import is_ablation, summarise
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.inputs.image import Image
from uncertainty_core.preprocessing.fitting import stack, unstack
from uncertainty_core.progress import Progress, Run, directly, pinned, silent
from uncertainty_core.tasks.classification.in_distribution import ood_warning
from uncertainty_core.training.checkpoints import Memo, fingerprint, no_memo

ORDINARY_IMAGES = 200  # to tell whether a rival has collapsed
CALIBRATION_IMAGES, ENOUGH_PER_CLASS = 4000, 10
Alteration = Callable[[list[Image], Tensor | None, Progress], list[Image]]
"""An attack on images, or a corruption. It is given their true classes, if they have any."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Two parts in random order, which share no subject. All their images can be read."""

    validation: Dataset
    test: Dataset
    digests: dict[Item, str]


def evaluate(
    model: Model,
    data: Dataset,
    foreign: Sequence[Dataset],
    plan: Plan,
    *,
    others: Sequence[Model | ScoreFunction] = (),
    run: Run = directly,
    memo: Memo = no_memo,
    progress: Progress = silent,
) -> Report:
    """``others`` are judged beside the plan's rivals. ``memo`` keeps each finished batch."""
    attacks.check_installed(plan)
    if not model.spec.readout.has_rivals:
        raise InputError(f"{model.name} is multi-label, and this needs one class for each image.")
    further = own_rivals(model, others)
    if not (plan.rivals or further):
        raise InputError("There is no method to evaluate. Name a rival, such as clear-default.")
    if not foreign:
        raise InputError("There is nothing to tell the model's own images from. Add a foreign set.")
    _check_labels(model, data)
    notes = list(filter(None, [ood_warning(model, data.part("test") or data, run)]))
    if softmax := model.spec.softmax:
        notes.append(
            f"{model.name} is a softmax network, and the probabilities are its own, at a "
            f"temperature of {softmax.temperature:g}. Evidence is a reading of its logits."
        )
    if plan.rivals == USUAL_RIVALS and model.calibration().settings.clustered:
        rivals = tuple(name for name in plan.rivals if name != "clear-paper")
        plan = plan.model_copy(update={"rivals": rivals})
        notes.append(
            "CLEAR as printed is left out: it is not calibrated. Use calibrate --preset paper."
        )
    names = sets.distinct_names([each.name for each in (data, *foreign)])
    named = (replace(x, name=name) for x, name in zip((data, *foreign), names, strict=True))
    own, *theirs = samples = [_draw(each, plan, notes, progress) for each in named]
    _check_disjoint(own, theirs, notes)

    calibration, fitted = data.of(()), []
    if needs_calibration(model, plan) or fitted_baselines(plan):
        calibration, words = _calibration_part(model, data, own, plan.seed)
    if calibration is own.validation and not all(x.held_out for x in fitted_baselines(plan)):
        own, calibration = _set_apart(model, data, own)
        samples[0], words = own, "other images"
    for baseline in fitted_baselines(plan):
        part = (own.validation, "validation images") if baseline.held_out else (calibration, words)
        notes.append(f"{baseline.title} was fitted on {len(part[0]):,} of the {part[1]}.")
        if not baseline.held_out and len(part[0]) < ENOUGH_PER_CLASS * len(model.classes):
            notes[-1] += " That is too few to do it justice: give a training split."
    if needs_calibration(model, plan):
        what = "The ablations were" if "paper" in model.calibrations else "CLEAR as printed was"
        fitted = [f"{what} calibrated here, on {len(calibration):,} of the {words}."]
    ordinary = own.test.of(own.test.items[:ORDINARY_IMAGES])
    rival_set = assemble(model, plan, calibration, own.validation, ordinary, notes, run, progress)
    if any(x == TITLES["clear-paper"] or is_ablation(x) for x in rival_set.rivals):
        notes += fitted
    rival_set = replace(rival_set, rivals={**rival_set.rivals, **further})
    calibrated_on = [item.name for item in calibration.items]
    digests = [each.digest for each in (model, *others) if isinstance(each, Model)]
    held_out = [own.digests[item] for item in own.validation.items if fitted_baselines(plan)]
    key = fingerprint(digests, list(rival_set.rivals), plan.seed, calibrated_on, held_out)
    memo = memo if len(digests) > len(others) else no_memo  # a function may since have changed
    judged = _judge_samples(model, plan, samples, rival_set, key, run, memo, progress)
    return summarise(judged, model, plan, notes, progress)


def _judge_samples(
    model: Model,
    plan: Plan,
    samples: Sequence[Sample],
    rival_set: RivalSet,
    key: str,
    run: Run,
    memo: Memo,
    progress: Progress,
) -> list[sets.JudgedSet]:
    """A batch at a time. Each is kept in ``memo``, under ``key`` and its images' digests."""
    digests = {item: digest for each in samples for item, digest in each.digests.items()}

    def judge_batch(batch: Dataset, own: bool, alter: Alteration | None, tick: Progress) -> Arrays:
        images = [item.read() for item in batch.items]
        if alter:
            labels = torch.from_numpy(true_classes(model.spec, batch)) if own else None
            images = alter(_at_own_size(model, images), labels, tick)
        return sets.as_arrays(run(judge, model, images, rival_set, progress=tick))

    def judge_set(name: str, part: Dataset, own: bool, alter: Alteration | None) -> sets.Judgement:
        part = part.of(part.items[: plan.attacked]) if alter else part
        batches, size = [], _fixed_batch_size(model)
        for start in range(0, len(part), size):
            batch = part.of(part.items[start : start + size])
            tick = pinned(progress, name, start / len(part))
            tick(name, 0)
            batch_key = fingerprint(key, name, [(digests[x], x.label) for x in batch.items])
            batches.append(memo(batch_key, partial(judge_batch, batch, own, alter, tick)))
        truth = true_classes(model.spec, part) if own else None
        return sets.join_batches(batches), units_of(part), truth

    planned = attacks.planned_attacks(plan)
    attackers = {title: partial(_attacked, model, run, *how) for title, how in planned.items()}
    corruptions = {
        f"{CHANGES[name].title} {severity}": partial(_corrupted, name, severity)
        for name in (attacks.AMOUNTS if plan.corruptions else ())
        for severity in range(1, 6)
    }
    parts = {each.test.name: (each.validation, each.test) for each in samples}
    return sets.judge_sets(parts, judge_set, attackers, corruptions)


def _draw(data: Dataset, plan: Plan, notes: list[str], progress: Progress) -> Sample:
    """From the set's test split, if it has one."""
    data = data.part("test") or data
    parts, digests = sets.validation_and_test(units_of(data), plan), dict[Item, str]()
    chosen = data.of(data.items[row] for row in np.concatenate(parts))
    for item, image in chosen.images():
        digests[item] = image.digest
        progress(f"Reading {data.name}", len(digests) / len(chosen))
    if skipped := len(chosen) - len(digests):
        notes.append(f"{skipped:,} images of {data.name} could not be read.")
    validation, test = (
        data.of(item for row in rows if (item := data.items[row]) in digests) for rows in parts
    )
    if len(digests) < min(sets.MIN_IMAGES, plan.images) or not (validation and test):
        raise InputError(
            f"{data.name} has {len(digests)} readable images to evaluate on. It needs "
            f"{sets.MIN_IMAGES}, and two subjects if it has subjects."
        )
    return Sample(validation, test, digests)


def _check_labels(model: Model, data: Dataset) -> None:
    """In-distribution images must be labelled with the model's classes."""
    data = data.part("test") or data
    if (true_classes(model.spec, data) < 0).any():
        foreign = [x for x in data.classes if model.spec.class_index(x) is None]
        problem = f"has the labels {some(foreign, 4)}" if foreign else "has images without a label"
        raise InputError(
            f"The in-distribution set {data.name} {problem}, but {model.name} knows "
            f"{some(model.classes)}. Give images labelled with those. Others belong with --ood."
        )


def _check_disjoint(own: Sample, foreign: Sequence[Sample], notes: list[str]) -> None:
    known = set(own.digests.values())
    for other in foreign:
        shared, name = len(known & set(other.digests.values())), other.test.name
        if shared > min(len(known), len(other.digests)) / 2:
            raise InputError(
                f"{name} holds the same images as the in-distribution set, so nothing could tell "
                "them apart. Give foreign images of another kind."
            )
        if shared:
            notes.append(f"{shared:,} images of {name} are in the in-distribution set too.")


def _calibration_part(model: Model, data: Dataset, own: Sample, seed: int) -> tuple[Dataset, str]:
    """Labelled images that are not tested on, and what to call them."""
    for split, words in (("val", "validation split"), ("train", "training split")):
        part = data.of(x for x in data.items if x.split == split) if data.part("test") else None
        tested = {item.subject for item in own.digests} - {None}
        if part and not tested & {item.subject for item in part.items}:
            rows = np.random.default_rng(seed).permutation(len(part))[:CALIBRATION_IMAGES]
            known = true_classes(model.spec, part) >= 0
            picked = part.of(part.items[row] for row in rows if known[row])
            return part.of(item for item, _ in picked.images(lambda _: None)), words
    return own.validation, "validation images"


def _set_apart(model: Model, data: Dataset, own: Sample) -> tuple[Sample, Dataset]:
    """Images to fit distances on. Those that set a threshold would be at no distance from them."""
    pool = data.part("test") or data
    units = dict(zip(pool.items, units_of(pool), strict=True))
    kept = own.validation.items[: math.ceil(len(own.validation) / 2)]
    taken = {units[item] for item in (*kept, *own.test.items)}
    free = pool.of(x for x in pool.items if units[x] not in taken).spread(CALIBRATION_IMAGES)
    free = free.of(item for item, _ in free.images(lambda _: None))
    if not free:
        return own, own.validation
    return replace(own, validation=own.validation.of(kept)), free


def _fixed_batch_size(model: Model) -> int:
    """Checkpoints and attacks' seeds go by batch, so its size must not follow free memory."""
    return batch_size(model.spec.preprocessing.size, torch.device("cpu"))


def _at_own_size(model: Model, images: list[Image]) -> list[Image]:
    """Fitted, but not enlarged: an ε or a corruption is meant for the data's own pixels."""
    preprocessing, sizes = model.spec.preprocessing, {image.size for image in images}
    small = len(sizes) == 1 and all(map(int.__le__, images[0].size, preprocessing.size))
    is_cropped = preprocessing.atlas or preprocessing.head or preprocessing.processor
    size = images[0].size if small and not is_cropped else preprocessing.size
    # Attacks run on a batch, whose images must be of one size.
    preprocessing = preprocessing.model_copy(update={"size": size, "proportional": False})
    return [preprocessing.fit(image) for image in images]


def _attacked(
    model: Model,
    run: Run,
    name: AttackName,
    epsilon: float,
    images: list[Image],
    labels: Tensor | None,
    tick: Progress,
) -> list[Image]:
    def chunk(rows: slice) -> Tensor:
        truth, seed = None if labels is None else labels[rows], int(images[rows][0].digest[:8], 16)
        how = truth, name, epsilon, seed
        return run(attacks.attack, model, stack(images[rows]), *how, progress=tick)

    chunks = in_chunks(chunk, len(images), max(1, _fixed_batch_size(model) // 2))
    return unstack(torch.cat(list(chunks)))


def _corrupted(name: ChangeName, severity: int, images: list[Image], *_: object) -> list[Image]:
    return [attacks.corrupted(image, name, severity) for image in images]
