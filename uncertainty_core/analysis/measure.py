"""The measured figures on a model's card."""

from typing import Any

import numpy as np
import pandas as pd

from uncertainty_core.analysis import metrics
from uncertainty_core.analysis.metrics import Array
from uncertainty_core.analysis.score import Scores, score_images
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Measure, Spec
from uncertainty_core.evidence import opinion
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.image import Image, as_fitted, resize
from uncertainty_core.maps.uam import DISSONANCE_THRESHOLD

MAX_BLENDS = 2000


def has_rivals(scores: Scores) -> Array:
    """Which images have two beliefs above the threshold, and so a dissonance map."""
    return ((opinion.belief(scores.evidence) > DISSONANCE_THRESHOLD).sum(-1) >= 2).numpy()


def true_classes(spec: Spec, data: Dataset) -> Array:
    """Each image's class index, or −1 where its label is none of the model's."""
    known = {label: spec.class_index(label) for label in (*data.classes, None)}
    return np.array([-1 if (i := known[item.label]) is None else i for item in data.items], int)


def units_of(data: Dataset) -> Array:
    """What is independent of what: the subjects if there are any, else the images.

    An image that is listed twice is one unit, so that no split has it on both sides.
    """
    first: dict[str, int] = {}
    return np.array(
        [x.subject or f"#{first.setdefault(x.name, row)}" for row, x in enumerate(data.items)]
    )


def count_of(data: Dataset, role: str) -> str:
    """As in "1,200 test images of 30 subjects"."""
    subjects = len({item.subject for item in data.items})
    return f"{len(data):,} {role} images" + (
        f" of {subjects} subjects" if data.has_subjects else ""
    )


def measure_labelled(spec: Spec, data: Dataset, scores: Scores, role: str) -> list[Measure]:
    """Accuracy, calibration and dissonance on images of the model's own classes."""
    on, units = count_of(data, role), units_of(data)
    correct = scores.evidence.argmax(-1).numpy() == true_classes(spec, data)
    rivals = has_rivals(scores)
    measures = [share("Accuracy", correct, units, on)]
    for when, scale in (("before", 1), ("after", scores.check.scale[:, None])):
        confidence = spec.probability(scores.evidence, scale).amax(-1).numpy()
        (error,) = metrics.calibration_error(confidence, correct, np.ones((1, len(correct))))
        name = f"Calibration error {when} CLEAR"
        measures.append(Measure(name=name, value=error, on=on, of_clear=when == "after"))
    for name, rows in (("Mistakes", ~correct), ("Correct answers", correct)):
        if rows.any():
            part = f"{rows.sum():,} of {on}"
            measures.append(share(f"{name} with a dissonance map", rivals[rows], units[rows], part))
    # The calibration images set the threshold, so the share of them flagged says nothing.
    if role != "calibration" and not scores.check.p_value.isnan().any():
        flagged = share("Flagged unfamiliar", scores.check.unfamiliar.numpy(), units, on)
        measures += _of_clear([flagged])
    return measures


def measure_blends(model: Model, data: Dataset, role: str) -> list[Measure]:
    """How often the 50/50 blend of two images of different classes gets a dissonance map."""
    truth, order = true_classes(model.spec, data), np.random.default_rng(0).permutation(len(data))
    pairs = [(a, b) for a, b in zip(order[::2], order[1::2], strict=False) if truth[a] != truth[b]]
    pairs = pairs[:MAX_BLENDS]

    def blend(*rows: int) -> Image:
        first, second = (model.spec.preprocessing.fit(data.items[row].read()) for row in rows)
        return as_fitted((first.pixels + resize(second.pixels, first.size)) / 2)

    rivals = has_rivals(score_images(model, (blend(*pair) for pair in pairs)))
    on = f"{len(pairs):,} blends of {role} images"
    return (
        [share("Blends with a dissonance map", rivals, np.arange(len(pairs)), on)] if pairs else []
    )


def measure_subjects(spec: Spec, data: Dataset, scores: Scores, role: str) -> list[Measure]:
    """For each class, how well a subject's mean probability sets it apart from the others."""
    if not data.has_subjects:
        return []
    subjects = units_of(data)
    means = pd.DataFrame(spec.probability(scores.evidence).numpy()).groupby(subjects).mean()
    labels = pd.Series(true_classes(spec, data)).groupby(subjects)
    if (labels.nunique() > 1).any():
        return []  # a subject with images of several classes has no class to be judged by
    truth, on = labels.first().to_numpy(), f"{len(means)} {role} subjects, images averaged"
    return [
        separation(f"AUROC, {name} against the rest", means[k].to_numpy(), truth == k, on)
        for k, name in enumerate(spec.classes)
        if 0 < (truth == k).sum() < len(truth)
    ]


def measure_novelty(familiar: Scores, name: str, novel: Scores) -> list[Measure]:
    """How well ``ood_score`` tells another data set from the model's own."""
    count = len(novel.evidence)
    on = f"{count:,} images of {name}"
    values = np.concatenate([familiar.check.ood_score.numpy(), novel.check.ood_score.numpy()])
    is_novel = np.arange(len(values)) >= len(familiar.evidence)
    measures = [separation(f"AUROC against {name}", values, is_novel, on)]
    if not novel.check.p_value.isnan().any():
        flagged = novel.check.unfamiliar.numpy()
        measures.append(share(f"Flagged unfamiliar in {name}", flagged, np.arange(count), on))
    return _of_clear(measures)


def share(name: str, hits: Array, units: Array, on: str) -> Measure:
    interval = metrics.share_interval(hits, units)
    return Measure(name=name, value=float(hits.mean()), interval=interval, on=on)


def separation(name: str, values: Array, positive: Array, on: str) -> Measure:
    sides = values[~positive], values[positive]
    weights = (metrics.resampled(np.arange(len(side)), seed) for seed, side in enumerate(sides))
    return bootstrapped(name, metrics.separation(*sides, *weights)["AUROC"], on)


def bootstrapped(name: str, values: Array, on: str, **more: Any) -> Measure:
    """From the figure, followed by its resamples."""
    return Measure(name=name, value=values[0], interval=metrics.interval(values), on=on, **more)


def _of_clear(measures: list[Measure]) -> list[Measure]:
    return [measure.model_copy(update={"of_clear": True}) for measure in measures]
