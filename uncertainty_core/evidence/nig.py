"""The Normal-Inverse-Gamma opinion of deep evidential regression (Amini et al., 2020)."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

RegressionLoss = Literal["der", "ur-ern"]
FLOOR = 1e-4
UNCERTAINTY_WEIGHT = 1e-3


class Nig(NamedTuple):
    """``(N, D)`` each, for D targets. ``excess`` is α − 1, which α itself would round away."""

    gamma: Tensor
    nu: Tensor
    excess: Tensor
    beta: Tensor

    @classmethod
    def from_scores(cls, scores: Tensor) -> "Nig":
        """From a network's ``(N, 4D)`` output."""
        gamma, *rest = scores.chunk(4, dim=-1)
        return cls(gamma, *(softplus(each) + FLOOR for each in rest))

    def scaled(self, scale: Tensor) -> "Nig":
        """CLEAR's eq. 21, for ``(N,)`` scales: ν′ = sν and α′ = 1 + s(α − 1)."""
        return self._replace(nu=scale[:, None] * self.nu, excess=scale[:, None] * self.excess)

    def variance(self) -> Tensor:
        """Aleatoric plus epistemic: β(1 + ν) / (ν(α − 1)) (eq. 6)."""
        return self.beta * (1 + self.nu) / (self.nu * self.excess)

    def half_width(self, level: float) -> Tensor:
        """Of the central prediction interval of Student's t, which has 2α degrees of freedom."""
        from scipy.special import stdtrit

        alpha = 1 + self.excess
        quantile = torch.from_numpy(stdtrit(2 * alpha.numpy(), (1 + level) / 2))
        return quantile * (self.beta * (1 + self.nu) / (self.nu * alpha)).sqrt()

    def nll(self, target: Tensor) -> Tensor:
        """The negative log-likelihood of that t (the first terms of eq. 5)."""
        alpha, omega = 1 + self.excess, 2 * self.beta * (1 + self.nu)
        return (
            (math.pi / self.nu).log() / 2
            - alpha * omega.log()
            + (alpha + 0.5) * ((target - self.gamma) ** 2 * self.nu + omega).log()
            + alpha.lgamma()
            - (alpha + 0.5).lgamma()
        )


def der_loss(nig: Nig, target: Tensor, weight: float) -> Tensor:
    """Eq. 5: the likelihood, and a penalty on evidence in proportion to the error."""
    evidence = 2 * nig.nu + 1 + nig.excess
    return nig.nll(target) + weight * (target - nig.gamma).abs() * evidence


def ur_ern_loss(nig: Nig, target: Tensor, weight: float) -> Tensor:
    """DER's, − λ|y − γ|·ln(exp(α − 1) − 1), which pulls where α is near 1 (Ye et al., 2024)."""
    score = nig.excess + (-torch.expm1(-nig.excess)).log()  # the same, without overflow
    return der_loss(nig, target, weight) - UNCERTAINTY_WEIGHT * (target - nig.gamma).abs() * score


REGRESSION_LOSSES: dict[RegressionLoss, Callable[[Nig, Tensor, float], Tensor]] = {
    "der": der_loss,
    "ur-ern": ur_ern_loss,
}
