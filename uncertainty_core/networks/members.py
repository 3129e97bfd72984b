"""Several opinions from one forward pass: an ensemble's members, or seeded passes with dropout."""

import copy
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from uncertainty_core.networks.outputs import ScoreNetwork, trial_forward

Network = Callable[[Tensor], Tensor]
_DROPOUTS = {"dropout": None, "dropout1d": 1, "dropout2d": 1, "dropout3d": 1}  # axes with a mask


class SeededDropout(TorchFunctionMode):
    """Switches on every dropout, as a layer or a function, and nothing else such as BatchNorm.

    All images of a batch get one mask, so that no score depends on the batch.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.generator, self.calls = torch.Generator().manual_seed(seed), 0

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func.__name__ not in _DROPOUTS:
            return func(*args, **kwargs)
        x, rate = args[0], args[1] if args[1:] else kwargs.get("p", 0.5)
        if not 0 < rate < 1:
            return x
        self.calls += 1
        shape = x.shape[1:][: _DROPOUTS[func.__name__]]
        kept = torch.rand(shape, generator=self.generator, device="cpu") >= rate
        return x * (kept / (1 - rate)).to(x).view(*shape, *[1] * (x.ndim - 1 - len(shape)))


def has_dropout(network: nn.Module, example: Tensor) -> bool:
    with SeededDropout(0) as mode:
        trial_forward(network, example)
    return mode.calls > 0


def unhooked(network: nn.Module) -> nn.Module:
    """The same weights in other modules, whose passes no hook on ``network`` sees."""
    twin = copy.copy(network)
    twin._forward_hooks, twin._forward_pre_hooks = OrderedDict(), OrderedDict()
    twin._modules = {k: x if x is None else unhooked(x) for k, x in network._modules.items()}
    return twin


def _with_dropout(network: nn.Module, seed: int, x: Tensor) -> Tensor:
    with SeededDropout(seed):
        scores: Tensor = network(x)
    return scores


class Members(nn.Module):
    """Gives the logits to attribute, and then each member's, along the last axis.

    Those to attribute are an ensemble's mean, or the network's own with dropout off. CLEAR and
    Grad-CAM read the ``first``, which runs last.
    """

    def __init__(self, networks: Sequence[ScoreNetwork], passes: int) -> None:
        super().__init__()
        self.first, self.others, self.passes = networks[0], nn.ModuleList(networks[1:]), passes

    @property
    def body(self) -> nn.Module:
        return self.first.body

    def runs(self) -> list[Network]:
        """Each member or pass, and then the ``first``."""
        twin = unhooked(self.first) if self.passes else self.first
        passes = (partial(_with_dropout, twin, seed) for seed in range(self.passes))
        return [*self.others, *passes, self.first]

    def joined(self, scores: Sequence[Tensor]) -> Tensor:
        """From what the ``runs`` gave."""
        if self.passes:
            return torch.cat([scores[-1], *scores[:-1]], -1)
        return torch.cat([torch.stack(list(scores)).mean(0), *scores], -1)

    def forward(self, x: Tensor) -> Tensor:
        if self.passes and x.requires_grad:  # only the logits to attribute are wanted
            return self.joined([self.first(x)] * (self.passes + 1))
        return self.joined([run(x.clone()) for run in self.runs()])
