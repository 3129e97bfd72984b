"""RED (Pandey and Yu, 2023): EDL, and a pull on the true class that is strongest at no evidence."""

from torch import Tensor

from uncertainty_core.evidence.opinion import vacuity
from uncertainty_core.evidence.readout import ACTIVATIONS
from uncertainty_core.training.methods import edl
from uncertainty_core.training.recipe import Recipe


def loss(scores: Tensor, targets: Tensor, recipe: Recipe, done: float) -> Tensor:
    """EDL's loss − u·ln e of the true class. The vacuity u is a constant, and ln e is the score."""
    weight = vacuity(ACTIVATIONS["exp"](scores.detach()))
    return edl.loss(scores, targets, recipe, done) - weight * (targets * scores).sum(-1)
