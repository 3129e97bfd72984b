"""A faster copy of a network, in which each BatchNorm is folded into the convolution before it."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from uncertainty_core.devices import full_precision
from uncertainty_core.errors import InputError
from uncertainty_core.networks.layers import INPUT
from uncertainty_core.networks.own import working_copy


@dataclass(frozen=True)
class _Folded:
    """``changed`` has the layers whose values differ, as ``capture_layers`` names them."""

    network: nn.Module | None = None
    changed: frozenset[str] = frozenset()


_COPIES: WeakKeyDictionary[nn.Module, _Folded] = WeakKeyDictionary()


def editable(network: nn.Module) -> nn.Module:
    """``network``, for a caller who may change it. From now on, no copy stands in for it."""
    _COPIES[network] = _Folded()
    return network


def folded_if_possible(
    network: nn.Module,
    layers: Sequence[str],
    example: Callable[[], Tensor],
    layout: torch.memory_format,
) -> nn.Module:
    """The folded copy if that gives the same scores and ``layers``; or else ``network`` itself."""
    found = _COPIES.get(network) or _COPIES.setdefault(network, _fold(network, example(), layout))
    read = {layer.partition(":")[0] + (INPUT if INPUT in layer else "") for layer in layers}
    return network if found.network is None or read & found.changed else found.network


@torch.no_grad()
@full_precision()
def _fold(network: nn.Module, example: Tensor, layout: torch.memory_format) -> _Folded:
    modules = list(network.modules())
    has_hooks = any(each._forward_hooks or each._forward_pre_hooks for each in modules)
    if has_hooks or not any(isinstance(each, nn.BatchNorm2d) for each in modules):
        return _Folded()
    noise = torch.randn(example.shape, generator=torch.Generator().manual_seed(0)).to(example)
    try:
        folded = working_copy(network)
        pairs, expected = _pairs(folded, noise.clone())
        for convolution, norm in pairs:
            folded.set_submodule(norm, _fuse(*map(folded.get_submodule, (convolution, norm))))
        found = folded.to(memory_format=layout).requires_grad_(False)(noise)
    except (InputError, RuntimeError, AttributeError):  # it relies on a layer or a layout
        return _Folded()
    # They differ if a convolution's output is also used elsewhere.
    if not (pairs and (found - expected).abs().max() <= 1e-4 * expected.abs().max()):
        return _Folded()
    changed = (name for convolution, norm in pairs for name in (convolution, norm + INPUT))
    return _Folded(folded, frozenset(changed))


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


def _fuse(convolution: Any, norm: Any) -> nn.Module:
    """Change ``convolution``, and return what is left of ``norm``: timm's hold an activation."""
    fused = fuse_conv_bn_eval(convolution, norm)
    convolution.weight, convolution.bias = fused.weight, fused.bias
    if type(convolution) is nn.Conv2d and _is_stem(convolution):
        convolution.__class__ = _Stem
    return nn.Sequential(OrderedDict(norm.named_children()))


def _is_stem(layer: nn.Conv2d) -> bool:
    is_plain = (layer.groups, layer.dilation, layer.padding_mode) == (1, (1, 1), "zeros")
    shape = layer.in_channels, layer.kernel_size, layer.stride, layer.padding
    return is_plain and shape == (3, (7, 7), (2, 2), (3, 3))


class _Stem(nn.Conv2d):
    """ResNet's first layer. A gradient to three channels wastes most of each vector instruction.

    With each 2 x 2 block of pixels as twelve channels, the sums are the same and the backward pass
    is twice as fast.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not x.requires_grad or x.shape[2] % 2 or x.shape[3] % 2:
            return super().forward(x)
        blocks = functional.pixel_unshuffle(functional.pad(x, (3, 3, 3, 3)), 2)
        kernel = functional.pixel_unshuffle(functional.pad(self.weight, (0, 1, 0, 1)), 2)
        return functional.conv2d(blocks, kernel, self.bias)
