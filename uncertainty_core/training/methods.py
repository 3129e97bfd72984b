"""Ways to train an evidential classifier. A new one is a loss and a line in ``METHODS``.

Each loss takes ``(N, K)`` scores and targets, and the share of training that is ``done``.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.distributions import Dirichlet, kl_divergence
from torch.nn import functional

from uncertainty_core.bundles.architecture import HeadKind
from uncertainty_core.errors import InputError
from uncertainty_core.evidence.losses import LOSSES, digamma_loss, misleading_evidence
from uncertainty_core.evidence.opinion import differential_entropy, probability, vacuity
from uncertainty_core.evidence.readout import ACTIVATIONS, Activation
from uncertainty_core.training.recipe import Recipe, TrainingMethodName

KL_ANNEALING = 0.3  # the share of training over which the KL term reaches its weight
OOD_KL_WEIGHT = 0.1
RELAXED_PRIOR = 0.1
DETERMINANT_WEIGHT = 0.001
SOFTMAX_SHARE = 0.9
ENTROPY_WEIGHT = 1e-5


def edl_loss(scores: Tensor, targets: Tensor, recipe: Recipe, done: float) -> Tensor:
    """EDL (Sensoy et al., 2018): the recipe's loss, and a KL term on evidence for wrong classes."""
    evidence = ACTIVATIONS[recipe.activation](scores)
    divergence = misleading_evidence(evidence, targets)
    return LOSSES[recipe.loss](evidence, targets) + _kl_weight(targets, recipe, done) * divergence


def relaxed_loss(scores: Tensor, targets: Tensor, recipe: Recipe, done: float) -> Tensor:
    """R-EDL (Chen et al., 2024): ‖y − α / S‖² + KL(Dir(α̃) ‖ Dir(λ)), with a prior weight λ.

    α̃ is α without the true class's evidence. The network counts its evidence in units of λ, so
    α = λ(e + 1). Belief, vacuity and probability are then R-EDL's own by the usual formulas.
    """
    evidence = ACTIVATIONS[recipe.activation](scores)
    wrong = RELAXED_PRIOR * (torch.where(targets > 0, 0, evidence) + 1)
    prior = Dirichlet(torch.full_like(wrong, RELAXED_PRIOR), validate_args=False)
    divergence = kl_divergence(Dirichlet(wrong, validate_args=False), prior)
    error = (targets - probability(evidence)).square().sum(-1)
    return error + _kl_weight(targets, recipe, done) * divergence


def fisher_loss(scores: Tensor, targets: Tensor, recipe: Recipe, done: float) -> Tensor:
    """I-EDL (Deng et al., 2023): the squared error, weighted by the Fisher information."""
    evidence = ACTIVATIONS[recipe.activation](scores)
    alpha = evidence + 1
    strength = alpha.sum(-1, keepdim=True)
    mean = alpha / strength
    squares = (targets - mean) ** 2 + mean * (1 - mean) / (strength + 1)
    return (
        (squares * torch.polygamma(1, alpha)).sum(-1)
        - _annealing(done) * DETERMINANT_WEIGHT * fisher_log_determinant(alpha)
        + _kl_weight(targets, recipe, done) * misleading_evidence(evidence, targets)
    )


def fisher_log_determinant(alpha: Tensor) -> Tensor:
    """Of I(α) = diag(ψ′(α)) − ψ′(S)·11ᵀ: Σ ln ψ′(αₖ) + ln(1 − Σ ψ′(S) / ψ′(αₖ)).

    CLEAR's appendix E.4 has the last sum under the fraction bar, which is another function.
    """
    own, total = torch.polygamma(1, alpha), torch.polygamma(1, alpha.sum(-1, keepdim=True))
    return own.log().sum(-1) + (1 - (total / own).sum(-1)).clamp(min=1e-6).log()


def regularised_loss(scores: Tensor, targets: Tensor, recipe: Recipe, done: float) -> Tensor:
    """RED (Pandey and Yu, 2023): EDL's loss − u·ln e of the true class, with u held constant."""
    weight = vacuity(ACTIVATIONS["exp"](scores.detach()))
    return edl_loss(scores, targets, recipe, done) - weight * (targets * scores).sum(-1)


def hyper_opinion_loss(scores: Tensor, targets: Tensor, recipe: Recipe, done: float) -> Tensor:
    """H-EDL (Qu et al., 2024): softmax training, then the digamma loss on a projected opinion."""
    logits, evidence = scores.chunk(2, dim=-1)  # a HyperOpinion layer gives both in training
    if done <= SOFTMAX_SHARE:
        return functional.cross_entropy(logits, targets, reduction="none")
    return digamma_loss(evidence, targets)


def posterior_loss(scores: Tensor, targets: Tensor, recipe: Recipe, done: float) -> Tensor:
    """Posterior Network (Charpentier et al., 2020): expected cross-entropy, less some entropy."""
    evidence = ACTIVATIONS["exp"](scores)
    return digamma_loss(evidence, targets) - ENTROPY_WEIGHT * differential_entropy(evidence)


@dataclass(frozen=True)
class TrainingMethod:
    loss: Callable[[Tensor, Tensor, Recipe, float], Tensor]
    activation: Activation | None = None
    head: HeadKind = "linear"
    kl_weight: float | None = None  # its published one, where it does not learn under ours


METHODS: dict[TrainingMethodName, TrainingMethod] = {
    "edl": TrainingMethod(edl_loss),
    "r-edl": TrainingMethod(relaxed_loss),
    "i-edl": TrainingMethod(fisher_loss, "softplus", kl_weight=1),
    "red": TrainingMethod(regularised_loss, "exp"),
    "h-edl": TrainingMethod(hyper_opinion_loss, "relu", "hyper-opinion"),
    "postnet": TrainingMethod(posterior_loss, "exp", "posterior"),
}


def as_published(recipe: Recipe) -> Recipe:
    """A baseline gets its own activation, and our blends and pseudo-OOD samples only if asked."""
    if recipe.loss not in LOSSES:
        raise InputError(
            f'The loss "{recipe.loss}" is for regression. Add --target, or leave it out.'
        )
    if recipe.method == "edl":
        return recipe
    method = METHODS[recipe.method]
    recipe = recipe.with_defaults(
        blend_share=0, pseudo_ood=(), kl_weight=method.kl_weight or recipe.kl_weight
    )
    return recipe.model_copy(update={"activation": method.activation or recipe.activation})


def classification_loss(scores: Tensor, targets: Tensor, done: float, recipe: Recipe) -> Tensor:
    """The method's loss on real images, plus a push towards no evidence on pseudo-OOD ones."""
    real = targets.sum(-1) > 0
    evidence = ACTIVATIONS[recipe.activation](scores[:, -targets.shape[1] :])
    divergence = misleading_evidence(evidence, targets) * _per_ten_classes(targets)
    fit = METHODS[recipe.method].loss(scores, targets, recipe, done)
    return _mean(fit, real) + _mean(recipe.ood_weight * OOD_KL_WEIGHT * divergence, ~real)


def _mean(values: Tensor, rows: Tensor) -> Tensor:
    return torch.where(rows, values, 0).sum() / rows.sum().clamp(min=1)


def _annealing(done: float) -> float:
    return min(1, done / KL_ANNEALING)


def _per_ten_classes(targets: Tensor) -> float:
    """A KL term grows with the classes and a loss does not: a hundred would allow no evidence."""
    return min(1, 10 / targets.shape[1])


def _kl_weight(targets: Tensor, recipe: Recipe, done: float) -> float:
    return _annealing(done) * recipe.kl_weight * _per_ten_classes(targets)
