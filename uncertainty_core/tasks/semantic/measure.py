"""A segmentation model's figures on labelled photos, from the same maps that a user sees."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pandas as pd

from uncertainty_core.analysis import metrics
from uncertainty_core.analysis.deletion import edges
from uncertainty_core.analysis.explain import explain_image
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.analysis.metrics import Array, auroc
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Measure
from uncertainty_core.errors import InputError, counted, some
from uncertainty_core.inputs.datasets.label_masks import UNLABELLED, LabelledPhoto, LabelledPhotos
from uncertainty_core.progress import Progress

PIXELS = 1_000_000  # of all photos together, for an AUROC
UNKNOWN = -2  # a class of the data that the model has not learnt
EDGE_BLUR = 0.02  # of the image's side
CONTROLS = ("softmax", "edges")


@dataclass(frozen=True)
class PhotoComparison:
    """One photo against its mask.

    Attributes:
        counts: ``(3, K)`` pixels of each class: right, in the mask, and in the model's answer.
        pixels: A sample of the labelled ones, with each score.
        named, present: The classes that are named plainly, and those in the mask.
    """

    counts: Array
    pixels: pd.DataFrame
    named: set[int]
    present: set[int]


def measure_photos(
    model: Model, data: LabelledPhotos, progress: Progress, left_out: Collection[int] = ()
) -> pd.DataFrame:
    """A row per figure: ours with any 95% interval, and for an AUROC, the ``CONTROLS``'."""
    truths = _own_classes(model, data)
    truths[list(left_out)] = UNKNOWN
    found = []
    for done, photo in enumerate(data.photos):
        progress("Measuring", done / len(data))
        found.append(_compare(model, photo, truths, PIXELS // len(data) + 1))
    right, true, answered = np.stack([each.counts for each in found], 1)
    weights, rows = metrics.resampled(np.arange(len(found)), 0), []

    def ratio(name: str, top: Array | list[int], bottom: Array | list[int], unit: str) -> None:
        if np.any(bottom):
            with np.errstate(invalid="ignore"):
                values = (weights @ np.array(top, float)) / (weights @ np.array(bottom, float))
            low, high = np.nanquantile(values[1:], (0.025, 0.975))
            rows.append(
                {"figure": name, "value": values[0], "low": low, "high": high, "unit": unit}
            )

    ratio("Pixels right", right.sum(1), true.sum(1), "share")
    if (occurs := true.any(0)).any():
        overlaps = right.sum(0)[occurs] / (true + answered - right).sum(0)[occurs]
        rows.append({"figure": "Mean IoU", "value": overlaps.mean(), "unit": "number"})
    things = set(model.things or range(len(model.classes))) - {model.ground}
    main = max(things, key=lambda index: true[:, index].sum())
    ratio(f"Pixels of “{model.classes[main]}” right", right[:, main], true[:, main], "share")
    claims = [each.named & things for each in found]
    true_claims = [len(own & each.present) for own, each in zip(claims, found, strict=True)]
    ratio("Named things that are there", true_claims, list(map(len, claims)), "share")
    ratio("Names per photo", [len(each.named) for each in found], [1] * len(found), "number")

    pixels = pd.concat([each.pixels for each in found])
    for name, part, own, positive in (
        ("Doubt finds wrong pixels", pixels[~pixels["unknown"]], "doubt", "wrong"),
        ("Vacuity finds unknown things", pixels, "vacuity", "unknown"),
    ):
        areas = {x: auroc(part[x].to_numpy(), part[positive].to_numpy()) for x in (own, *CONTROLS)}
        if np.isfinite(value := areas.pop(own)):
            rows.append({"figure": f"{name}, AUROC", "value": value, "unit": "number"} | areas)
    return pd.DataFrame(rows, columns=["figure", "value", "low", "high", *CONTROLS, "unit"])


def card_measures(table: pd.DataFrame, photos: int, role: str) -> list[Measure]:
    return [
        Measure(
            name=row["figure"],
            value=row["value"],
            interval=None if np.isnan(row["low"]) else (row["low"], row["high"]),
            on=counted(photos, f"{role} photo"),
            unit=row["unit"],
            of_clear=row["figure"].startswith(("Name", "Doubt", "Vacuity")),
        )
        for row in table.to_dict("records")
    ]


def _own_classes(model: Model, data: LabelledPhotos) -> Array:
    """For each of the data's classes, the model's. The last entry is for unlabelled pixels."""
    own = [model.spec.class_index(name) for name in data.classes]
    if all(map(str.isdecimal, model.classes)) and len(model.classes) == len(own):
        own = list(range(len(own)))
    if not any(index is not None for index in own):
        raise InputError(
            f"The classes of {data.name} ({some(data.classes, 3)}) are none of {model.name}'s "
            f"({some(model.classes, 3)}). Give them its names in classes.txt."
        )
    return np.array([*(UNKNOWN if index is None else index for index in own), UNLABELLED])


def _compare(model: Model, photo: LabelledPhoto, truths: Array, most: int) -> PhotoComparison:
    result = explain_image(model, photo.item.read(), Options(method="local"))
    places, crop, truth = result.ingredients.local, result.image.crop, truths[photo.read_labels()]
    assert crop
    unscaled = places.unscaled / places.unscaled.sum(-1, keepdim=True)
    softmax = replace(places, unscaled=unscaled * 1e9, scale=1.0).strongest[1]
    blurred = cv2.GaussianBlur(edges(result.image), (0, 0), EDGE_BLUR * max(result.image.size))
    maps = {name: result.maps[name] for name in ("classes", "doubt", "vacuity")}
    maps |= {"softmax": 1 - softmax, "edges": blurred}
    laid = {name: crop.lay(values, truth.shape) for name, values in maps.items()}
    is_judged = (truth != UNLABELLED) & ~np.isnan(laid["classes"])
    pixels = pd.DataFrame({name: values[is_judged] for name, values in laid.items()})
    true, answer = truth[is_judged], pixels.pop("classes").to_numpy(int)
    pixels = pixels.assign(wrong=answer != true, unknown=true == UNKNOWN)
    counted_ones = true[answer == true], true[true >= 0], answer[true >= 0]
    return PhotoComparison(
        np.stack([np.bincount(each, minlength=len(model.classes)) for each in counted_ones]),
        pixels.sample(min(most, len(pixels)), random_state=0),
        {each.index for each in result.ingredients.naming.plain},
        set(np.unique(truth).tolist()),
    )
