"""FullGrad (Srinivas and Fleuret, 2019; UAM eq. 5).

For a ReLU network, score = ∇ₓf·x + Σ ∇_z f·bias over every biased layer. The map is
ψ(∇ₓf ⊙ x) + Σ ψ(∇_z f ⊙ bias) over the spatial layers, summed over channels, where ψ takes
absolute values, rescales to [0, 1] over all of a layer's channels, and upsamples.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_core.attribution.forward import Forward, run_forward
from uncertainty_core.attribution.protocol import Attribution, Request, Tick, rescale
from uncertainty_core.chunks import in_chunks
from uncertainty_core.errors import InputError

INCOMPLETE_ABOVE = 0.01
WORTH_BATCHING = 16  # where this many inputs fit a pass, a pass costs more than its arithmetic


def attribute(request: Request) -> list[Attribution]:
    return full_gradients(request.forward, request.classes, request.tick, request.rows_per_pass)


def full_gradients(
    forward: Forward,
    classes: Sequence[Sequence[int]],
    tick: Tick | None = None,
    rows_per_pass: int = 1,
) -> list[Attribution]:
    """One backward pass serves every input's first class. The others follow, as is fastest."""
    if not any(site.spatial for site in forward.sites):
        raise InputError(
            "FullGrad needs a convolution or BatchNorm layer with a bias, and this network "
            'runs none. Use Integrated Gradients (method "ig").'
        )
    pairs = [(row, index) for row, own in enumerate(classes) for index in own[1:]]
    same_graph = len(classes) == 1 and (rows_per_pass < WORTH_BATCHING or len(pairs) < 3)

    def further(part: slice) -> tuple[Tensor, Tensor]:
        """In a batch, each class gets a copy of its input, at the price of a forward pass."""
        if tick:
            tick((part.start + 1) / (len(pairs) + 1))
        rows, indices = map(list, zip(*pairs[part], strict=True))
        again = forward if same_graph else run_forward(forward.network, forward.x[rows])
        return _one_pass(again, indices)

    passes = [_one_pass(forward, [own[0] for own in classes])]
    passes += in_chunks(further, len(pairs), 1 if same_graph else rows_per_pass)
    maps, residuals = (torch.cat(parts) for parts in zip(*passes, strict=True))
    maps, gaps = rescale(maps), residuals.tolist()
    places = [[row] for row in range(len(classes))]
    for place, (row, _) in enumerate(pairs, start=len(classes)):
        places[row].append(place)
    return [_attribution(maps[own], max(gaps[place] for place in own)) for own in places]


def _attribution(maps: Tensor, worst: float) -> Attribution:
    warning = (
        f"FullGrad is not complete for this network: its terms miss the score by {worst:.0%} of "
        "their size, as happens with GELU, SiLU or attention. Prefer Integrated Gradients (IG)."
    )
    return Attribution(maps, worst, warning if worst > INCOMPLETE_ABOVE else None)


def _one_pass(forward: Forward, classes: Sequence[int]) -> tuple[Tensor, Tensor]:
    """For a class of each input: the unscaled map, and the relative completeness residual."""
    scores = forward.scores[range(len(classes)), classes]
    places = [forward.x, *(site.output for site in forward.sites)]
    factors = [(forward.x.detach(), True), *((site.bias, site.spatial) for site in forward.sites)]
    gradients = torch.autograd.grad(scores.sum(), places, retain_graph=True, allow_unused=True)  # type: ignore[arg-type]

    totals = []
    # One buffer for every layer's term stays in the processor's cache; fresh ones would not.
    scratch = forward.x.new_empty(max(each.numel() for each in gradients if each is not None))
    by_size: dict[torch.Size, Tensor] = {}  # upsampling is linear, so add first and upsample once
    for gradient, (factor, spatial) in zip(gradients, factors, strict=True):
        if gradient is None:
            continue
        room = scratch[: gradient.numel()]
        term = torch.mul(gradient, factor, out=_laid_out_like(gradient, room))
        totals.append(room.view(len(classes), -1).sum(1))
        if spatial:
            by_size[term.shape[2:]] = _psi(term) + by_size.get(term.shape[2:], 0)

    size = forward.x.shape[2:]
    maps = forward.x.new_zeros(len(classes), *size)
    for part in by_size.values():
        maps += functional.interpolate(part, size, mode="bilinear", align_corners=True)[:, 0]
    terms = torch.stack(totals)
    return maps, (terms.sum(0) - scores.detach()).abs() / terms.abs().sum(0).clamp(min=1e-30)


def _laid_out_like(model: Tensor, flat: Tensor) -> Tensor:
    if model.ndim == 4 and not model.is_contiguous():
        return flat.view(model.movedim(1, -1).shape).movedim(-1, 1)
    return flat.view(model.shape)


def _psi(term: Tensor) -> Tensor:
    """``(N, 1, h, w)``: |term| rescaled to [0, 1] and summed over channels. Overwrites ``term``."""
    term.abs_()
    low, high = term.amin((1, 2, 3), keepdim=True), term.amax((1, 2, 3), keepdim=True)
    summed = term.sum(1, keepdim=True) - term.shape[1] * low
    return torch.where(high > low, summed / (high - low), 0)
