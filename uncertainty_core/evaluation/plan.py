"""What an evaluation is asked to do. The command line imports this, so it needs no torch."""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat

from uncertainty_core.parameters import Parameters

RivalName = Literal[
    "edl",
    "s-edl",
    "c-edl",
    "clear-paper",
    "clear-default",
    "softmax",
    "temperature",
    "energy",
    "mahalanobis",
    "knn",
]
AttackName = Literal["l2-pgd", "linf-pgd", "fgsm", "salt-pepper", "autoattack", "evasion"]
Ablation = Literal["views", "tau", "delta", "quantile", "layer"]
USUAL_RIVALS: tuple[RivalName, ...] = ("edl", "c-edl", "clear-paper", "clear-default")


class Plan(Parameters):
    """docs/evaluation.md explains each.

    Attributes:
        images: The most test images to take from each set.
        attacked: The most of those to attack, or to corrupt.
        attacks: Each with its ε, or with ``None`` for its usual one.
    """

    rivals: tuple[RivalName, ...] = USUAL_RIVALS
    attacks: tuple[tuple[AttackName, Annotated[FiniteFloat, Field(gt=0)] | None], ...] = ()
    corruptions: bool = False
    ablations: tuple[Ablation, ...] = ()
    images: Annotated[int, Field(ge=5)] = 10_000
    attacked: Annotated[int, Field(ge=1)] = 200
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
