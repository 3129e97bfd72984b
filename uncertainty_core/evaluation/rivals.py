"""The methods that an evaluation compares, scored and timed on one shared forward pass.

Every score rises with doubt.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from uncertainty_core.analysis.metrics import Arrays
from uncertainty_core.analysis.score import observe_batch
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Calibration, Observations
from uncertainty_core.evaluation.baselines import BASELINES, Baseline
from uncertainty_core.evaluation.plan import RivalName
from uncertainty_core.evaluation.sets import Outcomes, RivalOutcome, as_arrays, join_batches
from uncertainty_core.evidence import opinion
from uncertainty_core.inputs.image import Image
from uncertainty_core.preprocessing.fitting import runs_of_one_size
from uncertainty_core.progress import Progress, silent

TITLES: dict[RivalName, str] = {
    "edl": "EDL",
    "s-edl": "S-EDL",
    "c-edl": "C-EDL",
    "clear-paper": "CLEAR paper",
    "clear-default": "CLEAR default",
    **{cast(RivalName, name): each.title for name, each in BASELINES.items()},
}
OUTPUT = ""  # as a layer, the whole network
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class SharedPass:
    """Fitted images, and the one forward pass that all methods share.

    Attributes:
        originals: The images as they were read.
        tick: Call between further passes, to let other jobs by.
    """

    model: Model
    images: Sequence[Image]
    originals: Sequence[Image]
    seen: Observations
    tick: Callable[[], None]

    def generators(self) -> list[torch.Generator]:
        """One per image, seeded by its pixels, so that no score depends on the batch."""
        return [torch.Generator().manual_seed(seed) for seed in self.seen.seeds.tolist()]


@dataclass(frozen=True, eq=False)
class RivalScores:
    """Probabilities or predictions, and ``(N,)`` scores by name. The first is the method's own."""

    answers: Tensor
    scores: Mapping[str, Tensor]
    used_shared_pass: bool = True


Rival = Callable[[SharedPass], RivalScores]
Labelled = tuple[Observations, Tensor]


def uncertainty_scores(model: Model, evidence: Tensor, scale: Tensor | float = 1) -> RivalScores:
    """Those of CLEAR's appendix E.3. The two that measure confidence are negated."""
    shares, kept = model.spec.readout.probability(evidence, scale), evidence * scale
    doubts = {
        "differential entropy": opinion.differential_entropy(kept),
        "predictive entropy": opinion.entropy(shares),
        "mutual information": opinion.mutual_information(kept),
        "maximum probability": -shares.amax(-1),
        "total evidence": -opinion.total_evidence(kept),
    }
    return RivalScores(shares, doubts)


def plain_network(batch: SharedPass) -> RivalScores:
    return plain_scores(batch.model, batch.seen.evidence)


def plain_scores(model: Model, evidence: Tensor) -> RivalScores:
    """EDL's; a softmax network's maximum probability; or an ensemble's vacuity."""
    found, own = uncertainty_scores(model, evidence), model.spec.readout.usual_score
    first = opinion.vacuity(evidence) if own == "vacuity" else found.scores[own]
    return RivalScores(found.answers, {own: first, **found.scores})


def baseline_rival(model: Model, baseline: Baseline, fitted_on: Callable[[], Labelled]) -> Rival:
    def read(seen: Observations) -> tuple[Tensor, Tensor]:
        scores, features = (seen.latents[layer] for layer in baseline_layers(model))
        has_members = model.spec.architecture.has_members
        return model.spec.readout.logits(scores) if has_members else scores, features

    detector = baseline.detector
    if baseline.fit:
        seen, labels = fitted_on()
        detector = baseline.fit(*read(seen), labels)

    def rival(batch: SharedPass) -> RivalScores:
        assert detector
        shares, score = detector(*read(batch.seen))
        return RivalScores(shares, {baseline.score: score})

    return rival


def baseline_layers(model: Model) -> list[str]:
    return [OUTPUT, *(model.survey.latents[-1:] or [OUTPUT])]


@dataclass(frozen=True, eq=False)
class Clear:
    calibration: Calibration
    every_score: bool = True

    def __call__(self, batch: SharedPass) -> RivalScores:
        ood = self.calibration.score(batch.seen)
        found = uncertainty_scores(batch.model, batch.seen.evidence, ood.scale[:, None])
        paper = self.calibration.settings.preset == "paper"
        own = {"differential entropy" if paper else "ood_score": ood.ood_score}
        return RivalScores(found.answers, {**own, **found.scores} if self.every_score else own)


@dataclass(frozen=True, eq=False)
class RivalSet:
    """Methods by title, and the layers that any of them reads."""

    rivals: Mapping[str, Rival]
    layers: Sequence[str]


def title_of(model: Model, name: RivalName) -> str:
    return model.spec.readout.title if name == "edl" else TITLES[name]


def judge(
    model: Model, images: Sequence[Image], rival_set: RivalSet, progress: Progress = silent
) -> Outcomes:
    def forward(fitted: Sequence[Image]) -> SharedPass:
        seen, own = observe_batch(model, fitted, rival_set.layers), islice(originals, len(fitted))
        return SharedPass(model, fitted, list(own), seen, tick=lambda: progress("Scoring", 0))

    originals = iter(images)
    runs = runs_of_one_size([model.spec.preprocessing.fit(image) for image in images])
    return join_batches([timed(partial(forward, fitted), rival_set.rivals) for fitted in runs])


def timed(forward: Callable[[], T], rivals: Mapping[str, Callable[[T], RivalScores]]) -> Arrays:
    """A batch's outcomes. A method's time is its own work plus the shared ``forward`` pass."""
    start, batch = time.perf_counter(), forward()
    shared, outcomes = time.perf_counter() - start, {}
    for title, rival in rivals.items():
        start, found = time.perf_counter(), rival(batch)
        count = len(found.answers)
        each = (shared * found.used_shared_pass + time.perf_counter() - start) / count
        scores = {name: values.numpy() for name, values in found.scores.items()}
        outcomes[title] = RivalOutcome(scores, found.answers.numpy(), np.full(count, each))
    return as_arrays(outcomes)
