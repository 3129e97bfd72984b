"""Find a network's stages, and read their outputs during a forward pass."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import wrap_torch_function

from uncertainty_core.errors import InputError, some
from uncertainty_core.networks.layouts import (
    PROBES,
    REORDERED,
    Layout,
    as_grid,
    find_layout,
    probes,
)
from uncertainty_core.networks.outputs import first_tensor, trial_forward

INPUT = ":input"
"""Suffix of a layer name that means what enters the module, not what leaves it."""
ROOT = ":root"
"""Suffix that means the signed square roots of the layer's vector, scaled to unit length.

A few strong channels then count less, and a faint or a busy image of one thing look alike.
"""

PREFIXES = ("", "body.", "backbone.body.", "backbone.", "first.body.", "backbone.first.body.")
"""Where a user's own network lies in a model's."""

MAX_STAGES = 4
LAST_NORMS = 6  # of a transformer, which span its last block
MAX_LOCAL_WIDTH = 256
MAX_WIDTH = 2048  # a wider covariance costs more than 8 MB and needs more images than users have


@contextmanager
def capture_layers(
    network: nn.Module, layers: Sequence[str], pooled: bool = True
) -> Iterator[dict[str, Tensor]]:
    """Collect each layer's output: if ``pooled``, as ``(N, d)`` means over space or tokens.

    A layer's name ends in its layout, as in "norm:channels-last", unless that is a usual one.
    """
    latents: dict[str, Tensor] = {}

    def keep(layer: str, _module: nn.Module, args: Any, output: Any = None) -> None:
        values = first_tensor(args if INPUT in layer else output)
        for layout in REORDERED.keys() & layer.split(":")[1:]:
            values = REORDERED[layout](values)
        if not pooled or values.ndim < 3:
            latents[layer] = values.clone()  # an in-place ReLU may come next
        else:
            latents[layer] = _mean_over_places(values)

    with ExitStack() as hooks:
        for layer in layers:
            module = _module(network, layer.partition(":")[0])
            before = INPUT in layer
            register = module.register_forward_pre_hook if before else module.register_forward_hook
            hooks.enter_context(register(partial(keep, layer)))
        yield latents
    for layer, values in latents.items():
        if ROOT in layer:
            latents[layer] = nn.functional.normalize(values * (values.abs() + 1e-6).rsqrt())


@wrap_torch_function(lambda values: (values,))
def _mean_over_places(values: Tensor) -> Tensor:
    """A ``TorchFunctionMode`` sees this as one call of its own, and so not as a pooling."""
    return values.flatten(2).mean(2) if values.ndim > 3 else values.mean(1)


def full_name(network: nn.Module, layer: str) -> str:
    """The name in a model's ``network`` of a layer, which the user may know by its own name."""
    module, modules = layer.partition(":")[0], dict(network.named_modules())
    for prefix in PREFIXES:
        if prefix + module in modules:
            return prefix + layer
    outermost = [layer_name(name) for name in modules if layer_name(name).count(".") < 1]
    shown = [name for name in outermost if name not in ("", "body", "backbone")]
    raise InputError(
        f'The network has no layer "{layer}". Use a name from its named_modules(), such as '
        f"{some(shown)}."
    )


def layer_name(layer: str) -> str:
    """As "layer2" or "before scores"."""
    module = (
        layer.removeprefix("backbone.")
        .removeprefix("first.")
        .removeprefix("body.")
        .partition(":")[0]
    )
    return f"before {module.removeprefix('head.')}" if INPUT in layer else module


@dataclass(frozen=True)
class LayerSurvey:
    """The layers of a network that are worth reading, each list in the order of the forward pass.

    Attributes:
        stages: The module that ends each resolution of a convolutional network.
        latents: The stages (or a transformer's blocks) and the hidden linear layers.
        local: The first convolution and the early stages, which still know where things are.
        last: Where Grad-CAM may look: the last stage, or a transformer's last norms.
        layouts: Of every module whose output has a place for each part of the image.
        keeps_rows: Whether every layer keeps the images of a batch apart, a row each.
    """

    stages: tuple[str, ...]
    latents: tuple[str, ...]
    local: tuple[str, ...]
    last: tuple[str, ...]
    layouts: Mapping[str, Layout]
    keeps_rows: bool


def with_layout(layer: str, layouts: Mapping[str, Layout]) -> str:
    """The name under which ``capture_layers`` reads a layer's output rightly."""
    module, *suffixes = layer.split(":")
    layout = layouts.get(module)
    is_needed = layout in REORDERED and layout not in suffixes and INPUT not in layer
    return f"{layer}:{layout}" if is_needed else layer


