"""Train the lesion network on outlined scans: its examples, its loss and its loop."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from uncertainty_core.bundles.architecture import Architecture, resnet
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import NOTICE, Provenance
from uncertainty_core.devices import device_of, fast_layout, mixed_precision
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.inputs.datasets.outlined import OutlinedScan
from uncertainty_core.inputs.spelling import normalised_label
from uncertainty_core.networks import unet
from uncertainty_core.networks.unet import CLASSES, POOLED_SHARE, log_masses, pooled
from uncertainty_core.preprocessing.fitting import Preprocessing
from uncertainty_core.preprocessing.scans import TISSUE
from uncertainty_core.tasks.segmentation.augmentation import Example, batches
from uncertainty_core.tasks.segmentation.model import SegmentationSpec, Segmenter
from uncertainty_core.training.batches import batch_count
from uncertainty_core.training.checkpoints import TrainingRun
from uncertainty_core.training.optimise import optimise, round_weights
from uncertainty_core.training.pictures import background_centres, decode_pictures
from uncertainty_core.training.pretrained import load_pretrained, load_weights
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.split import Splits, count_scans

MAX_SLICES = 1500
LOG_WEIGHTS = (3.0, 4.5)  # for no lesion, and a lesion
FOREIGN_WEIGHT = 0.4
SLICE_WEIGHT = 0.03
OPTIONS = {"pretrained", "size", "epochs", "batch_size", "learning_rate", "weight_decay", "seed"}
OPTIONS |= {"calibration_share", "test_share", "layers", "outlined_on"}
OPTIONS |= {"refused_sequences", "least_lesion_ml"}
PIXELS = 128 * 96
MIN_STEPS = 400
BATCH_SIZE = 12


def as_dataset(scans: Sequence[OutlinedScan], name: str, most: int = MAX_SLICES) -> Dataset:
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


def lesion_loss(scores: Tensor, truth: Tensor) -> Tensor:
    """−ln b of the true class on tissue and −ln u on what is foreign, plus Dice and a slice's term.

    Nothing here punishes evidence for the wrong class as such, so at a border both classes keep
    theirs: that is dissonance. The usual KL term would turn it into vacuity.

    Args:
        scores: ``(N, h, w, 2)``.
        truth: ``(N, 3, H, W)`` shares of no lesion, lesion and foreign matter.
    """
    truth = functional.adaptive_avg_pool2d(truth, (scores.shape[1], scores.shape[2])).movedim(1, -1)
    logs = log_masses(scores)
    tissue = -((truth * logs)[..., :2] * scores.new_tensor(LOG_WEIGHTS)).sum(-1).mean()
    # A small patch counts as much as a whole picture, or it would be passed over.
    foreign = -((truth * logs)[..., 2].sum((1, 2)) / (truth[..., 2].sum((1, 2)) + 20)).mean()

    belief, lesion = logs[..., 1].exp(), truth[..., 1]
    overlap, both = (belief * lesion).sum((1, 2)), (belief + lesion).sum((1, 2))
    batch_dice = (2 * overlap.sum() + 1) / (both.sum() + 1)
    # Each slice's own Dice keeps small lesions from being given up.
    slice_dice = ((2 * overlap + 10) / (both + 10)).mean()

    _, marked, ood = truth.mean((1, 2)).unbind(-1)
    clean = (marked == 0) & (ood == 0)
    kinds = torch.stack([clean, (marked > POOLED_SHARE) & (ood == 0), ood > 0.2], -1)
    slices = -(kinds * log_masses(pooled(scores))).sum(-1).mean()
    dice = (batch_dice + slice_dice) / 2
    return tissue + FOREIGN_WEIGHT * foreign + 1 - dice + SLICE_WEIGHT * slices


def train_segmenter(
    parts: Splits[list[OutlinedScan]],
    name: str,
    recipe: Recipe,
    run: TrainingRun,
    weights: Path | None,
) -> Model:
    """A model that is still to be calibrated. ``weights`` are another lesion model's."""
    examples = _examples(parts.train, recipe.outlined_on)
    recipe = _with_size_and_schedule(recipe, examples)
    assert recipe.size
    preprocessing = Preprocessing(
        size=recipe.size, fill=(0,), mean=(TISSUE,), std=(0.22,), head=True
    )
    about = {"data": recipe.about.data or name, "notice": recipe.about.notice or NOTICE}
    about["samples"] = recipe.about.samples or "heads"
    spec = SegmentationSpec(
        classes=CLASSES,
        architecture=Architecture(source="doubtmap", name=unet.NAME, hidden=None),
        preprocessing=preprocessing,
        activation="exp",
        least_lesion_ml=recipe.least_lesion_ml or 0,
        about=recipe.about.model_copy(update=about),
        provenance=Provenance(
            split=parts.describe(count_scans, by_subject=True),
            recipe=recipe.model_dump(mode="json", include=OPTIONS, exclude_none=True)
            | ({"weights": "another lesion model's"} if weights else {}),
        ),
    )
    trained_on = as_dataset(parts.train, name, most=2000)
    pictures = decode_pictures(trained_on, CLASSES, preprocessing, run.progress)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        network = _network(recipe, weights).to(run.device)
        model: Model = Segmenter(name, spec, network, {}, background_centres(pictures, recipe.seed))
        arrays = (
            x.tobytes() for each in examples for x in (each.pixels, each.mask) if x is not None
        )
        facts = chain([f"{spec.provenance}{model.weights_digest}".encode()], arrays)
        _fit(model, examples, recipe, run.on(facts))
    return replace(model)  # with the digest of the trained weights


