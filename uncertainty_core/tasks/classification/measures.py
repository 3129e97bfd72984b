"""Measure a classifier for its card, and say so if it is unhealthy."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import nn

from uncertainty_core.analysis import measure, metrics
from uncertainty_core.analysis.measure import count_of, separation, share, true_classes, units_of
from uncertainty_core.analysis.metrics import Array
from uncertainty_core.analysis.score import Scores, score_dataset, score_images
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Measure, Spec
from uncertainty_core.errors import warn
from uncertainty_core.evidence.opinion import belief, vacuity
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.image import Image, as_fitted, resize
from uncertainty_core.maps.uam import DISSONANCE_THRESHOLD
from uncertainty_core.networks.outputs import Features
from uncertainty_core.progress import Progress, renamed
from uncertainty_core.tasks.classification.class_order import possible_orders
from uncertainty_core.training.calibrate import network_inputs

MAX_BLENDS = 2000
COLLAPSED_VACUITY = 0.8
VANISHED_DISSONANCE = 0.05
ENOUGH_MISTAKES = 10
AGREEMENT_IMAGES = 1000


def has_rivals(scores: Scores) -> Array:
    """Which images have two beliefs above the threshold, and so a dissonance map."""
    return ((belief(scores.evidence) > DISSONANCE_THRESHOLD).sum(-1) >= 2).numpy()


def measure_labelled(spec: Spec, data: Dataset, scores: Scores, role: str) -> list[Measure]:
    """Accuracy, calibration and dissonance on images of the model's own classes."""
    on, units = count_of(data, role), units_of(data)
    correct = scores.evidence.argmax(-1).numpy() == true_classes(spec, data)
    rivals = has_rivals(scores)
    measures = [share("Accuracy", correct, units, on)]
    for when, scale in (("before", 1), ("after", scores.ood.scale[:, None])):
        confidence = spec.readout.probability(scores.evidence, scale).amax(-1).numpy()
        (error,) = metrics.calibration_error(confidence, correct, np.ones((1, len(correct))))
        name = f"Calibration error {when} CLEAR"
        measures.append(Measure(name=name, value=error, on=on, of_clear=when == "after"))
    for name, rows in (("Mistakes", ~correct), ("Correct answers", correct)):
        if rows.any():
            part = f"{rows.sum():,} of {on}"
            measures.append(share(f"{name} with a dissonance map", rivals[rows], units[rows], part))
    # The calibration images set the threshold, so the share of them flagged says nothing.
    if role != "calibration" and not scores.ood.p_value.isnan().any():
        flagged = share("Flagged unfamiliar", scores.ood.unfamiliar.numpy(), units, on)
        measures.append(flagged.model_copy(update={"of_clear": True}))
    return measures


def measure_blends(model: Model, data: Dataset, role: str) -> list[Measure]:
    """How often the 50/50 blend of two images of different classes gets a dissonance map."""
    truth, order = true_classes(model.spec, data), np.random.default_rng(0).permutation(len(data))
    pairs = [(a, b) for a, b in zip(order[::2], order[1::2], strict=False) if truth[a] != truth[b]]
    if not (pairs := pairs[:MAX_BLENDS]):
        return []

    def blend(*rows: int) -> Image:
        first, second = (model.spec.preprocessing.fit(data.items[row].read()) for row in rows)
        return as_fitted((first.pixels + resize(second.pixels, first.size)) / 2)

    rivals = has_rivals(score_images(model, (blend(*pair) for pair in pairs)))
    on = f"{len(pairs):,} blends of {role} images"
    return [share("Blends with a dissonance map", rivals, np.arange(len(pairs)), on)]


def measure_subjects(spec: Spec, data: Dataset, scores: Scores, role: str) -> list[Measure]:
    """For each class, how well a subject's mean probability sets it apart from the others."""
    if not data.has_subjects:
        return []
    subjects = units_of(data)
    means = pd.DataFrame(spec.readout.probability(scores.evidence).numpy()).groupby(subjects).mean()
    labels = pd.Series(true_classes(spec, data)).groupby(subjects)
    if (labels.nunique() > 1).any():
        return []  # a subject with images of several classes has no class to be judged by
    truth, on = labels.first().to_numpy(), f"{len(means)} {role} subjects, images averaged"
    return [
        separation(f"AUROC, {name} against the rest", means[k].to_numpy(), truth == k, on)
        for k, name in enumerate(spec.classes)
        if 0 < (truth == k).sum() < len(truth)
    ]


