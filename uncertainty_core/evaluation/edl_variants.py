"""S-EDL and C-EDL: evidential rivals that take several forward passes."""

import numpy as np
import torch
from torch import Tensor

from uncertainty_core.analysis.score import evidence_of
from uncertainty_core.analysis.sweep import ChangeContext, rotate
from uncertainty_core.evaluation.rivals import RivalScores, SharedPass, uncertainty_scores
from uncertainty_core.inputs.image import Image, Pixels
from uncertainty_core.preprocessing.fitting import stack

NOISE = 0.01  # S-EDL's, and C-EDL's too
SAMPLES = 50
VIEWS = 5  # the image itself is the first
SHARPNESS, PENALTY, DELTA = 1.5, 0.5, 1.0
# C-EDL's transformations and constants are those that its authors published with their code.
MAX_DEGREES, MAX_SHIFT = 15, 2
_TINY = 1e-8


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
