"""The post-hoc baselines: the plain network, S-EDL and C-EDL. Every score rises with doubt."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from uncertainty_core.analysis.score import evidence_of
from uncertainty_core.analysis.sweep import ChangeContext, rotate
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Observations
from uncertainty_core.evidence import opinion
from uncertainty_core.inputs.image import Image, Pixels
from uncertainty_core.preprocessing.fitting import stack

NOISE = 0.01  # S-EDL's, and C-EDL's too
SAMPLES = 50
VIEWS = 5  # the image itself is the first
SHARPNESS, PENALTY, DELTA = 1.5, 0.5, 1.0
# C-EDL's transformations and constants are those that its authors published with their code.
MAX_DEGREES, MAX_SHIFT = 15, 2
_TINY = 1e-8


@dataclass(frozen=True, eq=False)
class SharedPass:
    """Fitted images, and the one forward pass that all methods share.

    Attributes:
        tick: Call between further passes, to let other jobs by.
    """

    model: Model
    images: Sequence[Image]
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


Rival = Callable[[SharedPass], RivalScores]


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
    """EDL; or for a softmax network the usual baseline, its maximum softmax probability."""
    found = uncertainty_scores(batch.model, batch.seen.evidence)
    own = batch.model.spec.readout.usual_score
    return RivalScores(found.answers, {own: found.scores[own], **found.scores})


def smoothed_edl(batch: SharedPass) -> RivalScores:
    pictures, generators, samples = stack(batch.images), batch.generators(), []
    for _ in range(SAMPLES):
        batch.tick()
        noise = torch.stack([torch.randn(pictures.shape[1:], generator=x) for x in generators])
        samples.append(evidence_of(batch.model, (pictures + NOISE * noise).clamp(0, 1)))
    evidence = torch.stack(samples)
    doubts = uncertainty_scores(batch.model, evidence).scores
    medians = {name: values.quantile(0.5, dim=0) for name, values in doubts.items()}
    return RivalScores(batch.model.spec.readout.probability(evidence.quantile(0.5, dim=0)), medians)


def conflict_aware_edl(batch: SharedPass) -> RivalScores:
    randoms = [np.random.default_rng(seed) for seed in batch.seen.seeds.tolist()]
    views = [batch.seen.evidence]
    for _ in range(VIEWS - 1):
        batch.tick()
        pairs = zip(batch.images, randoms, strict=True)
        pictures = stack([Image(_view(image.pixels, random)) for image, random in pairs])
        views.append(evidence_of(batch.model, pictures))
    evidence = torch.stack(views)
    scale = torch.exp(-DELTA * disagreement(evidence))
    return uncertainty_scores(batch.model, evidence.mean(0), scale[:, None])


def disagreement(evidence: Tensor) -> Tensor:
    """``(N,)`` in [0, 1], from ``(views, N, K)`` evidence: within each class, and between them."""
    within = (evidence.std(0, correction=0) / (evidence.mean(0) + _TINY)).mean(-1)
    # With the classes in rising order, the lesser of a pair is the earlier: no K x K matrix.
    ranked = evidence.sort(-1).values + _TINY
    pairs = ((ranked**4).cumsum(-1)[..., :-1] / ranked[..., 1:] ** 2).sum(-1)
    between = (1 - torch.exp(-SHARPNESS * 2 * pairs.sqrt() / ranked.sum(-1))).mean(0)
    return (within + between - within * between - PENALTY * (within - between) ** 2).clamp(0, 1)


def _view(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """A random rotation, shift or noise."""
    kind = random.integers(3)
    if kind == 0:
        degrees = random.uniform(-MAX_DEGREES, MAX_DEGREES)
        return rotate(pixels, degrees, ChangeContext(None, pixels, 0))
    if kind == 1:
        return np.roll(pixels, int(random.integers(-MAX_SHIFT, MAX_SHIFT + 1)), axis=0)
    return (pixels + NOISE * random.standard_normal(pixels.shape, np.float32)).clip(0, 1)
