"""The readout of an ensemble, or of Monte Carlo dropout."""

from torch import Tensor

from uncertainty_core.evidence import opinion
from uncertainty_core.evidence.readout import Readout

LEAST_MASS = 1e-6  # of vacuity and of belief, so that evidence is neither infinite nor 0


class MemberAgreement(Readout):
    """Vacuity is the mass on which the members differ, u = 1 − Σₖ minₘ pₘₖ.

    The rest is belief, shared out as their mean probability is: b = (1 − u)·p̄. So dissonance is
    the ambiguity that they agree on. The scores are K logits to attribute, then K for each member.
    """

    title, usual_score = "Ensemble", "vacuity"
    note = "Vacuity is where the members or the dropout passes differ."
    is_learnt = False
    least_mapped, most_unmapped = 0.01, 0.1

    classes: int

    def evidence(self, scores: Tensor, at_positions: bool = False) -> Tensor:
        shares = self._members(scores).softmax(-1)
        granted = shares.amin(-2).sum(-1, keepdim=True).clamp(LEAST_MASS, 1 - LEAST_MASS)
        return self.classes * shares.mean(-2) * granted / (1 - granted)

    def logits(self, scores: Tensor) -> Tensor:
        return self._members(scores).log_softmax(-1).logsumexp(-2)

    def probability(self, evidence: Tensor, scale: Tensor | float = 1) -> Tensor:
        return opinion.own_probability(evidence, scale)

    def _members(self, scores: Tensor) -> Tensor:
        return scores[..., self.classes :].unflatten(-1, (-1, self.classes))
