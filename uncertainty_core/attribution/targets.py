"""What an attribution method differentiates: one number for each input."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from torch import Tensor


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
