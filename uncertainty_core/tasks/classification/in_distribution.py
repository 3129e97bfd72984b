"""Whether a data set is a model's own. Labels that match its classes are no proof of that.

Clothes are numbered 0 to 9 too. So the labels count only if the model also finds the images
familiar, or agrees with the labels far more often than chance would.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from uncertainty_core.analysis.measure import true_classes
from uncertainty_core.analysis.metrics import Array
from uncertainty_core.analysis.score import Scores, score_dataset
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import some
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.progress import Run, directly

MAX_UNFAMILIAR = 0.3  # a small calibration set flags several times the 5% that it should
MIN_KAPPA = 0.3
MIN_FOR_KAPPA = 10
SAMPLE_SMALL, SAMPLE_LARGE = 100, 20  # images, for a model of small ones and of large ones


@dataclass(frozen=True)
class InDistribution:
    """A decision, with the ``reason`` for it as a sentence.

    Attributes:
        is_own: Whether the labels mean the model's classes.
        is_reference: Whether the images may also stand for ordinary ones, in a calibration.
        has_labels: Whether any label matches a class. If not, there is nothing to overrule.
        finding: What the model made of the images, which ends the ``reason``.
    """

    is_own: bool
    is_reference: bool
    reason: str
    has_labels: bool = True
    finding: str = ""

    def overruled(self, is_own: bool | None) -> "InDistribution":
        """The user's word in place of this decision, if they gave one."""
        if is_own is None or not self.has_labels:
            return self
        taken = "the model's own" if is_own else "foreign"
        return InDistribution(is_own, is_own, f"Taken as {taken} data, as you asked.")


def judge_in_distribution(model: Model, data: Dataset, scores: Scores) -> InDistribution:
    """From the ``scores`` of each image of ``data``."""
    truth = true_classes(model.spec, data)
    known = truth >= 0
    if not known.any():
        return _without_labels(model, data)
    flagged = scores.ood.unfamiliar.numpy()[known]
    answers = scores.evidence.argmax(-1).numpy()[known]
    agrees = len(answers) >= MIN_FOR_KAPPA and _kappa(truth[known], answers) >= MIN_KAPPA
    right = f"agrees with {np.mean(answers == truth[known]):.0%} of the labels"
    if scores.ood.p_value.isnan().any():
        is_own = agrees or len(answers) < MIN_FOR_KAPPA
        found = f"cannot judge familiarity, and {right}"
        return _decided(is_own, agrees, f"{model.name} {found}.")
    # A few images may be flagged by chance; this is the binomial tail.
    by_chance = bdtrc(flagged.sum() - 1, len(flagged), MAX_UNFAMILIAR / 2) > 0.01
    is_familiar = bool(flagged.mean() <= MAX_UNFAMILIAR or by_chance)
    found = f"finds {flagged.mean():.0%} of the labelled images unfamiliar"
    if not is_familiar:
        found += f", {'but' if agrees else 'and hardly beats chance: it'} {right}"
    is_own = is_familiar or agrees
    return _decided(is_own, is_familiar, f"{model.name} {found}.")


def in_distribution_by_sample(model: Model, data: Dataset, run: Run = directly) -> InDistribution:
    """The same from a few of the images, so quickly that a menu can wait for it."""
    known = np.flatnonzero(true_classes(model.spec, data) >= 0)
    if not len(known):
        return _without_labels(model, data)
    count = SAMPLE_LARGE if max(model.spec.preprocessing.size) > 128 else SAMPLE_SMALL
    sample = data.of(data.items[row] for row in np.random.default_rng(0).permutation(known)[:count])
    readable, scores = score_dataset(model, sample, skip=lambda _: None, run=run)
    return judge_in_distribution(model, readable, scores)


def ood_warning(model: Model, data: Dataset, run: Run = directly) -> str | None:
    """For a set that the user has given as the model's own: a sentence, if it does not seem so."""
    found = in_distribution_by_sample(model, data, run)
    if found.is_own or not found.has_labels:
        return None
    return f"{data.name} is used as the model's own, as asked, but seems foreign: {found.finding}"


def _without_labels(model: Model, data: Dataset) -> InDistribution:
    reason = "The images have no labels."
    if data.classes:
        reason = f"The labels {some(data.classes, 4)} do not match the classes of {model.name}."
    return InDistribution(is_own=False, is_reference=False, reason=reason, has_labels=False)


def _decided(is_own: bool, is_reference: bool, finding: str) -> InDistribution:
    taken = "the model's own data" if is_own else "foreign data, although labels match its classes"
    return InDistribution(is_own, is_reference, f"Taken as {taken}: {finding}", finding=finding)


def _kappa(truth: Array, answers: Array) -> float:
    """Cohen's. A model that always gives one answer gets 0, whatever the labels."""
    chance = np.mean(np.bincount(answers, minlength=truth.max() + 1)[truth]) / len(truth)
    return float((np.mean(truth == answers) - chance) / (1 - chance)) if chance < 1 else 0.0
