"""Calibrate a lesion model's CLEAR, on its own scanners and on imitations of others."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Settings
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.inputs.datasets.outlined import OutlinedScan
from uncertainty_core.inputs.image import Image, as_fitted, to_bytes
from uncertainty_core.networks.lesion import CLASSES
from uncertainty_core.progress import Progress
from uncertainty_core.training.calibrate import calibrate
from uncertainty_core.training.calibrate_local import calibrate_local
from uncertainty_core.training.lesions.batches import Example, imitation
from uncertainty_core.training.recipe import Recipe

# Under the decoder's layers, some digits pass for heads.
LAYERS = ("layer2:root", "layer3:root")
MOST_SLICES = 1500


def as_dataset(scans: Sequence[OutlinedScan], name: str, most: int = MOST_SLICES) -> Dataset:
    """Up to ``most`` evenly spread slices that show something, labelled by their masks."""
    items = [
        Item(
            f"{scan.subject}#{index + 1}",
            partial(scan.volume.slices.__getitem__, index),
            CLASSES[index in scan.masks],
            scan.subject,
        )
        for scan in scans
        for index, place in enumerate(scan.volume.places)
        if not place.blank
    ]
    return Dataset(name, tuple(items[:: math.ceil(len(items) / most) or 1]))


def calibrate_lesions(
    model: Model,
    held_out: Sequence[OutlinedScan],
    trained_on: Sequence[OutlinedScan],
    recipe: Recipe,
    progress: Progress,
) -> Model:
    """A few hospitals cannot say what is ordinary, so each slice comes again in disguise."""
    size = model.spec.preprocessing.size

    def disguised(item: Item, number: int) -> Image:
        image, random = item.read(), np.random.default_rng([recipe.seed, number])
        assert image.place
        example = Example(to_bytes(image.pixels), None, image.place.head, "")
        return as_fitted(imitation(example, size, random, rescanned_share=1)[0])

    def doubled(scans: Sequence[OutlinedScan]) -> Dataset:
        data = as_dataset(scans, model.name)
        again = (replace(x, read=partial(disguised, x, n)) for n, x in enumerate(data.items))
        return data.of([*data.items, *again])

    reference, known = doubled(held_out), doubled(trained_on)
    model = calibrate(
        model,
        reference,
        trained_on=known,
        settings=[Settings(clustered=True)],
        layers=recipe.layers or LAYERS,
        seed=recipe.seed,
        progress=progress,
    )
    return calibrate_local(model, reference, known, recipe.seed, progress)
