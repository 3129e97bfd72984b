"""Select a data set's usable images, and split them by class and by subject."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from uncertainty_core.analysis.measure import units_of
from uncertainty_core.analysis.metrics import Array, held_out, shuffled_units
from uncertainty_core.errors import InputError, counted, some, warn
from uncertainty_core.inputs.datasets.alzheimer import is_alzheimer
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.datasets.outlined import OutlinedScan
from uncertainty_core.preprocessing.scans import Atlas, is_in_range
from uncertainty_core.progress import Progress
from uncertainty_core.training.recipe import Recipe

MIN_IMAGES = 5
MIN_SUBJECTS = 3
MAX_CALIBRATION = 4000
SUBJECT_TEST_SHARE = 0.2
MIN_CALIBRATION_SUBJECTS = 2
MIN_SUBJECTS_FOR_TEST = 8


SplitPart = TypeVar("SplitPart")


@dataclass(frozen=True)
class Splits(Generic[SplitPart]):
    """Three parts that share no image and no subject. ``test`` may be empty."""

    train: SplitPart
    calibration: SplitPart
    test: SplitPart

    @property
    def for_measuring(self) -> tuple[SplitPart, str]:
        """The part that the card's figures come from, and its role."""
        return (self.test, "test") if self.test else (self.calibration, "calibration")

    def describe(self, count: Callable[[SplitPart, str], str], by_subject: bool) -> str:
        roles = {"training": self.train, "calibration": self.calibration, "test": self.test}
        counts = "; ".join(count(part, role) for role, part in roles.items() if part)
        return counts + ("; no subject is in two parts." if by_subject else ".")


def usable(data: Dataset, progress: Progress, atlas: Atlas | None = None) -> Dataset:
    """``data`` without unreadable images, each named in a warning, or slices of no use."""
    items, blank = [], []
    for done, (item, image) in enumerate(data.images(), start=1):
        if is_in_range(image.place, atlas):
            items.append(item)
        else:
            blank.append(item.name)
        progress("Checking images", done / len(data))
    if not items:
        raise InputError(f"No image in {data.name} can be read and shows anything. Check them.")
    if blank:
        warn(
            f"Left out {counted(len(blank), 'slice')}, blank or beyond the heights that the model "
            f"knows: {some(blank, 3)}."
        )
    kept = data.of(items)
    if lost := [label for label in data.classes if label not in kept.classes]:
        warn(f"Left out every image of {some(lost)}, so there is no such class.")
    return kept


def labelled(data: Dataset) -> Dataset:
    """The images that have a class, provided that they can be split without leakage."""
    if is_alzheimer(data) and not data.has_subjects:
        raise InputError(
            f"{data.name} looks like a partial or renamed copy of the Alzheimer MRI set, whose "
            "slices must be split by subject. Give --groups, a CSV file of path and subject."
        )
    if len(data.classes) < 2:
        raise InputError(
            f"{data.name} has {'one class' if data.classes else 'no labels'}, and at least two "
            f"classes are needed. {data.label_advice}"
        )
    known = data.of(item for item in data.items if item.label is not None)
    if len(known) < len(data):
        names = [item.name for item in data.items if item.label is None]
        warn(f"Left out {counted(len(names), 'image')} with no label: {some(names, 3)}.")
    nobody = [item.name for item in known.items if item.subject is None]
    if known.has_subjects and nobody:
        raise InputError(f"No subject is given for {some(nobody, 3)}. Give one for every image.")
    return known


def divide(data: Dataset, recipe: Recipe) -> Splits[Dataset]:
    """Keep the set's own test and validation splits if it has them; hold out what is missing."""
    test, calibration = data.part("test"), data.part("val")
    train = data.of(item for item in data.items if item.split in ("train", None))
    leaks = _subject_in_two(train, calibration, test)
    if leaks:
        warn(f"{data.name} has subjects in more than one split, so it was split anew by subject.")
    if leaks or not train.items:
        train, calibration, test = data, data.of(()), data.of(())
    _check_sizes(train, data.classes)

    test_share = recipe.test_share
    if test_share is None:
        test_share = SUBJECT_TEST_SHARE if data.has_subjects else 0
    if test_share and not test.items:
        train, test = hold_out(train, test_share, recipe.seed)
    if not calibration.items:
        most = 1 if data.has_subjects else MAX_CALIBRATION / len(train)
        train, calibration = hold_out(train, min(recipe.calibration_share, most), recipe.seed + 1)
    return Splits(train, calibration, test)


