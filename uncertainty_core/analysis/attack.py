"""An adversarial attack that needs no extra library: projected gradient steps in an L2 ball."""

from collections.abc import Sequence

import torch
from torch import Tensor

from uncertainty_core.analysis.observe import evidence_of
from uncertainty_core.attribution.forward import differentiable
from uncertainty_core.bundles.model import Model
from uncertainty_core.chunks import in_chunks
from uncertainty_core.clear.conflict import expected_conflict
from uncertainty_core.networks.layers import tapped
from uncertainty_core.progress import Progress, share_of

STEPS = 20
ENOUGH_MARGIN = 6.0  # of class score; past it, an attack on CLEAR spends its budget on hiding


def attacked(
    model: Model, picture: Tensor, radii: Sequence[float], evade: bool, progress: Progress
) -> Tensor:
    """``(N, C, H, W)`` versions of one picture, each within its radius, that lose their class.

    Args:
        evade: Also keep the latent conflict low, by taking the gradient through CLEAR.
    """
    label = int(evidence_of(model, picture).argmax())

    def attack(rows: slice) -> Tensor:
        radius = picture.new_tensor(radii[rows])[:, None, None, None]
        x = picture.repeat(len(radius), 1, 1, 1)
        for step in range(STEPS):
            share_of(progress, rows.start, len(radius), len(radii))("Attacking", step / STEPS)
            slope = _gradient(model, x, label, evade)
            slope *= ((x > 0) | (slope > 0)) & ((x < 1) | (slope < 0))  # or it is clipped away
            change = x - picture + 2.5 * radius / STEPS * slope / _length(slope)
            x = (picture + change * (radius / _length(change)).clamp(max=1)).clamp(0, 1)
        return x

    return torch.cat(list(in_chunks(attack, len(radii), max(1, model.batch_size // 2))))


def _gradient(model: Model, x: Tensor, label: int, evade: bool) -> Tensor:
    calibration = model.calibration()
    with differentiable(model.network):
        x = x.clone().requires_grad_()
        with tapped(model.network, list(calibration.geometries) * evade) as latents:
            scores = model.network(model.network_input(x)).cpu()
        best, rivals = scores.index_fill(1, torch.tensor([label]), -torch.inf).max(1)
        gain = best - scores[:, label]
        if evade:
            tau = calibration.settings.tau
            logs = [
                expected_conflict(geometry, latents[layer].cpu().double(), rivals, tau).log()
                / spread
                for (layer, geometry), spread in zip(
                    calibration.geometries.items(), calibration.spread, strict=False
                )
            ]
            gain = gain.clamp(max=ENOUGH_MARGIN) - 2 * torch.stack(logs).mean(0)
        return torch.autograd.grad(gain.sum(), x)[0]


def _length(batch: Tensor) -> Tensor:
    return batch.flatten(1).norm(dim=1).clamp(min=1e-12)[:, None, None, None]
