"""Measure a new model for its card, and say so if it is unhealthy."""

from collections.abc import Sequence

import numpy as np

from uncertainty_core.analysis import measure
from uncertainty_core.analysis.metrics import Array
from uncertainty_core.analysis.score import Scores, score_dataset
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Measure
from uncertainty_core.errors import warn
from uncertainty_core.evidence.opinion import vacuity
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.progress import Progress, renamed

COLLAPSED_VACUITY = 0.8
VANISHED_DISSONANCE = 0.05
ENOUGH_MISTAKES = 10


def assess(
    model: Model, data: Dataset, role: str, novel: Sequence[Dataset], progress: Progress
) -> Model:
    """``model`` with its figures on ``data``, and against each ``novel`` set, added to its card."""
    data, scores = score_dataset(model, data, progress=renamed(progress, "Measuring"))
    blends = measure.measure_blends(model, data, role)
    measures = measure.measure_labelled(model.spec, data, scores, role) + blends
    measures += measure.measure_subjects(model.spec, data, scores, role)
    for other in novel:
        part = other.part("test") or other
        _, strange = score_dataset(model, part, progress=renamed(progress, f"Scoring {other.name}"))
        measures += measure.measure_novelty(scores, other.name, strange)

    is_trained = model.spec.softmax is None  # the remedies are all about training
    problems = (
        _problems(scores, measure.true_classes(model.spec, data), blends) if is_trained else ()
    )
    for problem in problems:
        warn(problem)
    provenance = model.spec.provenance.model_copy(update={"warnings": problems})
    model = model.with_spec(provenance=provenance)
    return with_measures(model, measures)


def with_measures(model: Model, measures: Sequence[Measure]) -> Model:
    """``model`` with more figures on its card. A figure measured anew replaces the old one."""
    merged = {(each.name, each.on): each for each in (*model.spec.measures, *measures)}
    return model.with_spec(measures=tuple(merged.values()))


def _problems(scores: Scores, truth: Array, blends: Sequence[Measure]) -> tuple[str, ...]:
    typical = float(np.median(vacuity(scores.evidence).numpy()))
    if typical > COLLAPSED_VACUITY:
        return (
            f"Evidence has collapsed: the median vacuity on held-out images is {typical:.2f}. "
            "Train for longer or on more images, lower the KL weight, or use the exp activation.",
        )
    # Mistakes are where rival beliefs belong. A model that makes too few is tried on blends.
    on_mistakes = measure.has_rivals(scores)[scores.evidence.argmax(-1).numpy() != truth]
    enough = len(on_mistakes) >= ENOUGH_MISTAKES
    shares = [on_mistakes.mean()] if enough else [each.value for each in blends]
    if shares and shares[0] < VANISHED_DISSONANCE:
        return (
            f"Dissonance has vanished: only {shares[0]:.0%} of the held-out "
            f"{'mistakes' if enough else 'blends'} get two beliefs above 0.1, so dissonance maps "
            "will be blank. Lower the KL weight.",
        )
    return ()
