"""S-EDL (Kopetzki et al., 2021): each score's median over noisy copies of the image."""

import torch

from uncertainty_core.analysis.observe import evidence_of
from uncertainty_core.evaluation.rivals.protocol import Judgement, SharedPass, judgement
from uncertainty_core.networks.preprocessing import stack

SAMPLES, NOISE = 50, 0.01


def smoothed_edl(batch: SharedPass) -> Judgement:
    pictures, generators, samples = stack(batch.images), batch.generators(), []
    for _ in range(SAMPLES):
        batch.tick()
        noise = torch.stack([torch.randn(pictures.shape[1:], generator=x) for x in generators])
        samples.append(evidence_of(batch.model, (pictures + NOISE * noise).clamp(0, 1)))
    evidence = torch.stack(samples)
    doubts = judgement(batch.model, evidence).scores
    medians = {name: values.quantile(0.5, dim=0) for name, values in doubts.items()}
    return Judgement(batch.model.spec.probability(evidence.quantile(0.5, dim=0)), medians)
