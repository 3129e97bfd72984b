"""FullGrad (Srinivas and Fleuret, 2019; UAM eq. 5).

For a ReLU network, score = ∇ₓf·x + Σ ∇_z f·bias over every biased layer. The map is
ψ(∇ₓf ⊙ x) + Σ ψ(∇_z f ⊙ bias) over the spatial layers, summed over channels, where ψ takes
absolute values, rescales to [0, 1] over all of a layer's channels, and upsamples.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_core.attribution.forward import Forward
from uncertainty_core.attribution.protocol import Attribution, Request, rescale
from uncertainty_core.errors import InputError

INCOMPLETE_ABOVE = 0.01


def attribute(request: Request) -> Attribution:
    return full_gradients(request.forward, request.classes, request.tick)


def full_gradients(
    forward: Forward, classes: Sequence[int], tick: Callable[[float], None] | None = None
) -> Attribution:
    """One backward pass per class, all through the same graph."""
    if not any(site.spatial for site in forward.sites):
        raise InputError(
            "FullGrad needs a convolution or BatchNorm layer with a bias, and this network "
            'runs none. Use Integrated Gradients (method "ig").'
        )
    maps, residuals = [], []
    for done, index in enumerate(classes, start=1):
        class_map, residual = _one_class(forward, index)
        maps.append(class_map)
        residuals.append(residual)
        if tick:
            tick(done / len(classes))
    worst = torch.stack(residuals).max().item()
    warning = (
        f"FullGrad is not complete for this network: its terms miss the score by {worst:.0%} of "
        "their size, as happens with GELU, SiLU or attention. Prefer Integrated Gradients (IG)."
    )
    return Attribution(
        rescale(torch.stack(maps)), worst, warning if worst > INCOMPLETE_ABOVE else None
    )


def _one_class(forward: Forward, index: int) -> tuple[Tensor, Tensor]:
    """The unscaled map, and the completeness residual relative to the size of the terms."""
    score = forward.scores[0, index]
    places = [forward.x, *(site.output for site in forward.sites)]
    factors = [(forward.x.detach(), True), *((site.bias, site.spatial) for site in forward.sites)]
    gradients = torch.autograd.grad(score, places, retain_graph=True, allow_unused=True)  # type: ignore[arg-type]

    totals = []
    # One buffer for every layer's term stays in the processor's cache; fresh ones would not.
    scratch = forward.x.new_empty(max(each.numel() for each in gradients if each is not None))
    by_size: dict[torch.Size, Tensor] = {}  # upsampling is linear, so add first and upsample once
    for gradient, (factor, spatial) in zip(gradients, factors, strict=True):
        if gradient is None:
            continue
        term = torch.mul(gradient, factor, out=scratch[: gradient.numel()].view(gradient.shape))
        totals.append(term.sum())
        if spatial:
            by_size[term.shape[2:]] = _psi(term) + by_size.get(term.shape[2:], 0)

    size = forward.x.shape[2:]
    class_map = forward.x.new_zeros(size)
    for part in by_size.values():
        class_map += functional.interpolate(part, size, mode="bilinear", align_corners=True)[0, 0]
    terms = torch.stack(totals)
    return class_map, (terms.sum() - score.detach()).abs() / terms.abs().sum().clamp(min=1e-30)


def _psi(term: Tensor) -> Tensor:
    """``(1, 1, h, w)``: |term| rescaled to [0, 1] and summed over channels. Overwrites ``term``."""
    low, high = term.abs_().aminmax()
    summed = term.sum(1, keepdim=True) - term.shape[1] * low
    return torch.where(high > low, summed / (high - low), 0)
