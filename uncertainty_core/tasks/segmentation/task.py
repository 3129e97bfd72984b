"""Segmentation as a task: from outlined scans to a calibrated and measured lesion model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from uncertainty_core.analysis.score import observe
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError, some
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.inputs.datasets.outlined import OutlinedScan, has_masks, read_outlined
from uncertainty_core.inputs.image import Image, as_fitted, to_bytes
from uncertainty_core.inputs.spelling import normalised_label
from uncertainty_core.tasks.classification.task import Classification
from uncertainty_core.tasks.protocol import TrainingRequest
from uncertainty_core.tasks.segmentation.augmentation import Example, simulated_slice
from uncertainty_core.tasks.segmentation.measure import MAX_SEQUENCES, assess_lesions
from uncertainty_core.tasks.segmentation.model import SegmentationSpec, Segmenter
from uncertainty_core.tasks.segmentation.sequences import SequenceProbe
from uncertainty_core.tasks.segmentation.train import (
    MAX_SLICES,
    OPTIONS,
    as_dataset,
    train_segmenter,
)
from uncertainty_core.training.calibrate import calibrate, calibrate_local
from uncertainty_core.training.checkpoints import Memo, TrainingRun
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.split import divide_scans

LAYERS = ("layer2:root", "layer3:root")  # under the decoder's, some digits pass for heads
PROBED_SLICES = 800  # of each sequence


class Segmentation(Classification):
    """Each image also has an opinion as a whole, and is scored by that."""

    name, description, model = "segmentation", SegmentationSpec, Segmenter

    def suits(self, request: TrainingRequest) -> bool:
        with suppress(InputError):  # classification says what is wrong with the table
            return not request.recipe.arch and has_masks(request.data.path)
        return False

    def train(self, request: TrainingRequest, run: TrainingRun, memo: Memo) -> Model:
        data, recipe, progress = request.data, request.recipe, run.progress
        if data.groups:
            raise InputError("--groups is not for masks. Give the manifest a subject column.")
        if others := sorted(set(recipe.chosen()) - OPTIONS):
            raise InputError(
                f"A manifest with masks makes a lesion model, which has no option {some(others)}. "
                "Leave that out, or give --arch to train a classifier of whole images."
            )
        ood_sets, scans = data.foreign_images(progress), read_outlined(data.path, progress)
        refused = _of_sequences(scans, recipe.refused_sequences or ())
        parts = divide_scans([x for x in scans if x not in refused], data.path.stem, recipe)
        model = train_segmenter(parts, data.path.stem, recipe, run, request.weights)
        tested = {scan.subject for scan in parts.test}
        refused = [scan for scan in refused if scan.subject not in tested]
        model = _with_sequences(model, parts.train, refused, recipe)
        held_out = _doubled(model, parts.calibration, recipe.seed)
        known = _doubled(model, parts.train, recipe.seed)
        recipe = recipe.model_copy(update={"layers": recipe.layers or LAYERS})
        model = calibrate(model, held_out, known, recipe, progress)
        model = calibrate_local(model, held_out, known, recipe.seed, progress)
        return assess_lesions(model, *parts.for_measuring, ood_sets, progress)


def _of_sequences(scans: Sequence[OutlinedScan], names: Sequence[str]) -> list[OutlinedScan]:
    found = list[OutlinedScan]()
    for name in names:
        own = [x for x in scans if normalised_label(x.sequence) == normalised_label(name)]
        if not own:
            raise InputError(f'No scan has the sequence "{name}". Correct refused_sequences.')
        found += own
    return found


def _with_sequences(
    model: Model, read: Sequence[OutlinedScan], refused: Sequence[OutlinedScan], recipe: Recipe
) -> Model:
    """``model``, able to name a scan's sequence if each has one and they are few."""
    best = _of_sequences(read, [recipe.outlined_on] if recipe.outlined_on else [])
    names = list(dict.fromkeys(scan.sequence for scan in (*best, *read, *refused)))
    if not (all(names) and 1 < len(names) <= MAX_SEQUENCES):
        return model
    features = []
    for name in names:
        own = [scan for scan in (*read, *refused) if scan.sequence == name]
        images = (item.read() for item in _doubled(model, own, recipe.seed, PROBED_SLICES).items)
        features.append(torch.cat([x.latents[LAYERS[0]] for x in observe(model, images, LAYERS)]))
    truth = torch.repeat_interleave(torch.tensor([len(each) for each in features]))
    unread = sorted({scan.sequence for scan in refused})
    probe = SequenceProbe.fit(LAYERS[0], names, unread, torch.cat(features), truth)
    return model.with_spec(sequences=probe)


def _doubled(
    model: Model, scans: Sequence[OutlinedScan], seed: int, most: int = MAX_SLICES
) -> Dataset:
    """A few hospitals cannot say what is ordinary, so each slice comes again, augmented."""
    data, size = as_dataset(scans, model.name, most), model.spec.preprocessing.size

    def augmented(item: Item, number: int) -> Image:
        image, random = item.read(), np.random.default_rng([seed, number])
        assert image.place
        example = Example(to_bytes(image.pixels), None, image.place.head, "")
        return as_fitted(simulated_slice(example, size, random, rescanned_share=1)[0])

    again = (replace(x, read=partial(augmented, x, n)) for n, x in enumerate(data.items))
    return data.of([*data.items, *again])
