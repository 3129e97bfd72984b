"""Adversarial attacks that need no extra library: projected gradient descent (PGD) in L2."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_core.analysis.score import evidence_of
from uncertainty_core.attribution.protocol import differentiable, forward_pass
from uncertainty_core.bundles.model import Model
from uncertainty_core.chunks import in_chunks
from uncertainty_core.progress import Progress, share_of

AttackObjective = Callable[[Tensor], Tensor]
"""What the attacker maximises, ``(N,)``, for ``(N, C, H, W)`` pictures in [0, 1]."""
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
        objective = misclassification_objective(model, label.expand(len(radius)), evade)
        report = share_of(progress, rows.start, len(radius), len(radii))
        return projected_gradient_ascent(
            model, objective, picture.repeat(len(radius), 1, 1, 1), radius, STEPS, report
        )

    return torch.cat(list(in_chunks(attack, len(radii), max(1, model.batch_size // 2))))


def projected_gradient_ascent(
    model: Model,
    objective: AttackObjective,
    start: Tensor,
    radius: Tensor | float,
    steps: int,
    progress: Progress,
) -> Tensor:
    """Raise ``objective`` within an L2 ball about each picture."""
    x = start
    for step in range(steps):
        progress("Attacking", step / steps)
        with differentiable(model.module):
            moving = x.clone().requires_grad_()
            (gradient,) = torch.autograd.grad(objective(moving).sum(), moving)
        gradient *= ((x > 0) | (gradient > 0)) & ((x < 1) | (gradient < 0))  # or it is clipped away
        change = x - start + 2.5 * radius / steps * gradient / _length(gradient)
        x = (start + change * (radius / _length(change)).clamp(max=1)).clamp(0, 1)
    return x


def misclassification_objective(model: Model, labels: Tensor, evade: bool) -> AttackObjective:
    """The best rival's lead over ``labels``; with ``evade``, less the latent conflict."""

    def objective(pictures: Tensor) -> Tensor:
        scores, latents = _pass(model, pictures, evade)
        scores = scores[:, : len(model.classes)]
        best, rivals = scores.scatter(1, labels[:, None], -torch.inf).max(1)
        lead = best - scores.gather(1, labels[:, None])[:, 0]
        if not evade:
            return lead
        return lead.clamp(max=ENOUGH_MARGIN) - 2 * model.calibration().deviation(latents, rivals)

    return objective


def evasion_objective(model: Model) -> AttackObjective:
    """−``ood_score``, with the gradient through the latent conflict and the evidence alike."""

    def objective(pictures: Tensor) -> Tensor:
        scores, latents = _pass(model, pictures, True)
        calibration, evidence = model.calibration(), model.spec.readout.evidence(scores)
        conflicts = calibration.expected_conflicts(latents, evidence.argmax(1))
        return -calibration.score_conflicts(conflicts, evidence).ood_score

    return objective


def enlarged(model: Model, pictures: Tensor) -> Tensor:
    """Small pictures at the model's size, as fitting would make them, but with a gradient."""
    size = model.spec.preprocessing.size_for(*pictures.shape[2:])
    if pictures.shape[2:] == size:
        return pictures
    return functional.interpolate(pictures, size, mode="bilinear")


def _pass(model: Model, pictures: Tensor, watch: bool) -> tuple[Tensor, Mapping[str, Tensor]]:
    """The scores; and if ``watch``, the latents of CLEAR's layers."""
    layers = list(model.calibration().geometries) if watch else []
    forward = forward_pass(model.module, model.network_input(enlarged(model, pictures)), layers)
    return forward.scores.cpu().double(), forward.latents


def _length(batch: Tensor) -> Tensor:
    return batch.flatten(1).norm(dim=1).clamp(min=1e-12)[:, None, None, None]
