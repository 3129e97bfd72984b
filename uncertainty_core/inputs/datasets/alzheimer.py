"""Subjects of the Kaggle "Alzheimer's Dataset (4 class of Images)", recovered from file names.

Its 6,400 slices come from 200 scans, and its own split has every scan on both sides, so a model
can score 99% by recognising the person. A test file ``S (K).jpg`` is slice S of subject K of its
class, and ``S.jpg`` is subject 1. The numbered training files fill the remaining places by
ascending slice and, within a slice, in the string order of the names that they would have had.
"""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from uncertainty_core.inputs.datasets.dataset import Dataset, Item

SLICES = 32
SUBJECTS = {"nondemented": 100, "verymilddemented": 70, "milddemented": 28, "moderatedemented": 2}

_TEST_NAME = re.compile(r"([0-9]+)(?: \(([0-9]+)\))?\.jpg")
_TRAIN_NAME = re.compile(r"[A-Za-z]+Dem([0-9]+)\.jpg")


def is_alzheimer(data: Dataset) -> bool:
    """Whether ``data`` has this set's class names, and so is some copy of it."""
    return len({_key(label) for label in data.classes} & set(SUBJECTS)) >= 2


def recover_subjects(data: Dataset) -> Dataset:
    """``data`` with subjects if it is the complete set under its original names, else as it is."""
    if sorted(map(_key, data.classes)) != sorted(SUBJECTS):
        return data
    subjects: dict[str, str] = {}
    for label in data.classes:
        found = _class_subjects([item for item in data.items if item.label == label], label)
        if found is None:
            return data
        subjects |= found
    return data.of(replace(item, subject=subjects.get(item.name)) for item in data.items)


def _class_subjects(items: list[Item], label: str) -> dict[str, str] | None:
    subjects = range(1, SUBJECTS[_key(label)] + 1)
    in_name_order = sorted(subjects, key=lambda k: f" ({k})" if k > 1 else ".")
    places = [(number, k) for number in range(1, SLICES + 1) for k in in_name_order]
    named: dict[tuple[int, int], Item] = {}
    numbered: dict[int, Item] = {}
    for item in items:
        name = PurePosixPath(item.name).name
        if match := _TEST_NAME.fullmatch(name):
            named[int(match[1]), int(match[2] or 1)] = item
        elif match := _TRAIN_NAME.fullmatch(name):
            numbered[int(match[1])] = item
    free = [place for place in places if place not in named]
    if len(items) != len(places) or sorted(numbered) != list(range(len(free))):
        return None
    named |= {place: numbered[number] for number, place in enumerate(free)}
    return {item.name: f"{label}_{k:03d}" for (_, k), item in named.items()}


def _key(label: str) -> str:
    return re.sub("[^a-z]", "", label.lower())
