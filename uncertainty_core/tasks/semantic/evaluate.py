"""``doubtmap evaluate segmentation``: choose photos that the measured model was not trained on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError, counted, some
from uncertainty_core.inputs.datasets.dataset import Item
from uncertainty_core.inputs.datasets.label_masks import (
    CLASSES,
    LabelledPhotos,
    LabelMask,
    has_label_masks,
    labelled_photo,
    read_label_masks,
)
from uncertainty_core.inputs.datasets.outlined import OutlinedScan, has_masks, read_outlined
from uncertainty_core.progress import Progress
from uncertainty_core.tasks.semantic.measure import measure_photos
from uncertainty_core.tasks.semantic.model import SemanticSpec
from uncertainty_core.tasks.semantic.train import divide, train_semantic
from uncertainty_core.training.checkpoints import Memo, TrainingRun
from uncertainty_core.training.recipe import Recipe

TESTED = slice(2, None, 3)  # of the fully labelled photos, where a head is trained for the purpose


def evaluate_segmentation(
    model: Model, path: Path, leave_out: Sequence[str], memo: Memo, progress: Progress
) -> tuple[pd.DataFrame, list[str]]:
    """The table of ``measure_photos``, and sentences on what was measured."""
    if not model.spec.gives & {"regions", "outline"}:
        raise InputError(f"{model.name} is not a segmentation model. Use doubtmap evaluate ood.")
    data, notes = _read(model, path, progress), []
    trained_on = set(model.spec.trained_on if isinstance(model.spec, SemanticSpec) else ())
    whole = [x for x in data.photos if x.extent == "all"]
    marked = [x for x in whole if x.item.split == "test"]
    tested = [x for x in marked or whole if x.digest not in trained_on]
    if not whole:
        raise InputError(
            f'{data.name} has no fully labelled photo. Mark some "all" under labelled.'
        )
    if leave_out and not trained_on:
        raise InputError(
            f"{model.name} was not made by doubtmap train from label masks, so it cannot learn "
            "again without a class. Without --leave-out, the classes that it lacks are measured."
        )
    left_out = {_class_of(model, data, name) for name in leave_out}
    if left_out or not tested:
        shown = [x for x in data.photos if x.classes & left_out]
        tested = [x for x in whole if x in (marked or whole[TESTED]) or x in shown]
        if left_out and not any(x in shown for x in tested):
            raise InputError(f"No fully labelled photo shows {some(leave_out)}. Leave out another.")
        rest = [x for x in data.photos if x not in tested and x not in shown]
        marked_test = (replace(x, item=replace(x.item, split="test")) for x in tested)
        recipe = Recipe.of(**model.spec.provenance.recipe)
        parts = divide(data.of([*rest, *marked_test]), recipe)
        why = (
            f"To leave out {some(leave_out)}" if left_out else f"As {model.name} knows these photos"
        )
        notes.append(f"{why}, a model was trained by its recipe on {len(parts.train):,} others.")
        model = train_semantic(parts, recipe, TrainingRun(model.device, progress), memo)
    elif known := len(marked or whole) - len(tested):
        notes.append(f"Left out {counted(known, 'photo')} that {model.name} was trained on.")
    elif not trained_on:
        notes.append(f"The figures hold only if {model.name} was not trained on these photos.")
    notes.append(f"Measured on {counted(len(tested), 'fully labelled photo')}.")
    return measure_photos(model, data.of(tested), progress, left_out), notes


def _class_of(model: Model, data: LabelledPhotos, name: str) -> int:
    own = model.classes[model.spec.class_named(name)]
    if own not in data.classes:
        raise InputError(f'{CLASSES} has no class "{own}". Leave out one that it has.')
    return data.classes.index(own)


def _read(model: Model, path: Path, progress: Progress) -> LabelledPhotos:
    """Without a list of classes, a mask is an outline of a two-class model's second class."""
    if has_label_masks(path):
        return read_label_masks(path, progress)
    if not (len(model.classes) == 2 and has_masks(path)):
        raise InputError(
            f"{path.name} is no manifest of label masks. Give a CSV file with the columns path and "
            f"mask, and put a {CLASSES} beside it."
        )

    def labels(scan: OutlinedScan, index: int) -> LabelMask:
        return scan.masks.get(index, np.zeros(scan.volume.size)).astype(np.int16)

    photos = [
        labelled_photo(
            Item(scan.subject, partial(scan.volume.slices.__getitem__, index), split=scan.split),
            partial(labels, scan, index),
            "all",
        )
        for scan in read_outlined(path, progress)
        for index in range(len(scan.volume))
    ]
    return LabelledPhotos(path.stem, model.classes, tuple(photos))
