"""FullGrad (Srinivas and Fleuret, 2019; UAM eq. 5).

In a linearised pass, score = ∇ₓf·x + Σ ∇_z f·bias over every bias. The map is
ψ(∇ₓf ⊙ x) + Σ ψ(∇_z f ⊙ bias) over the spatial layers, summed over channels, where ψ takes
absolute values, rescales to [0, 1] over all of a layer's channels, and upsamples. A signed
target gets the terms themselves, each spread over the pixels that its position stands for. In a
photo their signs alternate from pixel to pixel, so there the sum is smoothed.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_core.attribution.protocol import (
    Attribution,
    AttributionJob,
    Forward,
    Target,
    Tick,
    linearised_forward,
    scaled,
)
from uncertainty_core.chunks import in_chunks
from uncertainty_core.errors import InputError
from uncertainty_core.networks.layouts import Layout, as_grid, has_proportions

INCOMPLETE_ABOVE = 0.01
SMOOTHED_ABOVE, SMOOTHED_CELLS = 64, 7  # pixels and cells, along a side
WORTH_BATCHING = 16  # where this many inputs fit a pass, a pass costs more than its arithmetic


def attribute(job: AttributionJob) -> list[Attribution]:
    return full_gradients(job.forward, job.targets, job.tick, job.model.gradient_batch_size)


def full_gradients(
    forward: Forward,
    targets: Sequence[Sequence[Target]],
    tick: Tick | None = None,
    batch_size: int = 1,
) -> list[Attribution]:
    """One backward pass serves every input's first target. The others follow, as is fastest."""
    if not any(site.layout for site in forward.sites):
        raise InputError(
            "FullGrad needs a convolution or a normalising layer with a bias, and this network "
            'runs none. Use Integrated Gradients (method "ig").'
        )
    pairs = [(row, target) for row, own in enumerate(targets) for target in own[1:]]
    same_graph = len(targets) == 1 and (batch_size < WORTH_BATCHING or len(pairs) < 3)

    def further(part: slice) -> tuple[Tensor, Tensor]:
        """In a batch, each target gets a copy of its input, at the price of a forward pass."""
        if tick:
            tick((part.start + 1) / (len(pairs) + 1))
        rows, wanted = map(list, zip(*pairs[part], strict=True))
        if same_graph:
            return _one_pass(forward, wanted)
        again = linearised_forward(forward.network, forward.x[rows], list(forward.latents))
        return _one_pass(again, wanted)

    passes = [_one_pass(forward, [own[0] for own in targets])]
    passes += in_chunks(further, len(pairs), 1 if same_graph else batch_size)
    maps, residuals = (torch.cat(parts) for parts in zip(*passes, strict=True))
    in_order = [*(own[0] for own in targets), *(target for _, target in pairs)]
    maps = scaled(maps, in_order)
    gaps = [gap if x.weights else 0 for gap, x in zip(residuals.tolist(), in_order, strict=True)]
    places = [[row] for row in range(len(targets))]
    for place, (row, _) in enumerate(pairs, start=len(targets)):
        places[row].append(place)
    return [_attribution(maps[own], max(gaps[place] for place in own)) for own in places]


def _attribution(maps: Tensor, worst: float) -> Attribution:
    warning = (
        f"FullGrad is not complete for this network: its terms miss the score by {worst:.0%} of "
        "their size, as happens with a softmax at its end. Prefer Integrated Gradients (IG)."
    )
    return Attribution(maps, worst, warning if worst > INCOMPLETE_ABOVE else None)


def _one_pass(forward: Forward, targets: Sequence[Target]) -> tuple[Tensor, Tensor]:
    """For a target of each input: the unscaled map, and the relative completeness residual."""
    values = {target: target(forward) for target in dict.fromkeys(targets)}
    scores = torch.stack([values[target][row] for row, target in enumerate(targets)])
    signed = [row for row, target in enumerate(targets) if target.signed]
    size = forward.x.shape[2:]
    places = [forward.x, *(site.output for site in forward.sites)]
    factors: list[tuple[Tensor, Layout | None]] = [(forward.x.detach(), "channels-first")]
    factors += [(site.bias, site.layout) for site in forward.sites]
    gradients = torch.autograd.grad(scores.sum(), places, retain_graph=True, allow_unused=True)  # type: ignore[arg-type]

    totals = []
    # One buffer for every layer's term stays in the processor's cache; fresh ones would not.
    scratch = forward.x.new_empty(max(each.numel() for each in gradients if each is not None))
    by_size: dict[torch.Size, Tensor] = {}  # upsampling is linear, so add first and upsample once
    for gradient, (factor, layout) in zip(gradients, factors, strict=True):
        if gradient is None:
            continue
        room = scratch[: gradient.numel()]
        term = torch.mul(gradient, factor, out=_laid_out_like(gradient, room))
        totals.append(room.view(len(targets), -1).sum(1))
        grid = as_grid(term, layout, size) if layout and len(term) == len(targets) else None
        if grid is not None and (layout == "channels-first" or has_proportions(grid, size)):
            part = _layer_map(grid, signed, size)
            by_size[grid.shape[2:]] = part + by_size.get(grid.shape[2:], 0)

    maps = forward.x.new_zeros(len(targets), *size)
    for part in by_size.values():
        maps += functional.interpolate(part, size, mode="bilinear", align_corners=True)[:, 0]
    if signed and min(size) > SMOOTHED_ABOVE:
        maps[signed] = _smoothed(maps[signed])
    terms = torch.stack(totals)
    return maps, (terms.sum(0) - scores.detach()).abs() / terms.abs().sum(0).clamp(min=1e-30)


def _smoothed(maps: Tensor) -> Tensor:
    size = maps.shape[1:]
    cells = [round(side * SMOOTHED_CELLS / size.numel() ** 0.5) for side in size]
    coarse = functional.interpolate(maps[None], cells, mode="bilinear", antialias=True)
    return functional.interpolate(coarse, size, mode="bicubic")[0]


def _laid_out_like(tensor: Tensor, flat: Tensor) -> Tensor:
    if tensor.ndim == 4 and not tensor.is_contiguous():
        return flat.view(tensor.movedim(1, -1).shape).movedim(-1, 1)
    return flat.view(tensor.shape)


def _layer_map(term: Tensor, signed: Sequence[int], size: torch.Size) -> Tensor:
    """``(N, 1, h, w)``: ψ of each row, but in ``signed`` rows the term per pixel of ``size``."""
    if not signed:
        return _psi(term)
    per_pixel = term[signed].sum(1, keepdim=True) * (term.shape[2:].numel() / size.numel())
    part = _psi(term)
    part[signed] = per_pixel
    return part


def _psi(term: Tensor) -> Tensor:
    """``(N, 1, h, w)``: |term| rescaled to [0, 1] and summed over channels. Overwrites ``term``."""
    term.abs_()
    low, high = term.amin((1, 2, 3), keepdim=True), term.amax((1, 2, 3), keepdim=True)
    summed = term.sum(1, keepdim=True) - term.shape[1] * low
    return torch.where(high > low, summed / (high - low), 0)
