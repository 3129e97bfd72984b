"""What every attribution method is given, and gives back: targets, a forward pass, and maps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor, nn

from uncertainty_core.attribution.linearised import BiasSite, Linearised
from uncertainty_core.devices import full_precision
from uncertainty_core.networks.layers import capture_layers
from uncertainty_core.networks.layouts import Layout

Tick = Callable[[float], None]


@dataclass(frozen=True)
class Outputs:
    """A forward pass: ``(N, K)`` class scores, and the ``(N, d)`` latents that CLEAR watches."""

    scores: Tensor
    latents: Mapping[str, Tensor] = field(default_factory=dict)


class Target:
    """A function of a forward pass. Equal targets must hash alike.

    Attributes:
        signed: Whether its map keeps what speaks against it, in [-1, 1], or lies in [0, 1].
    """

    signed: ClassVar[bool] = False

    @property
    def weights(self) -> dict[int, int]:
        """By class, if it is a weighted sum of scores, which FullGrad's terms add up to."""
        return {}

    def __call__(self, outputs: Outputs) -> Tensor:
        """``(N,)``."""
        raise NotImplementedError


@dataclass(frozen=True)
class ClassScore(Target):
    """A class's score, before it becomes evidence."""

    index: int

    @property
    def weights(self) -> dict[int, int]:
        return {self.index: 1}

    def __call__(self, outputs: Outputs) -> Tensor:
        return outputs.scores[:, self.index]


@dataclass(frozen=True)
class Forward:
    """What ``network`` and its ``layers`` made of ``x``; for FullGrad, with graph and ``sites``."""

    network: nn.Module
    layers: Sequence[str]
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


def outputs_of(network: nn.Module, x: Tensor, layers: Sequence[str] = ()) -> Outputs:
    with capture_layers(network, layers) as latents:
        return Outputs(network(x.clone()), latents)  # a copy, which the network may overwrite


@torch.no_grad()
def plain_forward(network: nn.Module, x: Tensor, layers: Sequence[str] = ()) -> Forward:
    return Forward(network, layers, x, outputs_of(network, x, layers), [])


def linearised_forward(network: nn.Module, x: Tensor, layers: Sequence[str] = ()) -> Forward:
    """Call this, and use the result, inside ``differentiable``."""
    x = x.detach().clone().requires_grad_()
    with capture_layers(network, layers) as latents, Linearised() as mode:
        scores = network(x.clone())
    return Forward(network, layers, x, Outputs(scores, latents), mode.sites)


@dataclass(frozen=True)
class AttributionJob:
    """Attribute each input's ``targets`` to it.

    Attributes:
        forward: The pass that gave the opinion.
        targets: For each of its inputs.
        baseline: ``(1, C, H, W)`` input that stands for "nothing".
        background: Makes ``(N, C, H, W)`` inputs that stand for "anything".
        layers: Finds the layers that suit a method which reads one, the best first.
        arranged: Puts a batch in the memory order that suits the network.
        batch_size: How many versions of an input to run at once.
        rows_per_pass: How many inputs may share a pass in which every layer is read.
        steps, samples, seed: Effort and randomness, for the methods that have any.
        tick: Call between chunks with the share done. Other jobs may use the network meanwhile,
            so no hook may be on it.
    """

    forward: Forward
    targets: Sequence[Sequence[Target]]
    baseline: Tensor
    background: Callable[[], Tensor]
    layers: Callable[[], Mapping[str, Layout]]
    arranged: Callable[[Tensor], Tensor]
    batch_size: int
    rows_per_pass: int
    steps: int
    samples: int
    seed: int
    tick: Tick

    def values(self, targets: Sequence[Target], batch: Tensor) -> Tensor:
        """``(N, len(targets))`` for ``batch``, with the network's true gradient."""
        layers = () if all(target.weights for target in targets) else self.forward.layers
        outputs = outputs_of(self.forward.network, self.arranged(batch), layers)
        return torch.stack([target(outputs) for target in targets], dim=1)

    def one_by_one(self) -> Iterator[tuple[Tensor, Sequence[Target], Tick]]:
        """Each ``(1, C, H, W)`` input with its targets, and a ``tick`` for its share."""
        for row, targets in enumerate(self.targets):

            def tick(done: float, row: int = row) -> None:
                self.tick((row + done) / len(self.targets))

            yield self.forward.x[row : row + 1].detach(), targets, tick


@dataclass(frozen=True)
class Attribution:
    """A method's answer for one input.

    Attributes:
        maps: ``(len(targets), H, W)``, each in [0, 1], or in [-1, 1] for a signed target.
        residual: How much of the scores the attributions fail to add up to, at worst: FullGrad's
            relative completeness residual, or IG's convergence delta in score units.
        warning: Why the maps should not be taken at face value, if so.
    """

    maps: Tensor
    residual: float | None = None
    warning: str | None = None


@dataclass(frozen=True, eq=False)
class Method:
    """A way to place an opinion.

    Attributes:
        attribute: Missing for local opinions, which are read off and need no gradient.
        linearised: Whether its request must come with a ``linearised_forward``.
        reads_layers: Whether it may look inside the network, which must then not be folded.
    """

    title: str
    shows: str
    attribute: Callable[[AttributionJob], list[Attribution]] | None
    linearised: bool = False
    reads_layers: bool = False


def rescale(maps: Tensor) -> Tensor:
    """N(·): each ``(..., H, W)`` map stretched to [0, 1]. A constant map becomes 0."""
    low, high = maps.amin((-2, -1), keepdim=True), maps.amax((-2, -1), keepdim=True)
    return (maps - low) / torch.where(high > low, high - low, 1)


def scaled(maps: Tensor, targets: Sequence[Target]) -> Tensor:
    """``(T, H, W)`` maps of what speaks *for* each target; signed ones, over their largest size."""
    maps = maps.detach()
    peak = maps.abs().amax((-2, -1), keepdim=True)
    signed = torch.tensor([target.signed for target in targets], device=maps.device)
    return torch.where(
        signed[:, None, None], maps / torch.where(peak > 0, peak, 1), rescale(maps.relu())
    )
