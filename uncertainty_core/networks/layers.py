"""Find a network's stages, and read their outputs during a forward pass."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from uncertainty_core.errors import InputError
from uncertainty_core.networks.features import first_tensor, try_on

INPUT = ":input"
"""Suffix of a layer name that means what enters the module, not what leaves it."""
ROOT = ":root"
"""Suffix that means the signed square roots of the layer's vector, scaled to unit length.

A few strong channels then count less, and a faint or a busy image of one thing look alike.
"""

MAX_STAGES = 4
MAX_LOCAL_WIDTH = 256
MAX_WIDTH = 2048  # a wider covariance costs more than 8 MB and needs more images than users have


@contextmanager
def tapped(
    network: nn.Module, layers: Sequence[str], pooled: bool = True
) -> Iterator[dict[str, Tensor]]:
    """Collect each layer's output: if ``pooled``, as ``(N, d)`` means over space or tokens."""
    latents: dict[str, Tensor] = {}

    def keep(layer: str, _module: nn.Module, args: Any, output: Any = None) -> None:
        values = first_tensor(args if layer.endswith(INPUT) else output)
        if not pooled or values.ndim < 3:
            latents[layer] = values.clone()  # an in-place ReLU may come next
        else:
            latents[layer] = values.flatten(2).mean(2) if values.ndim > 3 else values.mean(1)
        if layer.endswith(ROOT):
            roots = latents[layer] * (latents[layer].abs() + 1e-6).rsqrt()
            latents[layer] = nn.functional.normalize(roots)

    with ExitStack() as hooks:
        for layer in layers:
            module = _module(network, layer.partition(":")[0])
            before = layer.endswith(INPUT)
            register = module.register_forward_pre_hook if before else module.register_forward_hook
            hooks.enter_context(register(partial(keep, layer)))
        yield latents


def layer_name(layer: str) -> str:
    """As "layer2" or "before scores"."""
    module = layer.removeprefix("backbone.").removeprefix("body.").partition(":")[0]
    return f"before {module.removeprefix('head.')}" if layer.endswith(INPUT) else module


@dataclass(frozen=True)
class Outline:
    """The places in a network worth looking at, each list in the order of the forward pass.

    Attributes:
        stages: The module that ends each resolution of a convolutional network.
        latents: The stages (or a transformer's blocks) and the hidden linear layers.
        local: The first convolution and the early stages, which still know where things are.
    """

    stages: tuple[str, ...]
    latents: tuple[str, ...]
    local: tuple[str, ...]


def outline(network: nn.Module, example: Tensor) -> Outline:
    """Find the stages and hidden layers by watching ``example`` pass through."""
    shapes = _output_shapes(network, example)
    stages = _stages(shapes)
    early = _blocks(network, shapes) or stages
    linear = [
        name + INPUT
        for name, shape in shapes.items()
        if len(shape) == 2 and isinstance(network.get_submodule(name), nn.Linear)
    ]
    # What enters the first of several linear layers is the last stage again, flattened or pooled.
    candidates = [*early, *(linear[1:] or linear)[-2:]]
    with tapped(network, candidates) as latents:
        try_on(network, torch.rand(example.shape, generator=torch.Generator().manual_seed(0)))
    kept: list[str] = []
    for name in reversed(candidates):
        values = latents[name]
        repeats = any(
            values.shape == latents[other].shape
            and torch.allclose(values, latents[other], atol=1e-6)
            for other in kept
        )
        if 2 <= values.shape[1] <= MAX_WIDTH and not repeats:
            kept.insert(0, name)
    convolutions = [name for name in shapes if isinstance(network.get_submodule(name), nn.Conv2d)]
    narrow = [name for name in stages[:3] if shapes[name][1] <= MAX_LOCAL_WIDTH]
    return Outline(tuple(stages), tuple(kept), tuple(dict.fromkeys(convolutions[:1] + narrow)))


def _output_shapes(network: nn.Module, example: Tensor) -> dict[str, torch.Size]:
    """Output shapes of the modules that run exactly once, in the order in which they finish."""
    calls: list[tuple[str, torch.Size]] = []

    def keep(name: str, _module: nn.Module, _args: Any, output: Any) -> None:
        output = output[0] if isinstance(output, tuple) and output else output
        if isinstance(output, Tensor):
            calls.append((name, output.shape))

    with ExitStack() as hooks:
        for name, module in network.named_modules():
            if name and not isinstance(module, nn.Identity):
                hooks.enter_context(module.register_forward_hook(partial(keep, name)))
        try_on(network, example)
    counts = Counter(name for name, _ in calls)
    return {name: shape for name, shape in calls if counts[name] == 1}


def _stages(shapes: dict[str, torch.Size]) -> list[str]:
    """For each resolution, the last of the outermost modules that produce it."""
    by_size: dict[tuple[int, ...], list[str]] = {}
    for name, shape in shapes.items():
        if len(shape) == 4 and min(shape[2:]) > 1:
            by_size.setdefault(shape[2:], []).append(name)
    ends = [min(reversed(names), key=lambda name: name.count(".")) for names in by_size.values()]
    outermost = [
        name for name in ends if not any(_is_stage_part(name, end, shapes) for end in ends)
    ]
    # Beside real stages, a lone layer is the stem. It knows little but colour.
    blocks = [end for end in outermost if any(name.startswith(end + ".") for name in shapes)]
    return (blocks if len(blocks) >= 2 else outermost)[-MAX_STAGES:]


def _is_stage_part(name: str, other: str, shapes: dict[str, torch.Size]) -> bool:
    """Whether ``name`` is ``other`` just before its pooling, and so says little that is new."""
    return name.startswith(other + ".") and shapes[name][1] == shapes[other][1]


def _blocks(network: nn.Module, shapes: dict[str, torch.Size]) -> list[str]:
    """A few evenly spaced blocks of a transformer; none for other networks."""
    stacks = [
        [f"{name}.{child}" for child, _ in module.named_children()]
        for name, module in network.named_modules()
        if isinstance(module, nn.ModuleList | nn.Sequential)
    ]
    token_stacks = [s for s in stacks if all(len(shapes.get(name, ())) == 3 for name in s)]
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
