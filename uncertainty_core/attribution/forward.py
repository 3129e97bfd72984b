"""A forward pass that remembers where each bias was added."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, get_gradient_edge
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from uncertainty_core.attribution.precision import full_precision
from uncertainty_core.attribution.targets import Network, Outputs


@dataclass(frozen=True)
class BiasSite:
    """One call of a biased layer.

    Attributes:
        output: The output's place in the graph. Unlike the tensor, it stays put when an in-place
            ReLU or ``+=`` overwrites the values.
        bias: Shaped to broadcast against the output.
        spatial: Whether the output is a ``(N, C, H, W)`` feature map.
    """

    output: GradientEdge
    bias: Tensor
    spatial: bool


@dataclass(frozen=True)
class Forward:
    """``outputs = network(x)`` with the graph that connects them."""

    network: Network
    x: Tensor
    outputs: Outputs
    sites: list[BiasSite]


@contextmanager
def differentiable(network: nn.Module) -> Iterator[None]:
    """Evaluation mode, gradients and full precision. The caller's modes come back after."""
    training = [module for module in network.modules() if module.training]
    for module in training:
        module.training = False
    try:
        with torch.inference_mode(False), torch.enable_grad(), full_precision():
            yield
    finally:
        for module in training:
            module.training = True


def run_forward(network: Network, x: Tensor) -> Forward:
    """Run ``x`` through ``network``. Call this, and use the result, inside ``differentiable``."""
    x = x.detach().clone().requires_grad_()
    with _BiasRecorder() as recorder:
        outputs = network(x.clone())  # a copy, which the network may overwrite
    return Forward(network, x, outputs, recorder.sites)


class _BiasRecorder(TorchFunctionMode):
    """Watches calls rather than modules.

    That pairs each output with its bias when a layer is reused or skipped, sees inside modules
    that fuse BatchNorm with an activation, as timm's do, and puts no hook on the network.
    """

    def __init__(self) -> None:
        super().__init__()
        self.sites: list[BiasSite] = []

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        output = func(*args, **(kwargs or {}))
        bias = _BIAS_OF[func](*args, **(kwargs or {})) if func in _BIAS_OF else None
        if bias is None or not output.requires_grad:
            return output
        if output._base is not None:
            output = output.clone()  # writing into a view would reroute the graph around it
        channels_first = func is not functional.linear
        shape = (-1, *[1] * (output.ndim - 2)) if channels_first else (-1,)
        site = get_gradient_edge(output), bias.detach().reshape(shape)
        self.sites.append(BiasSite(*site, spatial=channels_first and output.ndim == 4))
        return output


def _plain_bias(
    input: Tensor, weight: Any, bias: Tensor | None = None, *_: Any, **__: Any
) -> Tensor | None:
    return bias


def _group_norm_bias(
    input: Tensor, num_groups: int, weight: Any = None, bias: Tensor | None = None, eps: float = 0
) -> Tensor | None:
    return bias


def _batch_norm_bias(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor | None:
    """β − γ·μ / √(σ² + ε), which is not zero even when the layer has no β and γ."""
    if running_mean is None or running_var is None:
        return bias
    with torch.no_grad():
        shift = running_mean * torch.rsqrt(running_var + eps) * (1 if weight is None else weight)
        return -shift if bias is None else bias - shift


_BIAS_OF: dict[Any, Callable[..., Tensor | None]] = {
    functional.conv1d: _plain_bias,
    functional.conv2d: _plain_bias,
    functional.conv_transpose2d: _plain_bias,
    functional.linear: _plain_bias,
    functional.batch_norm: _batch_norm_bias,
    functional.group_norm: _group_norm_bias,
}