def cross_validation(data: Dataset, recipe: Recipe) -> Iterator[Splits[Dataset]]:
    """``recipe.folds`` divisions, whose test parts cover every image once."""
    folds = assign_folds(data, recipe.folds, recipe.seed) if recipe.folds else []
    for fold in sorted(set(folds)):
        marked = (
            replace(item, split="test" if own == fold else "train")
            for item, own in zip(data.items, folds, strict=True)
        )
        yield divide(data.of(marked), recipe)


def hold_out(data: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
    """The rest, and ``share`` of each class: at least one unit of it, but never the last."""
    units, classes = _units_and_classes(data)
    held = held_out(units, share, seed, classes)
    return data.of(compress(data.items, ~held)), data.of(compress(data.items, held))


def assign_folds(data: Dataset, folds: int, seed: int) -> list[int]:
    """A fold for each image: classes are spread evenly, and a subject stays together."""
    units, classes = _units_and_classes(data)
    return (np.concatenate(shuffled_units(units, seed, classes)).argsort()[units] % folds).tolist()


def _units_and_classes(data: Dataset) -> tuple[Array, Array]:
    """Units are numbered in the order of the images."""
    return pd.factorize(units_of(data))[0], np.array([item.label or "" for item in data.items])


def _subject_in_two(*parts: Dataset) -> bool:
    subjects = [{item.subject for item in part.items} - {None} for part in parts]
    return sum(map(len, subjects)) > len(set().union(*subjects))


def _check_sizes(train: Dataset, classes: tuple[str, ...]) -> None:
    least, unit = (MIN_SUBJECTS, "subjects") if train.has_subjects else (MIN_IMAGES, "images")
    members = {(item.label, item.subject or row) for row, item in enumerate(train.items)}
    sizes = Counter(label for label, _ in members)
    small = [f'"{label}" has {sizes[label]}' for label in classes if sizes[label] < least]
    if small:
        raise InputError(
            f"Each class needs {least} {unit} to train and calibrate on, but {some(small, 3)}. "
            "Add more, or merge it into another class with --rename OLD=NEW."
        )


def count_scans(scans: Sequence[OutlinedScan], role: str) -> str:
    slices = sum(len(scan.volume) for scan in scans)
    return f"{slices:,} {role} slices of {counted(len(_subjects(scans)), 'subject')}"


def divide_scans(
    scans: Sequence[OutlinedScan], name: str, recipe: Recipe
) -> Splits[list[OutlinedScan]]:
    """Keep the manifest's own splits. Without any, hold out a test part as well."""
    given = {(scan.subject, scan.split or "train") for scan in scans}
    role = dict(given)
    if len(role) < len(given):
        warn(f"{name} has subjects in more than one split, so it was split anew by subject.")
    if len(role) < len(given) or "train" not in role.values():
        role = dict.fromkeys(role, "train")

    def having(wanted: str) -> list[str]:
        return sorted(subject for subject, own in role.items() if own == wanted)

    test_share, random = recipe.test_share, np.random.default_rng(recipe.seed)
    if test_share is None:
        is_open = len(having("train")) == len(role) >= MIN_SUBJECTS_FOR_TEST
        test_share = SUBJECT_TEST_SHARE if is_open else 0
    marked = _subjects([scan for scan in scans if scan.masks])
    for part, share, least in (
        ("test", test_share, 0),
        ("val", recipe.calibration_share, MIN_CALIBRATION_SUBJECTS),
    ):
        free, held = having("train"), len(having(part))
        wanted = least - held if held else max(least, round(share * len(free)))
        order = [free[row] for row in random.permutation(len(free))]
        last = next((subject for subject in reversed(order) if subject in marked), None)
        role |= dict.fromkeys([each for each in order if each != last][: max(0, wanted)], part)
    if len(having("val")) < MIN_CALIBRATION_SUBJECTS:
        raise InputError(
            f"{name} has {counted(len(role), 'subject')}, and a lesion model needs at least three "
            "apart from the test: one to train on, and two to calibrate on. Add more."
        )
    if not marked & set(having("train")):
        raise InputError(f"No training subject of {name} has a lesion. Change the split column.")
    return Splits(
        *([x for x in scans if role[x.subject] == part] for part in ("train", "val", "test"))
    )


def _subjects(scans: Sequence[OutlinedScan]) -> set[str]:
    return {scan.subject for scan in scans}
