"""A forward pass whose scores are exactly a sum over the input and the biases, as FullGrad needs.

That holds of itself for ReLU. Every other step is rewritten to keep its value: as a gate that the
backward pass holds constant (GELU, a norm's deviation, attention weights, one factor of a product),
or as its tangent with a bias of its own (softplus, ReLU6). Adding or joining a constant, such as a
position embedding or a class token, is a bias too.

Calls are watched, not modules. That pairs each output with its bias when a layer is reused or
skipped, sees inside fused modules, and puts no hook on the network.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, get_gradient_edge
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from uncertainty_core.networks.layouts import Layout

# In a product, these and whatever is made of them alone are the factor that is held constant.
GATES = {"sigmoid", "hardsigmoid", "softmax", "tanh", "erf", "rsqrt", "relu6"}


@dataclass(frozen=True)
class BiasSite:
    """One place where a constant was added.

    Attributes:
        output: The output's place in the graph. Unlike the tensor, it stays put when an in-place
            ReLU or ``+=`` overwrites the values.
        bias: Shaped to broadcast against the output.
        layout: For a layer's own bias, how its output would hold places in the image.
    """

    output: GradientEdge
    bias: Tensor
    layout: Layout | None


class Linearised(TorchFunctionMode):
    """Weights are detached, so a tensor requires a gradient just if it depends on the image."""

    def __init__(self) -> None:
        super().__init__()
        self.sites: list[BiasSite] = []
        self.gates: dict[int, Tensor] = {}
        self.normed: set[torch.Size] = set()

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        args = _mapped(_constant, args)
        kwargs = {key: _constant(value) for key, value in (kwargs or {}).items()}
        live, name = list(_live([*args, *kwargs.values()])), func.__name__.strip("_")
        if not live or not torch.is_grad_enabled():
            return func(*args, **kwargs)
        rule = _RULES.get(func) or _RULES.get(name)
        output = rule(self, func, *args, **kwargs) if rule else func(*args, **kwargs)
        is_gate = name in GATES or all(id(each) in self.gates for each in live)
        if is_gate and isinstance(output, Tensor):
            self.gates[id(output)] = output
        return output

    def biased(self, output: Tensor, bias: Tensor | None, layout: Layout | None = None) -> Tensor:
        """Note that ``bias`` is a part of ``output``."""
        if bias is None:
            return output
        if output._base is not None:
            output = output.clone()  # writing into a view would reroute the graph around it
        self.sites.append(BiasSite(get_gradient_edge(output), bias.detach(), layout))
        return output

    def by_channel(self, output: Tensor, bias: Tensor | None) -> Tensor:
        shaped = None if bias is None else bias.reshape(-1, *[1] * (output.ndim - 2))
        return self.biased(output, shaped, "channels-first" if output.ndim == 4 else None)

    def by_last_axis(self, output: Tensor, bias: Tensor | None) -> Tensor:
        """The other axes are places only where a LayerNorm has treated them so."""
        layouts: dict[int, Layout] = {3: "tokens", 4: "channels-last"}
        has_places = output.shape[:-1] in self.normed
        return self.biased(output, bias, layouts.get(output.ndim) if has_places else None)


def _constant(value: Any) -> Any:
    return value.detach() if type(value) is nn.Parameter else value


def _mapped(change: Callable[[Any], Any], values: Any) -> Any:
    if type(values) in (tuple, list):
        return type(values)(_mapped(change, each) for each in values)
    return change(values)


def _is_live(value: Any) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _live(values: Any) -> Iterator[Tensor]:
    for value in values:
        if type(value) in (tuple, list):
            yield from _live(value)
        elif _is_live(value):
            yield value


def _convolution(
    mode: Linearised, func: Any, input: Tensor, weight: Any, bias: Any = None, *more: Any, **kw: Any
) -> Tensor:
    return mode.by_channel(func(input, weight, bias, *more, **kw), bias)


def _linear(mode: Linearised, func: Any, input: Tensor, weight: Any, bias: Any = None) -> Tensor:
    return mode.by_last_axis(func(input, weight, bias), bias)


def _batch_norm(mode: Linearised, func: Any, *args: Any, **kwargs: Any) -> Tensor:
    """β − γ·μ / √(σ² + ε), which is not zero even when the layer has no β and γ."""
    mean, variance, weight, bias = *args[1:3], kwargs["weight"], kwargs["bias"]
    if mean is not None:
        shift = mean * torch.rsqrt(variance + kwargs["eps"]) * (1 if weight is None else weight)
        bias = -shift if bias is None else bias - shift
    return mode.by_channel(func(*args, **kwargs), bias)


def _standardised(x: Tensor, axes: int, eps: float) -> Tensor:
    """Over the last ``axes``, with the deviation held constant."""
    last = tuple(range(-axes, 0))
    centred = x - x.mean(last, keepdim=True)
    return centred * (centred.detach().square().mean(last, keepdim=True) + eps).rsqrt()


def _layer_norm(
    mode: Linearised, _: Any, x: Tensor, shape: Any, *, weight: Any, bias: Any, eps: float
) -> Tensor:
    output = _standardised(x, len(shape), eps) * (1 if weight is None else weight)
    if len(shape) == 1:
        mode.normed.add(x.shape[:-1])
    return output if bias is None else mode.by_last_axis(output + bias, bias)


def _group_norm(
    mode: Linearised, _: Any, x: Tensor, groups: int, *, weight: Any, bias: Any, eps: float
) -> Tensor:
    output = _standardised(x.reshape(len(x), groups, -1), 1, eps).reshape(x.shape)
    shape = -1, *[1] * (x.ndim - 2)
    output = output * (1 if weight is None else weight.reshape(shape))
    return output if bias is None else mode.by_channel(output + bias.reshape(shape), bias)


def _instance_norm(mode: Linearised, func: Any, x: Tensor, **kw: Any) -> Tensor:
    if not kw["use_input_stats"]:
        return _sum(mode, lambda values, _: func(values, **kw), x, None)
    return _group_norm(
        mode, func, x, x.shape[1], weight=kw["weight"], bias=kw["bias"], eps=kw["eps"]
    )


def _gated(_: Linearised, func: Any, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """f(x) = x·g(x), for a function that keeps 0."""
    gate = (func(x.detach().clone(), *args, **kwargs) / x.detach()).nan_to_num(0.5)
    return x.mul_(gate) if kwargs.get("inplace") else x * gate


def _tangent(mode: Linearised, func: Any, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """f(x) = f′(x)·x + bias, for a function of each value by itself."""
    if not _is_live(x):  # a constant to a power
        return func(x, *args, **kwargs)
    at = x.detach().clone().requires_grad_()
    values = func(at.clone(), *args, **kwargs)
    (slope,) = torch.autograd.grad(values.sum(), at)
    return mode.biased(func(x, *args, **kwargs), values - slope * at)


def _sum(mode: Linearised, func: Any, *args: Any, **kwargs: Any) -> Tensor:
    """The constants' part in a sum or a join is what is left when the rest is 0."""
    parts = (args[0] if isinstance(args[0], tuple | list) else args[:2]) if args else ()
    if all(map(_is_live, parts)):
        return func(*args, **kwargs)
    zeroed = _mapped(lambda x: torch.zeros_like(x) if _is_live(x) else x, args)
    return mode.biased(func(*args, **kwargs), func(*zeroed, **kwargs))


