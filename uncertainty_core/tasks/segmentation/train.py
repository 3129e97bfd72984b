"""From outlined scans to a measured lesion model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from uncertainty_core.bundles.architecture import Architecture, resnet
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import NOTICE, Provenance
from uncertainty_core.clear.calibration import Settings
from uncertainty_core.devices import fast_layout
from uncertainty_core.errors import InputError, counted, some, warn
from uncertainty_core.inputs.datasets.dataset import Dataset, Item
from uncertainty_core.inputs.datasets.outlined import OutlinedScan
from uncertainty_core.inputs.image import Image, as_fitted, to_bytes
from uncertainty_core.inputs.spelling import normalised_label
from uncertainty_core.networks import unet
from uncertainty_core.networks.unet import CLASSES, POOLED_SHARE, log_masses, pooled
from uncertainty_core.preprocessing.fitting import Preprocessing
from uncertainty_core.preprocessing.scans import TISSUE
from uncertainty_core.progress import Progress
from uncertainty_core.tasks.segmentation.augmentation import Example, batches, simulated_slice
from uncertainty_core.tasks.segmentation.measure import assess_lesions
from uncertainty_core.tasks.segmentation.model import SegmentationSpec, Segmenter
from uncertainty_core.training.batches import background_centres, decode_pictures
from uncertainty_core.training.calibrate import calibrate, calibrate_local
from uncertainty_core.training.optimise import optimise, round_weights
from uncertainty_core.training.pretrained import load_pretrained, load_weights
from uncertainty_core.training.recipe import Recipe, TrainingRun
from uncertainty_core.training.split import SUBJECT_TEST_SHARE

# Under the decoder's layers, some digits pass for heads.
LAYERS = ("layer2:root", "layer3:root")
MOST_SLICES = 1500
LEAST_FOR_CALIBRATION = 2
LEAST_FOR_A_TEST = 8
LOG_WEIGHTS = (3.0, 4.5)  # for no lesion, and a lesion
FOREIGN_WEIGHT = 0.4
SLICE_WEIGHT = 0.03
OPTIONS = {"pretrained", "size", "epochs", "batch_size", "learning_rate", "weight_decay", "seed"}
OPTIONS |= {"calibration_share", "test_share", "layers", "outlined_on"}
PIXELS = 128 * 96
LEAST_STEPS = 400
BATCH_SIZE = 12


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
        return as_fitted(simulated_slice(example, size, random, rescanned_share=1)[0])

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


@dataclass(frozen=True)
class ScanSplits:
    """No subject is in two parts. ``test`` may be empty."""

    train: list[OutlinedScan]
    calibration: list[OutlinedScan]
    test: list[OutlinedScan]

    def describe(self) -> str:
        roles = {"training": self.train, "calibration": self.calibration, "test": self.test}
        counts = "; ".join(count_scans(part, role) for role, part in roles.items() if part)
        return f"{counts}; no subject is in two parts."


def count_scans(scans: Sequence[OutlinedScan], role: str) -> str:
    slices = sum(len(scan.volume) for scan in scans)
    return f"{slices:,} {role} slices of {counted(len(_subjects(scans)), 'subject')}"


def divide_scans(scans: Sequence[OutlinedScan], name: str, recipe: Recipe) -> ScanSplits:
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
        is_open = len(having("train")) == len(role) >= LEAST_FOR_A_TEST
        test_share = SUBJECT_TEST_SHARE if is_open else 0
    marked = _subjects([scan for scan in scans if scan.masks])
    for part, share, least in (
        ("test", test_share, 0),
        ("val", recipe.calibration_share, LEAST_FOR_CALIBRATION),
    ):
        free, held = having("train"), len(having(part))
        wanted = least - held if held else max(least, round(share * len(free)))
        order = [free[row] for row in random.permutation(len(free))]
        last = next((subject for subject in reversed(order) if subject in marked), None)
        role |= dict.fromkeys([each for each in order if each != last][: max(0, wanted)], part)
    if len(having("val")) < LEAST_FOR_CALIBRATION:
        raise InputError(
            f"{name} has {counted(len(role), 'subject')}, and a lesion model needs at least three "
            "apart from the test: one to train on, and two to calibrate on. Add more."
        )
    if not marked & set(having("train")):
        raise InputError(f"No training subject of {name} has a lesion. Change the split column.")
    return ScanSplits(
        *([x for x in scans if role[x.subject] == part] for part in ("train", "val", "test"))
    )


def _subjects(scans: Sequence[OutlinedScan]) -> set[str]:
    return {scan.subject for scan in scans}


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

    _, marked, strange = truth.mean((1, 2)).unbind(-1)
    clean = (marked == 0) & (strange == 0)
    kinds = torch.stack([clean, (marked > POOLED_SHARE) & (strange == 0), strange > 0.2], -1)
    slices = -(kinds * log_masses(pooled(scores))).sum(-1).mean()
    dice = (batch_dice + slice_dice) / 2
    return tissue + FOREIGN_WEIGHT * foreign + 1 - dice + SLICE_WEIGHT * slices


def train_lesions(
    scans: Sequence[OutlinedScan],
    name: str,
    recipe: Recipe,
    run: TrainingRun,
    *,
    weights: Path | None = None,
    ood_sets: Sequence[Dataset] = (),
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
    about["samples"] = recipe.about.samples or "heads"
    spec = SegmentationSpec(
        classes=unet.CLASSES,
        architecture=Architecture(source="doubtmap", name=unet.NAME, hidden=None),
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
    pictures = decode_pictures(trained_on, unet.CLASSES, preprocessing, run.progress)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        network = _network(recipe, weights).to(run.device)
        model: Model = Segmenter(name, spec, network, {}, background_centres(pictures, recipe.seed))
        arrays = (
            x.tobytes() for each in examples for x in (each.pixels, each.mask) if x is not None
        )
        facts = chain([f"{spec.provenance}{model.weights_digest}".encode()], arrays)
        _fit(model, examples, recipe, run.on(facts))
    model = calibrate_lesions(replace(model), parts.calibration, parts.train, recipe, run.progress)
    role = "test" if parts.test else "calibration"
    return assess_lesions(model, parts.test or parts.calibration, role, ood_sets, run.progress)


def check_options(recipe: Recipe) -> None:
    """Refuse what only a classifier has, before any scan is read."""
    if others := sorted(set(recipe.chosen()) - OPTIONS):
        raise InputError(
            f"A manifest with masks makes a lesion model, which has no option {some(others)}. "
            "Leave that out, or give --arch to train a classifier of whole images."
        )


def _examples(scans: Sequence[OutlinedScan], outlined_on: str | None) -> list[Example]:
    """The sequence that the masks were drawn on shows their borders best, and counts double."""
    weights = [
        1 + (normalised_label(scan.sequence) == normalised_label(outlined_on or "?"))
        for scan in scans
    ]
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
        self.forward = network.encode if is_encoder else network.decode


def _fit(model: Model, examples: Sequence[Example], recipe: Recipe, run: TrainingRun) -> None:
    network, steps = model.module, _steps(examples, recipe)
    assert isinstance(network, unet.LesionNetwork)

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
