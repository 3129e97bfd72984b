"""Segmentation as a task: from outlined scans to a calibrated and measured lesion model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError, some
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.inputs.datasets.outlined import OutlinedScan, has_masks, read_outlined
from uncertainty_core.inputs.image import Image, as_fitted, to_bytes
from uncertainty_core.tasks.classification.task import Classification
from uncertainty_core.tasks.protocol import TrainingRequest
from uncertainty_core.tasks.segmentation.augmentation import Example, simulated_slice
from uncertainty_core.tasks.segmentation.measure import assess_lesions
from uncertainty_core.tasks.segmentation.model import SegmentationSpec, Segmenter
from uncertainty_core.tasks.segmentation.train import OPTIONS, as_dataset, train_segmenter
from uncertainty_core.training.calibrate import calibrate, calibrate_local
from uncertainty_core.training.checkpoints import Memo, TrainingRun
from uncertainty_core.training.split import divide_scans

LAYERS = ("layer2:root", "layer3:root")  # under the decoder's, some digits pass for heads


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
        parts = divide_scans(scans, data.path.stem, recipe)
        model = train_segmenter(parts, data.path.stem, recipe, run, request.weights)
        held_out = _doubled(model, parts.calibration, recipe.seed)
        known = _doubled(model, parts.train, recipe.seed)
        recipe = recipe.model_copy(update={"layers": recipe.layers or LAYERS})
        model = calibrate(model, held_out, known, recipe, progress)
        model = calibrate_local(model, held_out, known, recipe.seed, progress)
        return assess_lesions(model, *parts.for_measuring, ood_sets, progress)


def _doubled(model: Model, scans: Sequence[OutlinedScan], seed: int) -> Dataset:
    """A few hospitals cannot say what is ordinary, so each slice comes again, augmented."""
    data, size = as_dataset(scans, model.name), model.spec.preprocessing.size

    def augmented(item: Item, number: int) -> Image:
        image, random = item.read(), np.random.default_rng([seed, number])
        assert image.place
        example = Example(to_bytes(image.pixels), None, image.place.head, "")
        return as_fitted(simulated_slice(example, size, random, rescanned_share=1)[0])

    again = (replace(x, read=partial(augmented, x, n)) for n, x in enumerate(data.items))
    return data.of([*data.items, *again])
