"""Does a box's uncertainty follow its error? CLEAR's tables 7 and 8, cross-validated by image."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from uncertainty_core.analysis import metrics
from uncertainty_core.analysis.metrics import Array
from uncertainty_core.analysis.sweep import CHANGES, ChangeName
from uncertainty_core.devices import device_of
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.attacks import corrupted
from uncertainty_core.inputs.coco import Scenes
from uncertainty_core.inputs.image import Image, resize
from uncertainty_core.progress import Progress, renamed
from uncertainty_core.tasks.detection.detector import Detector
from uncertainty_core.tasks.detection.train import (
    Matches,
    Warp,
    fit_meta,
    matched_boxes,
    warn_of_unmatched,
)
from uncertainty_core.tasks.regression.estimate import LEVEL, estimate
from uncertainty_core.tasks.regression.regressor import Regressor
from uncertainty_core.training.checkpoints import Memo, TrainingRun
from uncertainty_core.training.recipe import Recipe

POOR_BELOW = 0.75  # IoU
LEVELS = np.linspace(0.1, 0.9, 9)
CORRUPTIONS: tuple[ChangeName, ...] = ("brightness", "blur", "noise", "jpeg")
CROP_PER_SEVERITY = 0.03  # of each side


def evaluate_detector(
    model: Detector,
    scenes: Scenes,
    folds: int,
    severity: int | None,
    memo: Memo,
    progress: Progress,
) -> pd.DataFrame:
    """Each fold trains a meta-model anew, by the model's recipe and on clean images only."""
    recipe, side = Recipe.of(**model.spec.provenance.recipe), model.boxes.side
    warps: dict[str, Warp] = {"Clean": lambda image, corners: (image, corners)}
    if severity:
        warps |= {CHANGES[name].title: _corruption(name, severity) for name in CORRUPTIONS}
        warps["Crop and resize"] = partial(_cropped, severity)
    sets = {
        name: matched_boxes(
            model.adapter, side, scenes, recipe, memo, renamed(progress, name), warp
        )
        for name, warp in warps.items()
    }
    warn_of_unmatched(scenes, sets["Clean"])
    names = np.random.default_rng(recipe.seed).permutation([x.name for x in scenes.images.items])
    device, tables = device_of(model.module), []
    for fold in range(folds):
        progress("Cross-validating", fold / folds)
        known = sets["Clean"].take(~np.isin(sets["Clean"].images, names[fold::folds]))
        meta = fit_meta(model.adapter, side, known, recipe, TrainingRun(device))
        for name, each in sets.items():
            if (mask := np.isin(each.images, names[fold::folds])).any():
                tables.append(_judged(meta, each.take(mask)).assign(images=name))
    boxes = pd.concat(tables)
    if not 0 < (boxes["IoU"] < POOR_BELOW).sum() < len(boxes):
        raise InputError(
            f"No box, or every box, has an IoU under {POOR_BELOW}, so there is nothing to tell "
            "apart. Add images."
        )
    parts = {name: boxes[boxes["images"] == name] for name in sets}
    parts |= {"All corrupted": boxes[boxes["images"] != "Clean"]} if severity else {}
    return pd.DataFrame(
        row for name, part in parts.items() if len(part) for row in _rows(name, part)
    )


def _judged(meta: Regressor, matches: Matches) -> pd.DataFrame:
    """A box's uncertainty is the log of its bands' mean width, as a share of its own size."""
    from torchvision.ops import box_iou

    found, errors = estimate(meta, matches.seen.features), matches.errors.abs() / meta.spec.spread
    pairs = zip(matches.seen.corners, matches.truth, strict=True)
    overlap = [box_iou(box[None], truth[None]).item() for box, truth in pairs]
    table = {
        "image": matches.images,
        "IoU": overlap,
        "Detector's score": -matches.seen.scores.logit(1e-6).numpy(),
    }
    for method, nig in (("Meta-model", found.nig), ("With CLEAR", found.adjusted)):
        table[method] = nig.half_width(LEVEL).mean(1).log().numpy()
        table |= {
            f"{method} {x:.1f}": (errors <= nig.half_width(x)).float().mean(1).numpy()
            for x in LEVELS
        }
    return pd.DataFrame(table)


def _rows(name: str, boxes: pd.DataFrame) -> Iterator[dict[str, object]]:
    """Intervals resample whole images. The last rows are CLEAR's gain, on the same resamples."""
    weights, overlap = metrics.resampled(boxes["image"].to_numpy(), 0), boxes["IoU"].to_numpy()
    poor, found = overlap < POOR_BELOW, dict[str, dict[str, Array]]()
    for method in ("Detector's score", "Meta-model", "With CLEAR"):
        doubt = boxes[method].to_numpy()
        found[method] = {"Pearson r": metrics.correlation(doubt, 1 - overlap, weights)}
        if poor.any() and not poor.all():
            found[method] |= metrics.separation(
                doubt[~poor], doubt[poor], weights[:, ~poor], weights[:, poor]
            )
        if method != "Detector's score":
            gaps = [
                metrics.mean(boxes[f"{method} {x:.1f}"].to_numpy(), weights) - x for x in LEVELS
            ]
            found[method]["calibration error"] = np.abs(gaps).mean(0)
    found["CLEAR's gain"] = {k: x - found["Meta-model"][k] for k, x in found["With CLEAR"].items()}
    for method, measures in found.items():
        for measure, values in measures.items():
            low, high = metrics.interval(values)
            about = {"images": name, "boxes": len(boxes), "poor": int(poor.sum()), "method": method}
            yield about | {"measure": measure, "value": values[0], "low": low, "high": high}


def _corruption(name: ChangeName, severity: int) -> Warp:
    return lambda image, corners: (corrupted(image, name, severity), corners)


def _cropped(severity: int, image: Image, corners: Tensor) -> tuple[Image, Tensor]:
    """The middle, enlarged to the old size. True boxes are cut at its edges."""
    height, width = image.size
    top, left = (round(CROP_PER_SEVERITY * severity * side) for side in image.size)
    middle = image.pixels[top : height - top, left : width - left]
    zoom = torch.tensor([width / middle.shape[1], height / middle.shape[0]] * 2)
    moved = ((corners - torch.tensor([left, top] * 2)) * zoom).clamp(min=0)
    return Image(resize(middle, image.size)), moved.minimum(torch.tensor([width, height] * 2))
