"""Feature inversion (CLEAR appendix C.9): the image that would have a given latent vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from uncertainty_core.analysis.explanation import Request
from uncertainty_core.analysis.latent import chosen_layer, draw_views, latents_for
from uncertainty_core.analysis.score import score_images
from uncertainty_core.attribution.protocol import differentiable, forward_pass
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Calibration, OodScore, Preset
from uncertainty_core.clear.geometry import pair_conflict
from uncertainty_core.inputs.image import Image
from uncertainty_core.preprocessing.fitting import stack, unstack
from uncertainty_core.progress import Progress, silent

PIXEL_WEIGHT, SMOOTH_WEIGHT = 0.3, 0.1
STEPS = 200, 50  # for a small image, and for a large one


@dataclass(frozen=True, eq=False)
class Inverted:
    """One optimised image.

    Attributes:
        distances: From its target after each step, as a share of the distance at the start.
        target_conflict: The target's raw conflict in the inverted layer.
        latent: The OOD scores of the optimised image.
    """

    image: Image
    distances: NDArray[np.float64]
    target_conflict: float
    latent: OodScore


@dataclass(frozen=True, eq=False)
class Inversion:
    """``start`` is the input itself; ``centre`` aims at the middle of the predicted class."""

    label: str
    layer: str
    tau: float
    own_tau: float
    start: Inverted
    views: Sequence[Inverted]
    centre: Inverted


class InversionRequest(Request[Inversion]):
    """``tau`` is far above CLEAR's own, at which no change would show."""

    kind: Literal["inversion"] = "inversion"
    preset: Preset | None = None
    layer: str | None = None
    views: Annotated[int, Field(ge=1, le=6)] = 2
    tau: Annotated[float, Field(gt=0, le=50)] = 1.0
    steps: Annotated[int, Field(ge=1, le=2000)] | None = None


def invert(
    model: Model, image: Image, request: InversionRequest, progress: Progress = silent
) -> Inversion:
    """Move a fitted image towards each sampled view, and towards its class's centre.

    A view's distance is the plain one, in one layer. The centre's is whitened and takes in every
    layer that CLEAR watches, since that is what makes an image ordinary.
    """
    calibration = model.calibration(request.preset)
    seen = latents_for(model, image, request.preset)
    layer = chosen_layer(calibration, request.layer or easiest_layer(model, calibration))
    group = seen.evidence.argmax(-1)
    geometry, latent = calibration.geometries[layer], seen.latents[layer]
    views = draw_views(geometry, seen, layer, request.views, request.tau)
    if geometry.means.min() >= 0 and latent.min() >= 0:
        views = views.clamp(min=0)  # after a ReLU, no image has a negative feature

    def squared_distances(pictures: Tensor) -> Tensor:
        forward = forward_pass(model.module, model.network_input(pictures), list(seen.latents))
        found = {name: values.cpu().double() for name, values in forward.latents.items()}
        to_centre = [
            each.whiten(found[name][-1:], group).square().mean(1)
            for name, each in calibration.geometries.items()
        ]
        to_views = (found[layer][:-1] - views).square().sum(1)
        return torch.cat([to_views, torch.stack(to_centre).mean(0)])

    start = stack([image] * (request.views + 1))
    small = start[0, 0].numel() <= 64 * 64
    steps, rate = request.steps or STEPS[not small], 0.03 if small else 0.01
    with differentiable(model.module):
        x, history = start.clone().requires_grad_(), list[Tensor]()
        optimiser = torch.optim.Adam([x], rate)
        for step in range(steps + 1):
            squares = squared_distances(x)
            history.append(squares.detach().clamp(min=1e-30))
            if step == steps:
                break
            loss = (squares / history[0]).sum() + _penalty(x - start)
            (x.grad,) = torch.autograd.grad(loss, x)
            optimiser.param_groups[0]["lr"] = rate * min(1, (step + 1) / 5, 2 * (1 - step / steps))
            optimiser.step()
            x.data.clamp_(0, 1)
            left = (history[-1] / history[0]).sqrt().mean()
            progress(f"Inverting (latent distance at {left:.0%})", (step + 1) / steps)

    images = [image, *unstack(x.detach())]
    shares = (torch.stack(history) / history[0]).sqrt().T.numpy()
    targets = torch.cat([latent, views, geometry.means[geometry.groups_of(latent, group)]])
    squares = geometry.whiten(targets[None], group)[0].square()
    columns = (
        images,
        [np.ones(1), *shares],
        pair_conflict(squares, squares).tolist(),
        score_images(model, images, preset=request.preset).ood.by_image(),
    )
    first, *inverted, centre = (Inverted(*row) for row in zip(*columns, strict=True))
    label, own_tau = model.classes[int(group)], calibration.settings.tau
    return Inversion(label, layer, request.tau, own_tau, first, inverted, centre)


def easiest_layer(model: Model, calibration: Calibration) -> str | None:
    """The last early stage. In a hidden linear layer, many units are off and cannot follow."""
    return next((x for x in reversed(model.survey.local) if x in calibration.geometries), None)


def _penalty(change: Tensor) -> Tensor:
    """Pixel distance and total variation, which keep the result near the input and smooth."""
    variation = sum(change.diff(dim=axis).abs().mean((1, 2, 3)) for axis in (2, 3))
    return (PIXEL_WEIGHT * change.square().mean((1, 2, 3)) + SMOOTH_WEIGHT * variation).sum()
