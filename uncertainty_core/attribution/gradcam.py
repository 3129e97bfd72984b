"""Grad-CAM (Selvaraju et al., 2017): a layer's channels, weighed by their mean gradient."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, get_gradient_edge
from torch.nn import functional

from uncertainty_core.attribution.protocol import Attribution, AttributionJob, Target, Tick, scaled
from uncertainty_core.errors import InputError
from uncertainty_core.networks.layers import layer_name
from uncertainty_core.networks.layouts import Layout, as_grid
from uncertainty_core.networks.outputs import first_tensor


def attribute(job: AttributionJob) -> list[Attribution]:
    layers = job.layers()
    return [_one(job, layers, *each) for each in job.one_by_one()]


def _one(
    job: AttributionJob,
    layers: Mapping[str, Layout],
    x: Tensor,
    targets: Sequence[Target],
    tick: Tick,
) -> Attribution:
    """At the first of ``layers`` whose places matter. Near a class token's end, none does."""
    seen: dict[str, tuple[GradientEdge, Tensor]] = {}

    def keep(layer: str, _module: nn.Module, _args: Any, output: Any) -> Any:
        output = output.clone() if isinstance(output, Tensor) else output  # it may be a view
        features = first_tensor(output)
        if features.requires_grad:  # if not, the network is about to be refused
            seen[layer] = get_gradient_edge(features), features.detach().clone()
        return output

    def grid(layer: str, values: Tensor) -> Tensor:
        found = as_grid(values, layers[layer], x.shape[2:])
        assert found is not None
        return found

    with ExitStack() as hooks:
        for layer in layers:
            module = job.forward.network.get_submodule(layer)
            hooks.enter_context(module.register_forward_hook(partial(keep, layer)))
        values = job.values(targets, x.clone().requires_grad_())[0]

    def weights(layer: str, value: Tensor) -> Tensor:
        edge, features = seen[layer]
        (slope,) = torch.autograd.grad(value, [edge], retain_graph=True, allow_unused=True)
        slope = torch.zeros_like(features) if slope is None else slope
        return grid(layer, slope).mean((2, 3), keepdim=True)

    for layer in layers:
        found = []
        for done, value in enumerate(values, start=1):
            found.append(weights(layer, value))
            tick(done / len(targets))
        if torch.cat(found).any() or layers[layer].startswith("channels"):
            coarse = (torch.cat(found) * grid(layer, seen[layer][1])).sum(1)
            kept = [
                each if t.signed else each.relu() for each, t in zip(coarse, targets, strict=True)
            ]
            maps = functional.interpolate(torch.stack(kept)[None], x.shape[2:], mode="bilinear")
            return Attribution(scaled(maps[0], targets))
    raise InputError(
        f"The score does not depend on the patches that leave {layer_name(layer)}, as when the "
        "head reads a class token alone. Name an earlier layer."
    )