def survey_layers(network: nn.Module, example: Tensor) -> LayerSurvey:
    """Find the stages and hidden layers by tracing a forward pass on images like ``example``."""
    shapes, layouts = _trace(network, example)
    modules = {name: network.get_submodule(name) for name in shapes}
    maps = {name: shapes[name] for name in layouts if len(shapes[name]) == 4}
    stages = _stages(maps)
    tokens = [name for name in layouts if name not in maps]
    blocks = _blocks(network, tokens)
    early = [with_layout(name, layouts) for name in blocks or stages]
    linear = [
        name + INPUT
        for name, shape in shapes.items()
        if len(shape) == 2 and shape[0] == PROBES and isinstance(modules[name], nn.Linear)
    ]
    # What enters the first of several linear layers is the last stage again, flattened or pooled.
    latents = _distinct(network, [*early, *(linear[1:] or linear)[-2:]], example)
    convolutions = [name for name in maps if isinstance(modules[name], nn.Conv2d)]
    narrow = [name for name in stages[:3] if shapes[name][1] <= MAX_LOCAL_WIDTH]
    local = dict.fromkeys(with_layout(name, layouts) for name in convolutions[:1] + narrow)
    last = stages[-1:]
    if tokens and tokens[-1] == list(layouts)[-1]:
        norms = [name for name in tokens if "Norm" in type(modules[name]).__name__]
        # Beside a class token, the usual place is before the last attention.
        inside = [name for name in norms if blocks and name.startswith(f"{blocks[-1]}.")]
        if inside and _has_extra_tokens(shapes[inside[0]], layouts[inside[0]], example):
            norms = norms[: norms.index(inside[0]) + 1]
        last = (norms or tokens)[-LAST_NORMS:]
    keeps_rows = all(len(shape) != 3 and shape[:1] == (PROBES,) for shape in shapes.values())
    return LayerSurvey(tuple(stages), latents, tuple(local), tuple(last), layouts, keeps_rows)


def _trace(network: nn.Module, example: Tensor) -> tuple[dict[str, torch.Size], dict[str, Layout]]:
    """Shapes and layouts of the modules that run exactly once, in the order in which they finish.

    A feature map's shape is given with its channels first.
    """
    calls: list[tuple[str, torch.Size, Layout | None]] = []
    by_shape: dict[torch.Size, Layout | None] = {}

    def keep(name: str, _module: nn.Module, _args: Any, output: Any) -> None:
        output = output[0] if isinstance(output, tuple) and output else output
        if isinstance(output, Tensor):
            layout = find_layout(output, example.shape[2:])
            if output.ndim == 3:  # later blocks mix the tokens too well to be checked
                layout = by_shape[output.shape] = by_shape.get(output.shape) or layout
            grid = as_grid(output, layout, example.shape[2:]) if layout else None
            is_map = grid is not None and output.ndim == 4
            calls.append((name, grid.shape if is_map else output.shape, layout))  # type: ignore[union-attr]

    # These only pass on what another module gave, or hold attention weights.
    skipped = nn.Identity, nn.Dropout, nn.Softmax
    with ExitStack() as hooks:
        for name, module in network.named_modules():
            if name and not isinstance(module, skipped):
                hooks.enter_context(module.register_forward_hook(partial(keep, name)))
        trial_forward(network, probes(example))
    counts = Counter(name for name, *_ in calls)
    once = [call for call in calls if counts[call[0]] == 1]
    return {x: shape for x, shape, _ in once}, {x: layout for x, _, layout in once if layout}


def _has_extra_tokens(shape: torch.Size, layout: Layout, example: Tensor) -> bool:
    grid = as_grid(torch.empty(shape, device="meta"), layout, example.shape[2:])
    return grid is not None and grid.numel() < shape.numel()


def _distinct(network: nn.Module, layers: Sequence[str], example: Tensor) -> tuple[str, ...]:
    """Those of a usable width, without any whose vector a later one repeats."""
    with capture_layers(network, layers) as latents:
        trial_forward(
            network, torch.rand(example.shape, generator=torch.Generator().manual_seed(0))
        )
    kept: list[str] = []
    for name in reversed(layers):
        values = latents[name]
        repeats = any(
            values.shape == latents[other].shape
            and torch.allclose(values, latents[other], atol=1e-6)
            for other in kept
        )
        if 2 <= values.shape[1] <= MAX_WIDTH and not repeats:
            kept.insert(0, name)
    return tuple(kept)


def _stages(shapes: dict[str, torch.Size]) -> list[str]:
    """For each resolution of the feature maps, the last of the outermost modules that give it."""
    by_size: dict[tuple[int, ...], list[str]] = {}
    for name, shape in shapes.items():
        by_size.setdefault(shape[2:], []).append(name)
    ends = [min(reversed(names), key=lambda name: name.count(".")) for names in by_size.values()]
    outermost = [
        name for name in ends if not any(_is_stage_part(name, end, shapes) for end in ends)
    ]
    # Before real stages, a lone layer is the stem. It knows little but colour.
    blocks = [end for end in outermost if any(name.startswith(end + ".") for name in shapes)]
    first = outermost.index(blocks[0]) if len(blocks) >= 2 else 0
    return outermost[first:][-MAX_STAGES:]


def _is_stage_part(name: str, other: str, shapes: dict[str, torch.Size]) -> bool:
    """Whether ``name`` is ``other`` just before its pooling, and so says little that is new."""
    return name.startswith(other + ".") and shapes[name][1] == shapes[other][1]


def _blocks(network: nn.Module, tokens: Sequence[str]) -> list[str]:
    """A few evenly spaced blocks of a transformer; none for other networks."""
    stacks = [
        [f"{name}.{child}" for child, _ in module.named_children()]
        for name, module in network.named_modules()
        if isinstance(module, nn.ModuleList | nn.Sequential)
    ]
    token_stacks = [s for s in stacks if set(s) <= set(tokens)]
    blocks = max(token_stacks, key=len, default=[])
    picks = np.ceil(np.linspace(0, len(blocks), MAX_STAGES + 1)[1:]).astype(int) - 1
    return [blocks[pick] for pick in sorted(set(picks))] if blocks else []


def _module(network: nn.Module, name: str) -> nn.Module:
    try:
        return network.get_submodule(name)
    except AttributeError as error:
        raise InputError(
            f'The network has no layer "{name}". Use a name from its named_modules().'
        ) from error
