"""Draw each set's validation and test images, and refuse sets that would mislead."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uncertainty_core.analysis.measure import true_classes, units_of
from uncertainty_core.analysis.metrics import Array, held_out
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError, some
from uncertainty_core.evaluation.plan import Plan
from uncertainty_core.files import unused
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.progress import Progress

VALIDATION_SHARE = 0.2
MIN_IMAGES = 10
CALIBRATION_IMAGES = 4000


@dataclass(frozen=True, eq=False)
class Sample:
    """Two parts in random order, which share no subject. All their images can be read."""

    validation: Dataset
    test: Dataset
    digests: dict[Item, str]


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


def draw(data: Dataset, plan: Plan, notes: list[str], progress: Progress) -> Sample:
    """From the set's test split, if it has one."""
    data = data.part("test") or data
    parts, digests = validation_and_test(units_of(data), plan), dict[Item, str]()
    chosen = data.of(data.items[row] for row in np.concatenate(parts))
    for item, image in chosen.images():
        digests[item] = image.digest
        progress(f"Reading {data.name}", len(digests) / len(chosen))
    if skipped := len(chosen) - len(digests):
        notes.append(f"{skipped:,} images of {data.name} could not be read.")
    validation, test = (
        data.of(item for row in rows if (item := data.items[row]) in digests) for rows in parts
    )
    if len(digests) < min(MIN_IMAGES, plan.images) or not (validation and test):
        raise InputError(
            f"{data.name} has {len(digests)} readable images to evaluate on. It needs "
            f"{MIN_IMAGES}, and two subjects if it has subjects."
        )
    return Sample(validation, test, digests)


def check_labels(model: Model, data: Dataset) -> None:
    """In-distribution images must be labelled with the model's classes."""
    data = data.part("test") or data
    if (true_classes(model.spec, data) < 0).any():
        foreign = [x for x in data.classes if model.spec.class_index(x) is None]
        problem = f"has the labels {some(foreign, 4)}" if foreign else "has images without a label"
        raise InputError(
            f"The in-distribution set {data.name} {problem}, but {model.name} knows "
            f"{some(model.classes)}. Give images labelled with those; others belong with --ood."
        )


def check_disjoint(own: Sample, foreign: Sequence[Sample], notes: list[str]) -> None:
    known = set(own.digests.values())
    for other in foreign:
        shared, name = len(known & set(other.digests.values())), other.test.name
        if shared > min(len(known), len(other.digests)) / 2:
            raise InputError(
                f"{name} holds the same images as the in-distribution set, so nothing could tell "
                "them apart. Give --ood images of another kind."
            )
        if shared:
            notes.append(f"{shared:,} images of {name} are in the in-distribution set too.")


def calibration_part(model: Model, data: Dataset, own: Sample, seed: int) -> tuple[Dataset, str]:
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
