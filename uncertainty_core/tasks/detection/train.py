"""Train the meta-model on a detector's errors (CLEAR appendices C.6 and E.4)."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from uncertainty_core.analysis.measure import bootstrapped
from uncertainty_core.analysis.metrics import Array, held_out, mean, resampled
from uncertainty_core.bundles.spec import Provenance
from uncertainty_core.clear.bins import bin_edges
from uncertainty_core.clear.calibration import UNCALIBRATED
from uncertainty_core.errors import InputError, counted, some, warn
from uncertainty_core.inputs.coco import Scenes
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.spelling import normalised_label
from uncertainty_core.progress import Progress
from uncertainty_core.tasks.detection.detector import (
    DETR,
    Adapter,
    BoxFeatures,
    Detector,
    DetectorSpec,
    Detr,
    box_features,
    match,
)
from uncertainty_core.tasks.regression.estimate import LEVEL, estimate
from uncertainty_core.tasks.regression.regressor import Boxes, Regressor
from uncertainty_core.tasks.regression.train import (
    calibrate_regressor,
    fit_rows,
    for_regression,
    row_layers,
)
from uncertainty_core.training.checkpoints import Memo, TrainingRun, fingerprint
from uncertainty_core.training.recipe import Recipe

SIDE, HIDDEN, MIN_BOXES, MIN_IMAGES = 400, (32, 32), 30, 10
Warp = Callable[[Image, Tensor], tuple[Image, Tensor]]
"""Changes an image, and its true corners with it."""


@dataclass(frozen=True, eq=False)
class Matches:
    """The detected boxes that have a true one, with its corners and the name of their image."""

    seen: BoxFeatures
    truth: Tensor
    images: Array

    @property
    def errors(self) -> Tensor:
        """``(N, 4)``, as shares of the box's own width and height."""
        return (self.truth - self.seen.corners) / self.seen.sides

    def take(self, mask: Array) -> Self:
        rows = torch.from_numpy(mask)
        return type(self)(self.seen.take(rows), self.truth[rows], self.images[mask])


def train_detector(scenes: Scenes, recipe: Recipe, run: TrainingRun, memo: Memo) -> Detector:
    """``memo`` keeps each image's detections, which are nearly all of the work."""
    recipe = for_regression(recipe)
    recipe = recipe.with_defaults(epochs=20, evidence_weight=0.1, feature_dropout=0.5)
    adapter, side = Detr(recipe.arch or DETR), min(recipe.size or [SIDE])
    adapter.network.to(run.device)
    matches = matched_boxes(adapter, side, scenes, recipe, memo, run.progress)
    warn_of_unmatched(scenes, matches)
    recipe = recipe.model_copy(update={"about": recipe.about_data(scenes.images.name)})
    meta = fit_meta(adapter, side, matches, recipe, replace(run, checkpoints=None))
    return Detector(meta, adapter)


def matched_boxes(
    adapter: Adapter,
    side: int,
    scenes: Scenes,
    recipe: Recipe,
    memo: Memo,
    progress: Progress,
    warp: Warp = lambda image, corners: (image, corners),
) -> Matches:
    numbers, parts = _label_numbers(adapter, scenes, recipe), list[Matches]()
    for item, image in scenes.images.images():
        progress("Finding objects", len(parts) / len(scenes.images))
        known = [(numbers[name], box) for name, box in scenes.boxes[item] if name in numbers]
        zoom = image.size[1] / (image.reduced_from or image.size)[1]
        image, corners = warp(image, zoom * torch.tensor([box for _, box in known]).reshape(-1, 4))
        key = fingerprint(adapter.source.sha256, side, image.digest)
        arrays = memo(key, partial(lambda x: box_features(adapter, x.pixels, side).arrays(), image))
        seen = BoxFeatures(**{name: torch.tensor(each) for name, each in arrays.items()})
        rows, truth = match(seen, corners, torch.tensor([label for label, _ in known]))
        parts.append(Matches(seen.take(rows), truth, np.full(len(rows), item.name)))
    if not parts:
        raise InputError(f"No image of {scenes.images.name} can be read. Check them.")
    seen, truth = BoxFeatures.join([x.seen for x in parts]), torch.cat([x.truth for x in parts])
    return Matches(seen, truth, np.concatenate([x.images for x in parts]))