def measure_ood_sets(
    model: Model, familiar: Scores, ood_sets: Sequence[Dataset], progress: Progress
) -> list[Measure]:
    measures = []
    for other in ood_sets:
        part = other.part("test") or other
        _, scores = score_dataset(model, part, progress=renamed(progress, f"Scoring {other.name}"))
        measures += measure.measure_ood(familiar, other.name, scores)
    return measures


def assess(
    model: Model, data: Dataset, role: str, ood_sets: Sequence[Dataset], progress: Progress
) -> Model:
    """``model`` with its figures on ``data``, and against the ``ood_sets``, added to its card."""
    data, scores = score_dataset(model, data, progress=renamed(progress, "Measuring"))
    blends = measure_blends(model, data, role)
    measures = measure_labelled(model.spec, data, scores, role) + blends
    measures += measure_subjects(model.spec, data, scores, role)
    measures += measure_ood_sets(model, scores, ood_sets, progress)
    is_trained = model.spec.readout.is_learnt  # the remedies are all about training
    problems = _problems(scores, true_classes(model.spec, data), blends) if is_trained else ()
    for problem in problems:
        warn(problem)
    provenance = model.spec.provenance.model_copy(update={"warnings": problems})
    return measure.with_measures(model.with_spec(provenance=provenance), measures)


def _problems(scores: Scores, truth: Array, blends: Sequence[Measure]) -> tuple[str, ...]:
    typical = float(np.median(vacuity(scores.evidence).numpy()))
    if typical > COLLAPSED_VACUITY:
        return (
            f"Evidence has collapsed: the median vacuity on held-out images is {typical:.2f}. "
            "Train for longer or on more images, lower the KL weight, or use the exp activation.",
        )
    # Mistakes are where rival beliefs belong. A model that makes too few is tried on blends.
    on_mistakes = has_rivals(scores)[scores.evidence.argmax(-1).numpy() != truth]
    enough = len(on_mistakes) >= ENOUGH_MISTAKES
    shares = [on_mistakes.mean()] if enough else [each.value for each in blends]
    if shares and shares[0] < VANISHED_DISSONANCE:
        return (
            f"Dissonance has vanished: only {shares[0]:.0%} of the held-out "
            f"{'mistakes' if enough else 'blends'} get two beliefs above 0.1, so dissonance maps "
            "will be blank. Lower the KL weight.",
        )
    return ()


@torch.no_grad()
def measure_agreement(model: Model, data: Dataset, role: str, progress: Progress) -> list[Measure]:
    """How often the new head and the original one agree, among the classes that they share."""
    backbone, head = model.module.children()
    if not (isinstance(backbone, Features) and backbone.removed):
        return []
    original = backbone.removed[0]
    shared = _shared_classes(model.spec, backbone.body, original.out_features)
    if len(set(shared.values())) < 2:
        return []
    known = np.isin(true_classes(model.spec, data), list(shared.values()))
    items = [item for item, is_known in zip(data.items, known, strict=True) if is_known]
    data = data.of(items).spread(AGREEMENT_IMAGES + 1)
    theirs, ours = list(shared), np.array(list(shared.values()))
    old: list[int] = []
    new: list[int] = []
    for features in map(backbone, network_inputs(model, data)):
        old += original.to(features.device)(features)[:, theirs].argmax(1).tolist()
        new += head(features)[:, ours].argmax(1).tolist()
        progress("Comparing with the original", len(new) / len(data))
    meanings = [ours]
    if theirs == list(ours) == list(range(len(model.classes))):
        orders = possible_orders(model.classes)
        meanings = [np.array([model.classes.index(name) for name in order]) for order in orders]
    agree = max((meaning[old] == ours[new] for meaning in meanings), key=np.sum)
    on = f"{count_of(data, role)}, {len(set(ours))} shared classes"
    name = "Agreement with the original classifier"
    return [share(name, agree, units_of(data), on)] if new else []


def _shared_classes(spec: Spec, classifier: nn.Module, outputs: int) -> dict[int, int]:
    """For each output of the original that means one of our classes, that class's index."""
    labels = getattr(getattr(classifier, "config", None), "id2label", None) or {}
    names = [str(labels.get(i, "")).split(", ") for i in range(outputs)]
    if outputs == 1000 and len(spec.classes) != 1000:
        from timm.data import ImageNetInfo

        info = ImageNetInfo()
        names = [[x, *info.label_name_to_description(x).split(", ")] for x in info.label_names()]
    shared = {
        output: index
        for output, aliases in enumerate(names)
        for index in map(spec.class_index, aliases)
        if index is not None
    }
    if not shared and outputs == len(spec.classes):
        # Trained on this very set, then: its classes are in sorted order.
        return {index: index for index in range(outputs)}
    return shared