def _examples(scans: Sequence[OutlinedScan], outlined_on: str | None) -> list[Example]:
    """The sequence that the masks were drawn on shows their borders best, and counts double."""
    weights = [
        1 + (normalised_label(scan.sequence) == normalised_label(outlined_on or "?"))
        for scan in scans
    ]
    if outlined_on and max(weights) == 1:
        raise InputError(f'No training scan has the sequence "{outlined_on}". Correct outlined_on.')
    patients = {scan.subject for scan in scans if scan.masks}
    return [
        Example(
            scan.volume.values[index],
            scan.masks.get(index),
            place.head,
            scan.subject,
            weight,
            scan.sequence,
            is_control=scan.subject not in patients,
            height=index / len(scan.volume),
        )
        for scan, weight in zip(scans, weights, strict=True)
        for index, place in enumerate(scan.volume.places)
        if not place.blank or index in scan.masks
    ]


def _with_size_and_schedule(recipe: Recipe, examples: Sequence[Example]) -> Recipe:
    """The input has the proportions of the usual head, and no more pixels than it has."""
    boxes = np.array([each.head.box for each in examples])
    usual = np.median(boxes[:, 2:] - boxes[:, :2], axis=0)
    sides = usual * min(1, math.sqrt(PIXELS / usual.prod()))
    recipe = recipe.with_defaults(batch_size=BATCH_SIZE)
    return recipe.unless_given(
        size=tuple(max(64, 16 * round(side / 16)) for side in sides),
        epochs=max(10, math.ceil(MIN_STEPS / batch_count(len(examples), recipe))),
        learning_rate=8e-3,
    )


def _network(recipe: Recipe, weights: Path | None) -> unet.LesionNetwork:
    encoder = resnet("resnet18-cut")
    if recipe.pretrained and not weights:
        load_pretrained(encoder, "doubtmap", "resnet18-cut")
    network = unet.LesionNetwork(encoder)
    if weights:
        try:
            load_weights(network, weights)
        except InputError as error:
            raise InputError(
                f"{weights} cannot be read as a lesion model's weights. Give the "
                "weights.safetensors in such a model's folder."
            ) from error
    return network


class _Half(nn.Module):
    """The encoder or the decoder, which learn at different rates."""

    def __init__(self, network: unet.LesionNetwork, is_encoder: bool) -> None:
        super().__init__()
        own = {k: v for k, v in network.named_children() if (k in unet.ENCODER) == is_encoder}
        self.parts = nn.ModuleDict(own)
        self.step: Callable[[Any], Any] = network.encode if is_encoder else network.decode

    def forward(self, x: Tensor | list[Tensor]) -> Tensor | list[Tensor]:
        with mixed_precision(device_of(self)):
            out = self.step(x)
        return out if isinstance(out, list) else cast(Tensor, out).float()


def _fit(model: Model, examples: Sequence[Example], recipe: Recipe, run: TrainingRun) -> None:
    network, steps = model.module, batch_count(len(examples), recipe)
    assert isinstance(network, unet.LesionNetwork)

    def epoch() -> Iterator[tuple[Tensor, Tensor]]:
        size, seed = model.spec.preprocessing.size, int(torch.randint(2**31, ()))
        for pictures, truth in batches(examples, size, steps, recipe.batch_size, seed):
            yield model.network_input(pictures), truth

    network.to(memory_format=fast_layout(model.device))
    encoder, decoder = _Half(network, is_encoder=True), _Half(network, is_encoder=False)
    optimise(encoder, decoder, epoch, steps, lambda x, y, _: lesion_loss(x, y), recipe, run)
    network.to(memory_format=torch.contiguous_format)
    round_weights(network.eval())
