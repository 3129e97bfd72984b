"""Make any classifier give plain class scores, or the features behind them."""

from contextlib import ExitStack
from typing import Any, Literal, cast

import torch
from torch import Tensor, nn

from uncertainty_core.errors import InputError, reason
from uncertainty_core.networks.outputs import (
    LastSoftmax,
    as_rows,
    check_connected,
    first_tensor,
    logits_of,
)

ScoreKind = Literal["scores", "probabilities", "log-probabilities"]


class ScoreNetwork(nn.Module):
    """A network whose output is one ``(N, K)`` tensor.

    Attributes:
        single_score: It gives one logit z, which stands for the two scores −z/2 and z/2.
        before_softmax: It ends in a softmax or a sigmoid, and the scores are what enters that.
        returns: Probabilities that no last softmax made are turned back into logits.
    """

    def __init__(
        self,
        body: nn.Module,
        single_score: bool = False,
        before_softmax: bool = False,
        returns: ScoreKind = "scores",
    ) -> None:
        super().__init__()
        self.body, self.single_score, self.before_softmax = body, single_score, before_softmax
        self.returns = returns

    def forward(self, batch: Tensor) -> Tensor:
        is_traced = batch.requires_grad and torch.is_grad_enabled()
        values = self.read(batch.clone() if is_traced else batch)  # it may be overwritten
        if is_traced:
            check_connected(batch, values)
        values = values.reshape(-1, 1) if self.single_score else as_rows(values, len(batch))
        if self.returns != "scores":
            return logits_of(values.exp() if self.returns == "log-probabilities" else values)
        return torch.cat([-values, values], 1) / 2 if self.single_score else values

    def read(self, batch: Tensor) -> Tensor:
        if not self.before_softmax:
            return first_tensor(self.body(batch))
        with LastSoftmax() as last:
            self.body(batch)
        return first_tensor(last.before)


class Features(ScoreNetwork):
    """A classifier with the linear layer that makes its scores taken out, if it has one.

    That layer is kept as ``removed``, outside the weights, to compare the old answers with the new.
    """

    def __init__(self, body: nn.Module, example: Tensor) -> None:
        super().__init__(body)
        self.read_at = ""
        name = _scoring_layer(self, example)
        self.removed = [cast(nn.Linear, self.get_submodule(name))] if name else []
        if name:
            self.set_submodule(name, nn.Identity())
            if feature_width(self, example) != self.removed[0].in_features:
                self.read_at = name  # the network goes on to pick its one score, as by [:, 0]

    def read(self, batch: Tensor) -> Tensor:
        if not self.read_at:
            return super().read(batch)
        seen: list[Tensor] = []
        layer = self.get_submodule(self.read_at)
        with layer.register_forward_hook(lambda _layer, _args, output: seen.append(output)):
            self.body(batch)
        return seen[-1]


def feature_width(network: nn.Module, example: Tensor) -> int:
    """How many numbers ``network`` gives per image."""
    return try_on(network, example).shape[1]


def try_on(network: nn.Module, example: Tensor) -> Any:
    """Run ``example`` through ``network``, and say what may be wrong if that fails."""
    weight = next(network.parameters(), example)
    try:
        with torch.no_grad():
            return network(example.to(weight.device))
    except InputError:
        raise
    except (TypeError, NotImplementedError) as error:
        raise InputError(
            f"The network cannot be called with a batch of images alone ({reason(error)}). "
            "Put it in a module whose forward takes just that."
        ) from error
    except (RuntimeError, AssertionError, ValueError, IndexError) as error:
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
    return last if last and torch.equal(outputs[last].flatten(), scores.flatten()) else None
