"""Adversarial attacks that need no extra library: projected gradient steps in an L2 ball."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_core.analysis.score import evidence_of
from uncertainty_core.attribution.protocol import differentiable
from uncertainty_core.bundles.model import Model
from uncertainty_core.chunks import in_chunks
from uncertainty_core.clear.geometry import expected_conflict
from uncertainty_core.networks.layers import capture_layers
from uncertainty_core.progress import Progress, share_of

Gain = Callable[[Tensor], Tensor]
"""What the attacker wants more of, ``(N,)``, for ``(N, C, H, W)`` pictures in [0, 1]."""
STEPS = 20
ENOUGH_MARGIN = 6.0  # of class score; past it, an attack on CLEAR spends its budget on hiding


def attacked(
    model: Model, picture: Tensor, radii: Sequence[float], evade: bool, progress: Progress
) -> Tensor:
    """``(N, C, H, W)`` versions of one picture, each within its radius, that lose their class.

    Args:
        evade: Also keep the latent conflict low, by taking the gradient through CLEAR.
    """
    label = evidence_of(model, picture).argmax(-1)

    def attack(rows: slice) -> Tensor:
        radius = picture.new_tensor(radii[rows])[:, None, None, None]
        gain = misclassification_objective(model, label.expand(len(radius)), evade)
        report = share_of(progress, rows.start, len(radius), len(radii))
        return projected_gradient_ascent(
            model, gain, picture.repeat(len(radius), 1, 1, 1), radius, STEPS, report
        )

    return torch.cat(list(in_chunks(attack, len(radii), max(1, model.batch_size // 2))))


def projected_gradient_ascent(
    model: Model, gain: Gain, start: Tensor, radius: Tensor | float, steps: int, progress: Progress
) -> Tensor:
    """Raise ``gain`` within an L2 ball about each picture."""
    x = start
    for step in range(steps):
        progress("Attacking", step / steps)
        with differentiable(model.module):
            moving = x.clone().requires_grad_()
            (slope,) = torch.autograd.grad(gain(moving).sum(), moving)
        slope *= ((x > 0) | (slope > 0)) & ((x < 1) | (slope < 0))  # or it is clipped away
        change = x - start + 2.5 * radius / steps * slope / _length(slope)
        x = (start + change * (radius / _length(change)).clamp(max=1)).clamp(0, 1)
    return x


def misclassification_objective(model: Model, labels: Tensor, evade: bool) -> Gain:
    """The best rival's lead over ``labels``; with ``evade``, less the latent conflict."""

    def gain(pictures: Tensor) -> Tensor:
        scores, latents = _pass(model, pictures, evade)
        best, rivals = scores.scatter(1, labels[:, None], -torch.inf).max(1)
        lead = best - scores.gather(1, labels[:, None])[:, 0]
        if not evade:
            return lead
        return lead.clamp(max=ENOUGH_MARGIN) - 2 * model.calibration().deviation(latents, rivals)

    return gain


def evasion_objective(model: Model) -> Gain:
    """−``ood_score``, with the gradient through the latent conflict and the evidence alike."""

    def gain(pictures: Tensor) -> Tensor:
        scores, latents = _pass(model, pictures, True)
        evidence = model.spec.readout.evidence(scores)
        return (
            -model.calibration()
            .judge(_conflicts(model, latents, scores.argmax(1)), evidence)
            .ood_score
        )

    return gain


def enlarged(model: Model, pictures: Tensor) -> Tensor:
    """Small pictures at the model's size, as fitting would make them, but with a gradient."""
    size = model.spec.preprocessing.size_for(*pictures.shape[2:])
    if pictures.shape[2:] == size:
        return pictures
    return functional.interpolate(pictures, size, mode="bilinear")


def _pass(model: Model, pictures: Tensor, watch: bool) -> tuple[Tensor, dict[str, Tensor]]:
    with capture_layers(
        model.module, list(model.calibration().geometries) if watch else []
    ) as latents:
        scores = model.module(model.network_input(enlarged(model, pictures)))
    return scores.cpu().double(), latents


def _conflicts(model: Model, latents: dict[str, Tensor], groups: Tensor) -> Tensor:
    calibration = model.calibration()
    columns = [
        expected_conflict(each, latents[layer].cpu().double(), groups, calibration.settings.tau)
        for layer, each in calibration.geometries.items()
    ]
    return torch.stack(columns, dim=1)


def _length(batch: Tensor) -> Tensor:
    return batch.flatten(1).norm(dim=1).clamp(min=1e-12)[:, None, None, None]
