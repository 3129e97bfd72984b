"""What each class rests on: its mean map, its decisive patches, and a test for a shortcut."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import cv2
import numpy as np

from uncertainty_core.analysis.explanation import Options
from uncertainty_core.analysis.map_inputs import target_map
from uncertainty_core.analysis.metrics import Array
from uncertainty_core.analysis.score import evidence_of
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError
from uncertainty_core.figures.content.panels import Panel
from uncertainty_core.figures.content.redaction import marked, redacted_panel
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.image import Image, Pixels, resize, shrink
from uncertainty_core.maps.uam import Map
from uncertainty_core.preprocessing.fitting import Fit, stack
from uncertainty_core.progress import Progress, Run, silent

MOST_PER_CLASS, LEAST_PER_CLASS, IMAGES_IN_ALL = 30, 4, 300
SMALL_SIDE = 64  # up to it, a network has too few positions for local opinions to find a mark
STEPS, DETAIL_STEPS, DETAIL = 8, 3, 0.3
PATCHES, PATCH_SHARE = 4, 0.3  # of a side
HOSTS, LEAST_TESTED = 20, 8
SHORTCUT = 0.5
PEAK = 0.8  # of the mean map's highest value
FIXED = 0.3  # how far a class's own images lie from their median there, over how far others do
KEPT_SIDE = 128


@dataclass(frozen=True, eq=False)
class ClassEvidence:
    """From ``count`` images of a class. The pictures of scans are cut to the anatomy.

    Attributes:
        patches: Around the peaks of the maps of its most believed images.
        is_fixed: Whether the mean map peaks on pixels that its images share, and no others have.
        switched: The share of other images that are taken for this class once they are given its
            median patch around the mean map's peak. Only what its images share outlasts a median.
    """

    count: int
    mean_map: Map
    mean_image: Pixels
    patches: Sequence[Pixels]
    is_fixed: bool = False
    switched: float = np.nan

    @property
    def has_shortcut(self) -> bool:
        return self.is_fixed or self.switched >= SHORTCUT


def method_for(model: Model) -> Options:
    is_local = max(model.spec.preprocessing.size) > SMALL_SIDE and model.has_local_opinions
    return Options(method="local" if is_local else "ig", steps=STEPS)


def class_evidence(
    model: Model,
    data: Dataset,
    classes: Array,
    answers: Array,
    beliefs: Array,
    fit: Fit,
    progress: Progress,
    run: Run,
) -> dict[str, ClassEvidence]:
    """For each class among ``classes``, from a random sample of its images.

    Args:
        classes, answers, beliefs: For each image: its class or −1, the model's, and its belief.
    """
    present = np.unique(classes[classes >= 0]).tolist()
    most = int(np.clip(IMAGES_IN_ALL // max(1, len(present)), LEAST_PER_CLASS, MOST_PER_CLASS))
    rows, found = np.random.default_rng(0).permutation(len(data)), {}

    def fitted(row: int) -> Image:
        return model.spec.preprocessing.fit(data.items[row].read(), fit)

    for done, index in enumerate(present):
        own = sorted(rows[classes[rows] == index][:most], key=lambda row: -beliefs[row])
        options = method_for(model).model_copy(update={"target": index})
        images, maps = list[Image](), list[Map]()
        for row in own:
            progress("Mapping each class", (done + len(maps) / len(own)) / len(present))
            images.append(fitted(row))
            maps.append(run(target_map, model, images[-1], options))
        detail = [np.ones_like(each) for each in maps[:PATCHES]]
        if options.method == "local":
            with suppress(InputError):  # a network may give no gradient
                detail = [run(_fine_detail, model, each, index) for each in images[:PATCHES]]
        evidence = _summary(model, images, maps, detail)
        hosts = rows[(classes[rows] != index) & (answers[rows] != index)][:HOSTS]
        if min(len(own), len(hosts)) >= LEAST_TESTED:
            size, others = model.spec.preprocessing.size, list(map(fitted, hosts))
            both = (np.stack([resize(x.pixels, size) for x in each]) for each in (images, others))
            given = (*both, evidence.mean_map)
            switched = run(_switched, model, *given, index)
            evidence = replace(evidence, is_fixed=_is_fixed(*given), switched=switched)
        found[model.classes[index]] = evidence
    return found


def _fine_detail(model: Model, image: Image, index: int, progress: Progress = silent) -> Map:
    """Factors of up to 1. Local belief is flat around a mark, and IG says where in that it is."""
    values = target_map(model, image, Options(method="ig", target=index, steps=DETAIL_STEPS))
    blurred = np.asarray(cv2.GaussianBlur(values, (0, 0), min(values.shape) / 40), np.float32)
    return np.asarray(1 - DETAIL + DETAIL * blurred / (blurred.max() or 1), np.float32)


def _summary(
    model: Model, images: Sequence[Image], maps: Sequence[Map], detail: Sequence[Map]
) -> ClassEvidence:
    size = model.spec.preprocessing.size
    shown = [redacted_panel(marked([Panel("", "", x.pixels)], x)[0], None).image for x in images]
    coarse, fine = (np.mean([resize(x, size) for x in each], 0) for each in (maps, detail))
    mean_map = coarse * fine
    mean_image = shrink(np.mean([resize(each, size) for each in shown], 0), KEPT_SIDE)
    boxes = map(_around_peak, map(np.multiply, maps, detail))
    patches = [shrink(x[box], KEPT_SIDE // 2).copy() for x, box in zip(shown, boxes, strict=False)]
    mean_map.setflags(write=False)
    return ClassEvidence(len(images), mean_map, mean_image, patches)


def _around_peak(values: Map) -> tuple[slice, slice]:
    side = max(1, round(PATCH_SHARE * min(values.shape)))
    peak = np.unravel_index(cv2.GaussianBlur(values, (0, 0), side / 6).argmax(), values.shape)
    top, left = np.clip(np.subtract(peak, side // 2), 0, np.subtract(values.shape, side))
    return slice(top, top + side), slice(left, left + side)


def _is_fixed(own: Pixels, others: Pixels, mean_map: Map) -> bool:
    peak = mean_map >= PEAK * mean_map.max()
    usual = np.median(own[:, peak], 0)
    ours, theirs = (np.abs(x[:, peak] - usual).reshape(len(x), -1).mean(1) for x in (own, others))
    return bool(np.quantile(ours, 0.9) < FIXED * np.quantile(theirs, 0.1))


def _switched(
    model: Model,
    own: Pixels,
    others: Pixels,
    mean_map: Map,
    index: int,
    progress: Progress = silent,
) -> float:
    pasted, box = others.copy(), _around_peak(mean_map)
    pasted[:, *box] = np.median(own[:, *box], 0)
    answers = evidence_of(model, stack(list(map(Image, pasted)))).argmax(1)
    return float((answers == index).double().mean())
