"""From outlined scans to a measured lesion model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import NOTICE, Provenance, Spec
from uncertainty_core.devices import fast_layout
from uncertainty_core.errors import InputError, some
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.datasets.outlined import OutlinedScan
from uncertainty_core.inputs.spelling import key_of
from uncertainty_core.networks import lesion
from uncertainty_core.networks.architecture import Architecture
from uncertainty_core.networks.backbones import resnet
from uncertainty_core.networks.head_crop import TISSUE
from uncertainty_core.networks.preprocessing import Preprocessing
from uncertainty_core.training.background import background_centres
from uncertainty_core.training.lesions.batches import Example, batches
from uncertainty_core.training.lesions.calibrate import as_dataset, calibrate_lesions
from uncertainty_core.training.lesions.loss import lesion_loss
from uncertainty_core.training.lesions.measure import assess_lesions
from uncertainty_core.training.lesions.split import divide_scans
from uncertainty_core.training.optimise import optimise
from uncertainty_core.training.pictures import decode_pictures
from uncertainty_core.training.pretrained import load_pretrained, load_weights
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.run import TrainingRun
from uncertainty_core.training.weights import round_weights

OPTIONS = {"pretrained", "size", "epochs", "batch_size", "learning_rate", "weight_decay", "seed"}
OPTIONS |= {"calibration_share", "test_share", "layers", "outlined_on"}
PIXELS = 128 * 96
LEAST_STEPS = 400
BATCH_SIZE = 12


def train_lesions(
    scans: Sequence[OutlinedScan],
    name: str,
    recipe: Recipe,
    run: TrainingRun,
    *,
    weights: Path | None = None,
    novel: Sequence[Dataset] = (),
) -> Model:
    """Split by subject, train, calibrate and measure. ``weights`` are another lesion model's."""
    parts = divide_scans(scans, name, recipe)
    examples = _examples(parts.train, recipe.outlined_on)
    recipe = _filled(recipe, examples)
    assert recipe.size
    preprocessing = Preprocessing(
        size=recipe.size, fill=(0,), mean=(TISSUE,), std=(0.22,), head=True
    )
    about = {"data": recipe.about.data or name, "notice": recipe.about.notice or NOTICE}
    spec = Spec(
        classes=lesion.CLASSES,
        architecture=Architecture(source="doubtmap", name=lesion.NAME, hidden=None),
        preprocessing=preprocessing,
        activation="exp",
        about=recipe.about.model_copy(update=about),
        provenance=Provenance(
            split=parts.describe(),
            recipe=recipe.model_dump(mode="json", include=OPTIONS, exclude_none=True)
            | ({"weights": "another lesion model's"} if weights else {}),
        ),
    )
    trained_on = as_dataset(parts.train, name, most=2000)
    pictures = decode_pictures(trained_on, lesion.CLASSES, preprocessing, run.progress)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        network = _network(recipe, weights).to(run.device)
        model = Model(name, spec, network, {}, background_centres(pictures, recipe.seed))
        arrays = (
            x.tobytes() for each in examples for x in (each.pixels, each.mask) if x is not None
        )
        facts = chain([f"{spec.provenance}{model.weights_digest}".encode()], arrays)
        _fit(model, examples, recipe, run.on(facts))
    model = calibrate_lesions(replace(model), parts.calibration, parts.train, recipe, run.progress)
    role = "test" if parts.test else "calibration"
    return assess_lesions(model, parts.test or parts.calibration, role, novel, run.progress)


def check_options(recipe: Recipe) -> None:
    """Refuse what only a classifier has, before any scan is read."""
    if others := sorted(set(recipe.chosen()) - OPTIONS):
        raise InputError(
            f"A manifest with masks makes a lesion model, which has no option {some(others)}. "
            "Leave that out, or give --arch to train a classifier of whole images."
        )


def _examples(scans: Sequence[OutlinedScan], outlined_on: str | None) -> list[Example]:
    """The sequence that the masks were drawn on shows their borders best, and counts double."""
    weights = [1 + (key_of(scan.sequence) == key_of(outlined_on or "?")) for scan in scans]
    if outlined_on and max(weights) == 1:
        raise InputError(f'No training scan has the sequence "{outlined_on}". Correct outlined_on.')
    return [
        Example(scan.volume.values[index], scan.masks.get(index), place.head, scan.subject, weight)
        for scan, weight in zip(scans, weights, strict=True)
        for index, place in enumerate(scan.volume.places)
        if not place.blank or index in scan.masks
    ]


def _filled(recipe: Recipe, examples: Sequence[Example]) -> Recipe:
    """The input has the proportions of the usual head, and no more pixels than it has."""
    boxes = np.array([each.head.box for each in examples])
    usual = np.median(boxes[:, 2:] - boxes[:, :2], axis=0)
    sides = usual * min(1, math.sqrt(PIXELS / usual.prod()))
    if "batch_size" not in recipe.model_fields_set:
        recipe = recipe.model_copy(update={"batch_size": BATCH_SIZE})
    return recipe.unless_given(
        size=tuple(max(64, 16 * round(side / 16)) for side in sides),
        epochs=max(10, math.ceil(LEAST_STEPS / _steps(examples, recipe))),
        learning_rate=8e-3,
    )


def _steps(examples: Sequence[Example], recipe: Recipe) -> int:
    return math.ceil(len(examples) / recipe.batch_size)


def _network(recipe: Recipe, weights: Path | None) -> lesion.LesionNetwork:
    encoder = resnet("resnet18-cut")
    if recipe.pretrained and not weights:
        load_pretrained(encoder, "doubtmap", "resnet18-cut")
    network = lesion.LesionNetwork(encoder)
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

    def __init__(self, network: lesion.LesionNetwork, is_encoder: bool) -> None:
        super().__init__()
        own = {k: v for k, v in network.named_children() if (k in lesion.ENCODER) == is_encoder}
        self.parts = nn.ModuleDict(own)
        self.forward = network.encode if is_encoder else network.decode


def _fit(model: Model, examples: Sequence[Example], recipe: Recipe, run: TrainingRun) -> None:
    network, steps = model.module, _steps(examples, recipe)
    assert isinstance(network, lesion.LesionNetwork)

    def epoch() -> Iterator[tuple[Tensor, Tensor]]:
        size, seed = model.spec.preprocessing.size, int(torch.randint(2**31, ()))
        for pictures, truth in batches(examples, size, steps, recipe.batch_size, seed):
            yield model.network_input(pictures), truth

    def objective(scores: Tensor, truth: Tensor, _done: float) -> Tensor:
        return lesion_loss(scores, truth)

    network.to(memory_format=fast_layout(model.device))
    encoder, decoder = _Half(network, is_encoder=True), _Half(network, is_encoder=False)
    optimise(encoder, decoder, epoch, steps, objective, recipe, run)
    network.to(memory_format=torch.contiguous_format)
    round_weights(network.eval())
