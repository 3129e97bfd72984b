"""Make any classifier give plain class scores, or the features behind them."""

from contextlib import ExitStack
from typing import Any, cast

import torch
from torch import Tensor, nn

from uncertainty_core.errors import InputError, reason


def first_tensor(output: Any) -> Tensor:
    """The tensor in a module's output, which Hugging Face models wrap in a record or a tuple."""
    output = getattr(output, "logits", output)
    if isinstance(output, tuple | list) and output:
        output = output[0]
    if not isinstance(output, Tensor):
        raise TypeError(f"the network returns a {type(output).__name__}, not a tensor")
    return output


class Scores(nn.Module):
    """A network whose output is one ``(N, K)`` tensor."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, batch: Tensor) -> Tensor:
        return first_tensor(self.body(batch)).flatten(1)


class Features(Scores):
    """A classifier with the linear layer that makes its scores taken out, if it has one.

    That layer is kept as ``removed``, outside the weights, to compare the old answers with the new.
    """

    def __init__(self, body: nn.Module, example: Tensor) -> None:
        super().__init__(body)
        name = _scoring_layer(self, example)
        self.removed = [cast(nn.Linear, self.get_submodule(name))] if name else []
        if name:
            self.set_submodule(name, nn.Identity())


def feature_width(network: nn.Module, example: Tensor) -> int:
    """How many numbers ``network`` gives per image."""
    return try_on(network, example).shape[1]


def try_on(network: nn.Module, example: Tensor) -> Tensor:
    """Run one example, and blame the input format if that fails."""
    weight = next(network.parameters(), example)
    try:
        with torch.no_grad():
            return network(example.to(weight.device))
    except (RuntimeError, AssertionError, ValueError, TypeError) as error:
        shape = " x ".join(map(str, example.shape[1:]))
        raise InputError(
            f"The network cannot take a {shape} image ({reason(error)}). "
            "Give the size and channels that it was made for."
        ) from error


def _scoring_layer(network: nn.Module, example: Tensor) -> str | None:
    outputs: dict[str, Tensor] = {}
    with ExitStack() as hooks:
        for name, module in network.named_modules():
            if isinstance(module, nn.Linear):

                def keep(_module: nn.Module, _args: Any, output: Tensor, name: str = name) -> None:
                    outputs.pop(name, None)
                    outputs[name] = output

                hooks.enter_context(module.register_forward_hook(keep))
        scores = try_on(network, example)
    # Only a layer whose output *is* the network's can go: a softmax after it would stay behind.
    last = next(reversed(outputs), None)
    return last if last and torch.equal(outputs[last].flatten(1), scores) else None
