"""What every attribution method is given, and gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from uncertainty_core.attribution.forward import Forward

Tick = Callable[[float], None]


@dataclass(frozen=True)
class Request:
    """Attribute the scores of ``classes``, before the evidence activation, to each input.

    Attributes:
        forward: The pass that gave the opinion, with its graph.
        classes: For each of its inputs.
        baseline: ``(1, C, H, W)`` input that stands for "nothing".
        background: Makes ``(N, C, H, W)`` inputs that stand for "anything".
        last_stage: Finds the last convolutional stage, if the network has one.
        arranged: Puts a batch in the memory order that suits the network.
        batch_size: How many versions of an input to run at once.
        rows_per_pass: How many inputs may share a pass in which every layer is read.
        steps, samples, seed: Effort and randomness, for the methods that have any.
        tick: Call between chunks with the share done. Other jobs may use the network meanwhile,
            so no hook may be on it.
    """

    forward: Forward
    classes: Sequence[Sequence[int]]
    baseline: Tensor
    background: Callable[[], Tensor]
    last_stage: Callable[[], nn.Module | None]
    arranged: Callable[[Tensor], Tensor]
    batch_size: int
    rows_per_pass: int
    steps: int
    samples: int
    seed: int
    tick: Tick

    def scores(self, batch: Tensor) -> Tensor:
        """The network's output for a copy of ``batch``, which the network may overwrite."""
        return self.forward.network(self.arranged(batch).clone())

    def one_by_one(self) -> Iterator[tuple[Tensor, Sequence[int], Tick]]:
        """Each ``(1, C, H, W)`` input with its classes, and a ``tick`` for its share."""
        for row, classes in enumerate(self.classes):

            def tick(done: float, row: int = row) -> None:
                self.tick((row + done) / len(self.classes))

            yield self.forward.x[row : row + 1].detach(), classes, tick


@dataclass(frozen=True)
class Attribution:
    """A method's answer for one input.

    Attributes:
        maps: ``(len(classes), H, W)``, each in [0, 1].
        residual: How much of the scores the attributions fail to add up to, at worst: FullGrad's
            relative completeness residual, or IG's convergence delta in score units.
        warning: Why the maps should not be taken at face value, if so.
    """

    maps: Tensor
    residual: float | None = None
    warning: str | None = None


@dataclass(frozen=True)
class Method:
    title: str
    attribute: Callable[[Request], list[Attribution]]


def rescale(maps: Tensor) -> Tensor:
    """N(·): each ``(..., H, W)`` map stretched to [0, 1]. A constant map becomes 0."""
    low, high = maps.amin((-2, -1), keepdim=True), maps.amax((-2, -1), keepdim=True)
    return (maps - low) / torch.where(high > low, high - low, 1)


def positive_maps(signed: Tensor) -> Tensor:
    """From signed ``(K, C, H, W)`` attributions to maps of what speaks *for* each class."""
    return rescale(signed.detach().sum(1).relu())
