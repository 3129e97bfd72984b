"""A user's own attribution function, as a method like any other."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from uncertainty_core.attribution.protocol import Attribution, AttributionJob, Method, scaled
from uncertainty_core.errors import InputError
from uncertainty_core.networks.folded import editable

Function = Callable[[nn.Module, Tensor, int], Any]
"""``function(network, x, class_index)``: attributions, ``H x W`` or shaped like ``x``."""


def own_method(function: Function) -> Method:
    """It equals no other, so nothing is recalled for a function that may since have changed."""
    named = getattr(function, "func", function)  # of a partial
    name = getattr(named, "__name__", type(named).__name__)
    title = name if name.isidentifier() else "own"
    return Method(
        title, "a function of your own", partial(_attribute, function, title), reads_layers=True
    )


def _attribute(function: Function, title: str, job: AttributionJob) -> list[Attribution]:
    """A contrast is the difference of two classes' attributions."""
    network, attributions = editable(job.forward.network), []
    for x, targets, tick in job.one_by_one():
        indices = dict.fromkeys(index for target in targets for index in target.weights)
        by_class = {}
        for done, index in enumerate(indices, start=1):
            try:
                found = function(network, x.clone().requires_grad_(), index)
            finally:
                network.zero_grad()
            by_class[index] = _as_map(found, x, title)
            tick(done / len(indices))
        maps = [
            torch.stack([weight * by_class[index] for index, weight in each.weights.items()]).sum(0)
            for each in targets
        ]
        attributions.append(Attribution(scaled(torch.stack(maps), targets)))
    return attributions


def _as_map(found: Any, x: Tensor, title: str) -> Tensor:
    """``(H, W)``, summed over channels. A coarser map is enlarged."""
    advice = "Return one tensor or array, H x W or shaped like x."
    if not hasattr(found, "shape"):
        raise InputError(f"{title} returned a {type(found).__name__}. {advice}")
    values = (found.detach() if isinstance(found, Tensor) else torch.tensor(found.copy())).to(x)
    channels, size = values.shape[:-2].numel(), x.shape[2:]
    is_map = values.ndim >= 2 and all(a <= b for a, b in zip(values.shape[-2:], size, strict=True))
    if not is_map or channels not in (1, x.shape[1]):
        raise InputError(f"{title} returned values of shape {tuple(values.shape)}. {advice}")
    if not values.isfinite().all():
        raise InputError(f"{title} returned NaN or infinite values. Replace them.")
    summed = values.reshape(1, channels, *values.shape[-2:]).sum(1, keepdim=True)
    return functional.interpolate(summed, size, mode="bilinear")[0, 0]