def _product(mode: Linearised, func: Any, *args: Any, **kwargs: Any) -> Tensor:
    """All factors but one are held constant: gates first, and then the smaller."""
    factors = list(_live(args))
    if len(factors) < 2:
        return func(*args, **kwargs)
    kept = max(
        range(len(factors)), key=lambda i: (id(factors[i]) not in mode.gates, factors[i].numel())
    )
    held = iter([x if index == kept else x.detach() for index, x in enumerate(factors)])
    return func(*_mapped(lambda x: next(held) if _is_live(x) else x, args), **kwargs)


def _quotient(_: Linearised, func: Any, first: Any, second: Any, **kwargs: Any) -> Tensor:
    return func(
        first, second.detach() if _is_live(first) and _is_live(second) else second, **kwargs
    )


def _attention(
    _: Linearised, func: Any, query: Tensor, key: Tensor, *args: Any, **kwargs: Any
) -> Tensor:
    return func(query.detach(), key.detach(), *args, **kwargs)


def _multi_head_attention(
    mode: Linearised, func: Any, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kw: Any
) -> tuple[Tensor, Any]:
    """Its inner calls cannot be seen, but under constant weights it is affine in the values."""
    (output, weights), (bias, _) = (
        func(query.detach(), key.detach(), each, *args, **kw)
        for each in (value, torch.zeros_like(value))
    )
    return mode.biased(output, bias), weights


_RULES: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys(("conv1d", "conv2d", "conv_transpose2d"), _convolution),
    "linear": _linear,
    functional.batch_norm: _batch_norm,
    functional.layer_norm: _layer_norm,
    functional.group_norm: _group_norm,
    functional.instance_norm: _instance_norm,
    **dict.fromkeys(("gelu", "silu", "hardswish", "mish", "rms_norm", "normalize"), _gated),
    **dict.fromkeys(("softplus", "exp", "sigmoid", "tanh", "elu", "selu", "celu"), _tangent),
    **dict.fromkeys(("relu6", "hardtanh", "hardsigmoid", "clamp", "clamp_min", "clip"), _tangent),
    **dict.fromkeys(("pow", "square"), _tangent),
    **dict.fromkeys(("add", "radd", "iadd", "sub", "rsub", "isub", "cat", "concat"), _sum),
    **dict.fromkeys(("stack", "addcmul", "addmm"), _sum),
    **dict.fromkeys(("mul", "imul", "matmul", "bmm", "einsum"), _product),
    **dict.fromkeys(("div", "truediv", "itruediv"), _quotient),
    "scaled_dot_product_attention": _attention,
    "multi_head_attention_forward": _multi_head_attention,
}
