"""Grad-CAM (Selvaraju et al., 2017): a layer's channels, weighed by their mean gradient."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, get_gradient_edge
from torch.nn import functional

from uncertainty_core.attribution.protocol import Attribution, AttributionJob, Target, Tick, scaled
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError, some
from uncertainty_core.networks.layers import full_name, layer_name
from uncertainty_core.networks.layouts import Layout, as_grid
from uncertainty_core.networks.outputs import first_tensor


def attribute(job: AttributionJob) -> list[Attribution]:
    return [_one(job, *each) for each in job.one_by_one()]


def _one(job: AttributionJob, x: Tensor, targets: Sequence[Target], tick: Tick) -> Attribution:
    """At the first layer whose positions have a gradient. Just before a class token, none has."""
    layers = target_layers(job.model, job.layer)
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
        (gradient,) = torch.autograd.grad(value, [edge], retain_graph=True, allow_unused=True)
        gradient = torch.zeros_like(features) if gradient is None else gradient
        return grid(layer, gradient).mean((2, 3), keepdim=True)

    for layer in layers:
        found = []
        for done, value in enumerate(values, start=1):
            found.append(weights(layer, value))
            tick(done / len(targets))
        if torch.cat(found).any() or layers[layer].startswith("channels"):
            coarse = (torch.cat(found) * grid(layer, seen[layer][1])).sum(1)
            kept = [m if t.signed else m.relu() for m, t in zip(coarse, targets, strict=True)]
            maps = functional.interpolate(torch.stack(kept)[None], x.shape[2:], mode="bilinear")
            return Attribution(scaled(maps[0], targets))
    raise InputError(
        f"The score does not depend on the patches that leave {layer_name(layer)}, as when the "
        "head reads a class token alone. Name an earlier layer."
    )


def target_layers(model: Model, named: str | None) -> dict[str, Layout]:
    """The layer that was ``named`` for Grad-CAM; or else those to try, the last one first."""
    layouts = model.survey.layouts
    layers = [full_name(model.module, named)] if named else model.survey.last[::-1]
    if not layers:
        raise InputError(
            "Grad-CAM needs a layer with a place for each part of the image, and none was found "
            'in this network. Use Integrated Gradients (method "ig").'
        )
    if layers[0] not in layouts:
        usual = map(layer_name, model.survey.stages or model.survey.last)
        raise InputError(
            f'The layer "{named}" does not run exactly once, or its output cannot be laid on the '
            f"image. Choose another, such as {some(usual)}."
        )
    return {layer: layouts[layer] for layer in layers}
