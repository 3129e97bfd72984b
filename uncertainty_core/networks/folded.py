"""A faster copy of a network, in which each BatchNorm is folded into the convolution before it."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_weights

from uncertainty_core.errors import InputError
from uncertainty_core.networks.layers import INPUT
from uncertainty_core.networks.own import working_copy


@dataclass(frozen=True)
class _Folded:
    """``changed`` names the layers, as ``tapped`` does, whose values are no longer the same."""

    state: Hashable
    network: nn.Module | None = None
    changed: frozenset[str] = frozenset()


_COPIES: WeakKeyDictionary[nn.Module, _Folded] = WeakKeyDictionary()


def fastest(
    network: nn.Module,
    layers: Sequence[str],
    example: Callable[[], Tensor],
    layout: torch.memory_format,
) -> nn.Module:
    """The folded copy if that gives the same scores and ``layers``; or else ``network`` itself.

    ``network`` is public: people scramble its weights, and put hooks on it.
    """
    modules = list(network.modules())
    is_watched = any(m._forward_hooks or m._forward_pre_hooks or m.training for m in modules)
    if is_watched or not any(isinstance(module, nn.BatchNorm2d) for module in modules):
        return network
    state, found = (_fingerprint(modules), *map(id, modules)), _COPIES.get(network)
    if found is None or found.state != state:
        found = _COPIES[network] = _fold(network, state, example(), layout)
    read = {layer.partition(":")[0] + (INPUT if INPUT in layer else "") for layer in layers}
    return network if found.network is None or read & found.changed else found.network


def fingerprint(network: nn.Module) -> Hashable:
    """Changes when the weights do.

    The edit counter misses writes through ``.data``, and the samples miss small edits.
    """
    return _fingerprint(network.modules())


def _fingerprint(modules: Iterable[nn.Module]) -> Hashable:
    tensors = [
        each
        for module in modules
        for each in (*module._parameters.values(), *module._buffers.values())
        if each is not None and each.is_floating_point()
    ]
    with torch.no_grad():
        samples = torch.cat([x.reshape(-1)[:: x.numel() // 4 + 1] for x in tensors])
    edits = sum(each._version for each in tensors)
    return edits, str(samples.device), samples.cpu().float().numpy().tobytes()


@torch.no_grad()
def _fold(
    network: nn.Module, state: Hashable, example: Tensor, layout: torch.memory_format
) -> _Folded:
    noise = torch.randn(example.shape, generator=torch.Generator().manual_seed(0)).to(example)
    try:
        twin = working_copy(network)
        pairs, expected = _pairs(twin, noise.clone())
        for convolution, norm in pairs:
            twin.set_submodule(norm, _absorb(*map(twin.get_submodule, (convolution, norm))))
        found = twin.to(memory_format=layout).requires_grad_(False)(noise)
    except (InputError, RuntimeError, AttributeError):  # it relies on a layer or a layout
        return _Folded(state)
    # They differ if a convolution's output is also used elsewhere.
    if not (pairs and (found - expected).abs().max() <= 1e-4 * expected.abs().max()):
        return _Folded(state)
    changed = (name for convolution, norm in pairs for name in (convolution, norm + INPUT))
    return _Folded(state, twin, frozenset(changed))


def _pairs(network: nn.Module, x: Tensor) -> tuple[list[tuple[str, str]], Tensor]:
    """Each convolution with the norm that takes its output, and the network's scores.

    One with a bias is left alone, since FullGrad draws that bias apart from the norm's.
    """
    calls: list[tuple[str, nn.Module, Tensor, Tensor]] = []

    def keep(name: str, module: nn.Module, args: Any, output: Tensor) -> None:
        calls.append((name, module, args[0], output))

    with ExitStack() as hooks:
        for name, module in network.named_modules():
            if isinstance(module, nn.Conv2d | nn.BatchNorm2d):
                hooks.enter_context(module.register_forward_hook(partial(keep, name)))
        scores = network(x)
    uses = Counter(name for name, *_ in calls)
    once = [call for call in calls if uses[call[0]] == 1]
    made_by = {
        id(output): name
        for name, module, _, output in once
        if isinstance(module, nn.Conv2d) and module.bias is None
    }
    pairs = [
        (made_by[id(given)], name)
        for name, module, given, _ in once
        if getattr(module, "running_var", None) is not None and id(given) in made_by
    ]
    return pairs, scores


def _absorb(convolution: Any, norm: Any) -> nn.Module:
    """Change ``convolution``, and return what is left of ``norm``: timm's hold an activation."""
    convolution.weight, convolution.bias = fuse_conv_bn_weights(
        convolution.weight,
        None,
        norm.running_mean,
        norm.running_var,
        norm.eps,
        norm.weight,
        norm.bias,
    )
    if type(convolution) is nn.Conv2d and _is_stem(convolution):
        convolution.__class__ = _Stem
    return nn.Sequential(OrderedDict(norm.named_children()))


def _is_stem(layer: nn.Conv2d) -> bool:
    steps = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.padding_mode
    return (layer.in_channels, layer.groups, *steps) == (
        3,
        1,
        (7, 7),
        (2, 2),
        (3, 3),
        (1, 1),
        "zeros",
    )


class _Stem(nn.Conv2d):
    """ResNet's first layer. A gradient to three channels wastes most of each vector instruction.

    With each 2 x 2 block of pixels as twelve channels, the sums are the same and the way back is
    twice as fast.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not x.requires_grad or x.shape[2] % 2 or x.shape[3] % 2:
            return super().forward(x)
        blocks = functional.pixel_unshuffle(functional.pad(x, (3, 3, 3, 3)), 2)
        kernel = functional.pixel_unshuffle(functional.pad(self.weight, (0, 1, 0, 1)), 2)
        return functional.conv2d(blocks, kernel, self.bias)
