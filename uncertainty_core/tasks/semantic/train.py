"""Train a head on each position of a frozen backbone, from photos with label masks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from uncertainty_core.analysis.measure import count_of
from uncertainty_core.analysis.metrics import Arrays
from uncertainty_core.bundles.architecture import (
    Architecture,
    build_classifier,
    build_network,
    in_library,
    is_vision_transformer,
)
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Provenance
from uncertainty_core.errors import InputError, some, warn
from uncertainty_core.evidence.readout import Softmax
from uncertainty_core.inputs.datasets.label_masks import UNLABELLED, LabelledPhoto, LabelledPhotos
from uncertainty_core.networks.segmentation import SegmentationNetwork
from uncertainty_core.preprocessing.fitting import Preprocessing, stack
from uncertainty_core.progress import Progress
from uncertainty_core.tasks.semantic.model import SemanticSegmenter, SemanticSpec
from uncertainty_core.training import input_format
from uncertainty_core.training.calibrate_positions import (
    LEAST_IMAGES,
    POSITIONS,
    calibrate_positions,
)
from uncertainty_core.training.checkpoints import Memo, TrainingRun, fingerprint
from uncertainty_core.training.optimise import (
    fold_standardisation,
    optimise,
    round_weights,
    standardisation,
)
from uncertainty_core.training.pictures import background_of
from uncertainty_core.training.pretrained import load_pretrained
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.split import Splits, hold_out

BACKBONE = "timm/vit_small_patch14_dinov2.lvd142m"
OPTIONS = {"arch", "pretrained", "size", "hidden", "epochs", "batch_size", "learning_rate", "seed"}
OPTIONS |= {"weight_decay", "feature_dropout", "calibration_share", "test_share", "layers"}
SIDE, LEAST_SIDE = 448, 224
STEPS_PER_EPOCH = 100
MOST_PATCHES = 500_000  # in memory
LEAST_PURE = 0.3  # of a patch, for its commonest label
CLASS_BALANCE = 0.35  # a class is drawn by its size to the power of 1 less this
BACKGROUND_WEIGHT = 2  # of the patches that are only known to be no thing
CONTEXT_NOISE = 0.3  # of another photo's mean features, so that a class is not known by its photos
SHARPNESS = 1.5  # dropout and the mean over look-alikes leave the logits too flat
MOST_CALIBRATION = 60


def divide(data: LabelledPhotos, recipe: Recipe) -> Splits[LabelledPhotos]:
    """Keep the manifest's splits. Calibration needs no masks, so it takes partial ones first."""

    def held(photos: list[LabelledPhoto], count: float) -> list[LabelledPhoto]:
        chosen = hold_out(data.of(photos).images, count / len(photos), recipe.seed)[1]
        return [photo for photo in photos if photo.item in chosen.items]

    test, calibration = ([x for x in data.photos if x.item.split == s] for s in ("test", "val"))
    train = [x for x in data.photos if x.item.split in ("train", None)]
    if recipe.test_share and not test and (whole := [x for x in train if x.extent == "all"]):
        test = held(whole, recipe.test_share * len(whole))
    if train := _apart_from(train, test):
        count = max(LEAST_IMAGES, min(MOST_CALIBRATION, recipe.calibration_share * len(train)))
        partial_ones = [x for x in train if x.extent != "all"]
        calibration = calibration or held(
            partial_ones if len(partial_ones) > 2 * count else train, count
        )
    if len(train := _apart_from(train, calibration)) < LEAST_IMAGES:
        raise InputError(
            f"{data.name} leaves {len(train)} photos to train on. A segmentation model needs "
            f"{LEAST_IMAGES} for that, and as many to calibrate on. Add more."
        )
    return Splits(*map(data.of, (train, calibration, test)))


def _apart_from(photos: list[LabelledPhoto], others: list[LabelledPhoto]) -> list[LabelledPhoto]:
    """Those that share neither pixels nor a subject with the ``others``."""
    taken = {key for x in others for key in (x.digest, x.item.subject)} - {None}
    return [x for x in photos if not {x.digest, x.item.subject} & taken]


