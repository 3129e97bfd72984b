"""The metrics on a model's card, with their confidence intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from uncertainty_core.analysis import metrics
from uncertainty_core.analysis.metrics import Array
from uncertainty_core.analysis.score import Scores
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Measure, Spec
from uncertainty_core.inputs.datasets.dataset import Dataset


def true_classes(spec: Spec, data: Dataset) -> Array:
    """Each image's class index, or −1 where its label is none of the model's."""
    known = {label: spec.class_index(label) for label in (*data.classes, None)}
    return np.array([-1 if (i := known[item.label]) is None else i for item in data.items], int)


def units_of(data: Dataset) -> Array:
    """Each image's independent unit: its subject if there are any, or else the image itself.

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


def measure_ood(familiar: Scores, name: str, ood_sets: Scores) -> list[Measure]:
    """How well ``ood_score`` separates an out-of-distribution set from the model's own."""
    count = len(ood_sets.evidence)
    on = f"{count:,} images of {name}"
    values = np.concatenate([familiar.ood.ood_score.numpy(), ood_sets.ood.ood_score.numpy()])
    is_novel = np.arange(len(values)) >= len(familiar.evidence)
    measures = [separation(f"AUROC against {name}", values, is_novel, on)]
    if not ood_sets.ood.p_value.isnan().any():
        flagged = ood_sets.ood.unfamiliar.numpy()
        measures.append(share(f"Flagged unfamiliar in {name}", flagged, np.arange(count), on))
    return [measure.model_copy(update={"of_clear": True}) for measure in measures]


def share(name: str, hits: Array, units: Array, on: str) -> Measure:
    interval = metrics.share_interval(hits, units)
    return Measure(name=name, value=float(hits.mean()), interval=interval, on=on)


def separation(name: str, values: Array, positive: Array, on: str) -> Measure:
    sides = values[~positive], values[positive]
    weights = (metrics.resampled(np.arange(len(side)), seed) for seed, side in enumerate(sides))
    return bootstrapped(name, metrics.separation(*sides, *weights)["AUROC"], on)


def bootstrapped(name: str, values: Array, on: str, **more: Any) -> Measure:
    """From the estimate, followed by its bootstrap resamples."""
    return Measure(name=name, value=values[0], interval=metrics.interval(values), on=on, **more)


def with_measures(model: Model, measures: Sequence[Measure]) -> Model:
    """``model`` with more figures on its card. A figure measured anew replaces the old one."""
    merged = {(each.name, each.on): each for each in (*model.spec.measures, *measures)}
    return model.with_spec(measures=tuple(merged.values()))