def warn_of_unmatched(scenes: Scenes, matches: Matches) -> None:
    total = sum(map(len, scenes.boxes.values()))
    if len(matches.truth) < total:
        warn(
            f"Left out {total - len(matches.truth):,} of {total:,} true boxes: the detector has no "
            "box that matches them."
        )


def fit_meta(
    adapter: Adapter, side: int, matches: Matches, recipe: Recipe, run: TrainingRun
) -> Regressor:
    """Train on most images' boxes, and calibrate on the rest."""
    if len(matches.seen) < MIN_BOXES or len(set(matches.images)) < MIN_IMAGES:
        raise InputError(
            f"Only {len(matches.seen)} detected boxes match a true one. The meta-model needs "
            f"{MIN_BOXES}, in {MIN_IMAGES} images. Add more."
        )
    mask = held_out(matches.images, recipe.calibration_share, recipe.seed)
    train, held = matches.take(~mask), matches.take(mask)
    features = torch.cat([held.seen.features, train.seen.features])
    labels = tuple(adapter.labels[label] for label in train.seen.labels.unique().tolist())
    split = "; ".join(
        f"{len(x.seen):,} {role} boxes in {len(set(x.images)):,} images"
        for role, x in (("training", train), ("calibration", held))
    )
    spec = DetectorSpec(
        task="detection",
        target="how far each edge of a box is off",
        spread=max(1e-4, train.errors.square().mean().sqrt().item()),
        edges=bin_edges(train.seen.features[:, 0]).tolist(),
        hidden=recipe.hidden or HIDDEN,
        boxes=Boxes(hub=adapter.source, side=side, labels=labels, features=features.shape[1]),
        about=recipe.about,
        provenance=Provenance(split=f"{split}.", recipe=recipe.chosen()),
    )
    with torch.random.fork_rng(devices=[]):
        targets = train.errors / spec.spread
        network = fit_rows(spec, train.seen.features, targets, recipe, run)
    typical, heights = features.mean(0, keepdim=True), features[:, 0].double()
    model = Regressor(recipe.about.data, spec, network, UNCALIBRATED, typical)
    errors = held.errors / spec.spread
    model = calibrate_regressor(model, [features], row_layers(spec), heights, errors, held.images)
    bands = spec.spread * estimate(model, held.seen.features).nig.half_width(LEVEL).mean(1).numpy()
    means, on = mean(bands, resampled(held.images, 0)), f"{len(bands):,} calibration boxes"
    measure = bootstrapped("Mean band, as a share of the box's side", means, on)
    return model.with_spec(measures=(measure,))


def _label_numbers(adapter: Adapter, scenes: Scenes, recipe: Recipe) -> dict[str, int]:
    known = {normalised_label(label): number for number, label in enumerate(adapter.labels)}
    counts = Counter(name for boxes in scenes.boxes.values() for name, _ in boxes)
    if not counts:
        raise InputError(f"{scenes.images.name} has no boxes to learn from. Add annotations.")
    renames = {normalised_label(old): new for old, new in recipe.rename.items()}
    names = {name: normalised_label(renames.get(normalised_label(name), name)) for name in counts}
    present = set(map(normalised_label, counts))
    if idle := [old for old in recipe.rename if normalised_label(old) not in present]:
        warn(f"No box has the category {some(idle)}, so none is renamed from that.")
    unknown = [name for name, meant in names.items() if meant not in known]
    if len(unknown) == len(names):
        raise InputError(
            f"The detector knows none of the categories ({some(unknown)}). Map them to its own, "
            f"such as {some([x for x in adapter.labels if x != 'N/A'], 5)}, with --rename OLD=NEW."
        )
    if unknown:
        boxes = counted(sum(counts[name] for name in unknown), "box")
        warn(f"Left out {boxes}: the detector does not know {some(unknown)}.")
    return {name: known[meant] for name, meant in names.items() if meant in known}