def train_semantic(
    parts: Splits[LabelledPhotos], recipe: Recipe, run: TrainingRun, memo: Memo
) -> Model:
    """A model with CLEAR at each position, which is still to be calibrated for whole images."""
    data, things = parts.train, parts.train.things
    stats = input_format.image_statistics(parts.calibration.images)
    side = SIDE if max(stats.size) > LEAST_SIDE else LEAST_SIDE
    recipe = recipe.unless_given(arch=BACKBONE, size=(side, side), hidden=(512,), epochs=10)
    recipe = recipe.unless_given(learning_rate=7e-4).with_defaults(
        batch_size=512, feature_dropout=0.5
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        classifier, architecture, preprocessing = _backbone(recipe, stats)
        network = build_network(classifier, architecture, preprocessing, len(data.classes))
        spec = SemanticSpec(
            classes=data.classes,
            things=tuple(data.classes[index] for index in things),
            trained_on=tuple(sorted({photo.digest for photo in data.photos})),
            architecture=architecture,
            preprocessing=preprocessing,
            activation="exp",
            softmax=Softmax.for_segmentation(len(data.classes)),
            presets=(),
            about=recipe.about_data(data.name),
            provenance=Provenance(
                split=parts.describe(
                    lambda x, role: count_of(x.images, role), data.images.has_subjects
                ),
                recipe=recipe.model_dump(mode="json", include=OPTIONS, exclude_none=True),
            ),
        )
        background = background_of(parts.calibration.images, preprocessing, recipe.seed)
        model = SemanticSegmenter(data.name, spec, network.to(run.device), {}, background)
        patches = _patches(model, data, memo, run.progress)
        assert isinstance(network, SegmentationNetwork)
        _fit_head(network.head["scores"], patches, things, recipe, replace(run, checkpoints=None))
        run.progress("Finding ordinary features", 0)
        rows = torch.randperm(len(patches.photos))[:POSITIONS]
        network.clear.things[things] = 1
        network.clear.fit_centres(patches.features[rows].float(), patches.photos[rows], recipe.seed)
    return calibrate_positions(model, parts.calibration.images, recipe.seed, run.progress)


def warn_of_unseen_classes(data: LabelledPhotos) -> None:
    seen = {index for photo in data.photos for index in photo.classes}
    if len(seen) < 2:
        raise InputError(
            f"The training masks of {data.name} hold fewer than two classes. Their values must be "
            "line numbers of classes.txt, counted from 0, and 255 means unlabelled."
        )
    if unseen := [name for index, name in enumerate(data.classes) if index not in seen]:
        warn(f"No training mask has {some(unseen)}, so the model cannot learn that.")


def _backbone(
    recipe: Recipe, stats: input_format.ImageStatistics
) -> tuple[nn.Module, Architecture, Preprocessing]:
    name = str(recipe.arch).removeprefix("timm/")
    if not in_library("timm", name):
        raise InputError(
            f'Label masks need a backbone of timm, and "{name}" is none. Try {BACKBONE}.'
        )
    known = input_format.usual_format("timm", name, stats, recipe)
    recipe = recipe.unless_given(mean=known["mean"], std=known["std"])
    preprocessing = input_format.preprocessing_for(recipe, stats, len(known["mean"]))
    architecture = Architecture(source="timm", name=name, hidden=recipe.hidden, segments=True)
    classifier = build_classifier(architecture, preprocessing)
    embedding = getattr(classifier, "patch_embed", None)
    if is_vision_transformer(name):
        step = getattr(embedding, "patch_size")[0]  # noqa: B009 - timm's modules are untyped
        size = tuple(step * max(1, round(side / step)) for side in preprocessing.size)
        fitting = {"size": size, "multiple": step, "proportional": True}
    else:  # other transformers are built for one size
        fitting = {"size": known["size"]} if embedding else {"proportional": True}
    found = load_pretrained(classifier, "timm", name) if recipe.pretrained else None
    architecture = architecture.model_copy(update={"hub": found})
    return classifier, architecture, preprocessing.model_copy(update=fitting)


@dataclass(frozen=True)
class _Patches:
    """``(n, C)`` features, the ``(n,)`` numbers of their photos, and ``(n, K + 1)`` shares of their
    pixels: for each class, and last for those that are only known to be no thing.
    """

    features: Tensor
    photos: Tensor
    shares: Tensor


def _patches(model: Model, data: LabelledPhotos, memo: Memo, progress: Progress) -> _Patches:
    most = 2 ** int(math.log2(max(16, MOST_PATCHES / len(data))))
    backbone = model.module.get_submodule("backbone")
    facts = model.spec.hub or model.weights_digest, model.spec.preprocessing

    @torch.no_grad()
    def extract(photo: LabelledPhoto) -> Arrays:
        x = model.network_input(stack([model.spec.preprocessing.fit(photo.item.read())]))
        grid = backbone(x)[0].cpu().half().numpy()
        rows = np.random.default_rng(int(photo.digest, 16)).permutation(grid[..., 0].size)[:most]
        return {
            "size": np.array(grid.shape[:2]),
            "rows": rows,
            "features": np.concatenate(grid)[rows],
        }

    features, photos, shares = [], [], []
    for number, photo in enumerate(data.photos):
        progress("Extracting features", number / len(data))
        key = fingerprint(repr(facts), most, photo.digest, photo.item.name)
        found = memo(key, partial(extract, photo))
        features.append(torch.tensor(found["features"]))
        photos.append(torch.full((len(found["rows"]),), number))
        shares.append(
            _shares(photo, found["size"].tolist(), len(data.classes))[found["rows"].tolist()]
        )
    patches = _Patches(*map(torch.cat, (features, photos, shares)))
    if not patches.features.isfinite().all():
        raise InputError("The backbone gives NaN or very large features. Choose another --arch.")
    return patches


def _shares(photo: LabelledPhoto, grid: list[int], classes: int) -> Tensor:
    labels = torch.from_numpy(photo.read_labels())
    shares = torch.zeros(grid[0] * grid[1], classes + 1, dtype=torch.half)
    for index in (*photo.classes, *([UNLABELLED] if photo.extent == "things" else [])):
        part = (labels == index).float()[None]
        shares[:, index] = functional.adaptive_avg_pool2d(part, (grid[0], grid[1])).flatten()
    return shares


def partial_label_loss(logits: Tensor, shares: Tensor, others: Tensor) -> Tensor:
    """Cross-entropy. The last column of ``shares`` is for all the ``others`` together."""
    logs = logits.log_softmax(-1)
    logs = torch.cat([logs, logs[:, others].logsumexp(-1, keepdim=True)], -1)
    return -((shares * logs).sum(-1) / shares.sum(-1)).mean()


def _fit_head(
    head: nn.Module, patches: _Patches, things: list[int], recipe: Recipe, run: TrainingRun
) -> None:
    """Train on standardised features, then fold that in."""
    purity, labels = patches.shares.max(1)
    classes, is_usable = patches.shares.shape[1] - 1, purity > LEAST_PURE
    others = torch.tensor([k for k in range(classes) if k not in things] or range(classes))
    if not is_usable.any():
        raise InputError("No label fills a third of a patch. Label larger areas, or raise --size.")
    sizes = labels[is_usable].bincount(minlength=classes + 1).clamp(min=30)
    weights = is_usable * sizes[labels] ** -CLASS_BALANCE
    weights[labels == classes] *= BACKGROUND_WEIGHT
    sample = patches.features[:: len(labels) // POSITIONS + 1].float()
    mean, spread = standardisation(sample)
    by_photo = patches.features.split(patches.photos.bincount().tolist())
    contexts = torch.stack([each.float().mean(0) for each in by_photo]) - mean

    def batches() -> Iterator[tuple[Tensor, Tensor]]:
        picks = torch.multinomial(weights, STEPS_PER_EPOCH * recipe.batch_size, replacement=True)
        for rows in picks.split(recipe.batch_size):
            noise = contexts[torch.randint(len(contexts), rows.shape)] * torch.randn(len(rows), 1)
            x = (patches.features[rows] + CONTEXT_NOISE * noise - mean) / spread
            yield functional.dropout(x, recipe.feature_dropout).to(run.device), patches.shares[rows]

    def loss(logits: Tensor, shares: Tensor, _done: float) -> Tensor:
        return partial_label_loss(logits, shares, others.to(run.device))

    optimise(head, nn.Identity(), batches, STEPS_PER_EPOCH, loss, recipe, run)
    fold_standardisation(head, mean, spread)
    with torch.no_grad():
        for weight in head.get_submodule("scores").parameters():
            weight.mul_(SHARPNESS)
    round_weights(head)
