"""The interface of an attribution method: targets and a forward pass in, maps out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from uncertainty_core.attribution.linearised import BiasSite, Linearised
from uncertainty_core.bundles.model import Model
from uncertainty_core.devices import full_precision
from uncertainty_core.inputs.image import Image
from uncertainty_core.networks.layers import capture_layers

Tick = Callable[[float], None]


@dataclass(frozen=True)
class Forward:
    """A forward pass of ``network`` on ``x``.

    Attributes:
        scores: ``(N, K)``.
        latents: ``(N, d)`` for each layer that CLEAR watches.
        sites: In a ``linearised_forward``, where biases were added.
    """

    network: nn.Module
    x: Tensor
    scores: Tensor
    latents: Mapping[str, Tensor]
    sites: Sequence[BiasSite] = ()


class Target:
    """A scalar function of a forward pass, to be attributed. Equal targets must hash alike."""

    @property
    def weights(self) -> dict[int, int]:
        """By class, if it is a weighted sum of scores, which FullGrad's terms add up to."""
        return {}

    @property
    def signed(self) -> bool:
        """Whether its map keeps negative attributions, and lies in [-1, 1] instead of [0, 1]."""
        return any(weight < 0 for weight in self.weights.values())

    def __call__(self, forward: Forward) -> Tensor:
        """``(N,)``."""
        raise NotImplementedError


@dataclass(frozen=True)
class ClassScore(Target):
    """A class's score before it becomes evidence, less that of the class ``versus`` if any."""

    index: int
    versus: int | None = None

    @property
    def weights(self) -> dict[int, int]:
        return {self.index: 1} if self.versus is None else {self.index: 1, self.versus: -1}

    def __call__(self, forward: Forward) -> Tensor:
        own = forward.scores[:, self.index]
        return own if self.versus is None else own - forward.scores[:, self.versus]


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


def forward_pass(network: nn.Module, x: Tensor, layers: Sequence[str] = ()) -> Forward:
    with capture_layers(network, layers) as latents:
        scores = network(x.clone())  # a copy, which the network may overwrite
    return Forward(network, x, scores, latents)


def linearised_forward(network: nn.Module, x: Tensor, layers: Sequence[str] = ()) -> Forward:
    """Call this, and use the result, inside ``differentiable``."""
    x = x.detach().clone().requires_grad_()
    with capture_layers(network, layers) as latents, Linearised() as mode:
        scores = network(x.clone())
    return Forward(network, x, scores, latents, mode.sites)


@dataclass(frozen=True)
class AttributionJob:
    """Attribute each input's ``targets`` to it.

    Attributes:
        forward: The pass that gave the opinion.
        targets: For each of its inputs.
        background: The user's fitted images for SHAP, if any.
        layer, steps, samples, seed: The request's options, for the methods that have any.
        tick: Call between chunks with the share done. Other jobs may use the network meanwhile,
            so no hook may be on it.
    """

    model: Model
    forward: Forward
    targets: Sequence[Sequence[Target]]
    background: Sequence[Image]
    layer: str | None
    steps: int
    samples: int
    seed: int
    tick: Tick

    @property
    def baseline(self) -> Tensor:
        """The ``(1, C, H, W)`` input of a blank image."""
        blank = self.model.spec.preprocessing.blank(self.forward.x.shape[2:])
        return self.model.network_input(blank)

    def values(self, targets: Sequence[Target], batch: Tensor) -> Tensor:
        """``(N, len(targets))`` for ``batch``, with the network's true gradient."""
        layers = [] if all(target.weights for target in targets) else list(self.forward.latents)
        forward = forward_pass(self.forward.network, self.model.arranged(batch), layers)
        return torch.stack([target(forward) for target in targets], dim=1)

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
    """An attribution method.

    Attributes:
        attribute: Missing for local opinions, which are read off and need no gradient.
        linearised: Whether its job must come with a ``linearised_forward``.
        reads_layers: Whether it may look inside the network, which must then not be folded.
        is_speckled: Whether its weight lies in lone pixels, which in a photo are too small to see.
    """

    title: str
    shows: str
    attribute: Callable[[AttributionJob], list[Attribution]] | None
    linearised: bool = False
    reads_layers: bool = False
    is_speckled: bool = False


def rescale(maps: Tensor) -> Tensor:
    """N(·): each ``(..., H, W)`` map stretched to [0, 1]. A constant map becomes 0."""
    low, high = maps.amin((-2, -1), keepdim=True), maps.amax((-2, -1), keepdim=True)
    return (maps - low) / torch.where(high > low, high - low, 1)


def scaled(maps: Tensor, targets: Sequence[Target]) -> Tensor:
    """``(T, H, W)`` positive attributions in [0, 1]; signed ones, over their largest size."""
    maps = maps.detach()
    peak = maps.abs().amax((-2, -1), keepdim=True)
    signed = torch.tensor([target.signed for target in targets], device=maps.device)
    return torch.where(
        signed[:, None, None], maps / torch.where(peak > 0, peak, 1), rescale(maps.relu())
    )
