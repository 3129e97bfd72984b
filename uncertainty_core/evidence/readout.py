"""Readouts: how a network's outputs become evidence. A model is given one."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, ClassVar, Literal, Self

import torch
from pydantic import Field, FiniteFloat
from torch import Tensor, nn
from torch.nn import functional

from uncertainty_core.evidence import opinion
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.parameters import Record

Activation = Literal["exp", "softplus", "relu"]
EvidenceFunction = Callable[[Tensor], Tensor]

MAX_LOG_EVIDENCE = 20.0
# Chosen on calibration photos. At a gain of 1, a mistake is too vacuous to show its rivals.
IMAGE_GAIN, MEDIAN_VACUITY = 0.5, 0.1
# Positions differ far more than images do, since a small thing must carry the whole image's score.
POSITION_GAIN, BACKGROUND_SHARE = 0.35, 0.65
# Patch tokens beside a class token were never trained to give logits, and give flat ones.
TOKEN_SHARPNESS = 3.0
SAMPLES_BACKGROUND_SHARE = 0.8  # little in the sample photos is of any class
# A segmenter's energy says little of what it knows, so it is left to CLEAR to raise the vacuity.
SEGMENTER_GAIN, MOST_SEGMENTER_VACUITY = 0.2, 0.1
LEAST_LOG_EVIDENCE = -100.0  # evidence of exactly 0 would lose the classes' shares


def _clamped_exp(scores: Tensor) -> Tensor:
    # The gradient passes through the clamp, or a confidently wrong score could never come down.
    clamped = scores.detach().clamp(max=MAX_LOG_EVIDENCE)
    return torch.exp(clamped + (scores - scores.detach()))


ACTIVATIONS: dict[Activation, EvidenceFunction] = {
    "exp": _clamped_exp,
    "softplus": nn.functional.softplus,
    "relu": torch.relu,
}


class Readout(Record):
    """What follows from a network's ``(..., K)`` scores. The defaults are an evidential network's.

    Attributes:
        title, usual_score: Of the plain network, as a baseline in an evaluation.
        note: What every figure must say of it, if anything.
        is_learnt: Whether training set the amount of evidence. If not, calibrating does.
        has_rivals: Whether the classes exclude each other, and so share one opinion.
        least_mapped: The belief below which a class gets no attribution map.
        most_unmapped: How much belief may go without a map before that is said.
    """

    title: ClassVar[str] = "EDL"
    usual_score: ClassVar[str] = "differential entropy"
    note: ClassVar[str] = ""
    is_learnt: ClassVar[bool] = True
    has_rivals: ClassVar[bool] = True
    least_mapped: ClassVar[float] = 0
    most_unmapped: ClassVar[float] = opinion.NEGLIGIBLE_BELIEF

    @abstractmethod
    def evidence(self, scores: Tensor, at_positions: bool = False) -> Tensor:
        """For whole images, or for positions in them."""

    def logits(self, scores: Tensor) -> Tensor:
        """Their softmax is the probability."""
        return self.evidence(scores).log1p()

    def probability(self, evidence: Tensor, scale: Tensor | float = 1) -> Tensor:
        """The network's own, or what is left of them at ``(N, 1)`` times the ``evidence``."""
        return opinion.probability(evidence * scale)

    def beliefs(self, evidence: Tensor, scale: Tensor | float = 1) -> Tensor:
        return opinion.belief(evidence * scale)

    def contest(self, evidence: Tensor, index: int | None = None) -> Tensor:
        """The evidence of a class, by default the first in rank, and of all that rival it."""
        return evidence

    def opinions(
        self, evidence: Tensor, scale: Tensor | float = 1, index: int | None = None
    ) -> list[Opinion]:
        """Their vacuity and dissonance are those of the ``contest`` of the class at ``index``."""
        arrays = evidence * scale, self.beliefs(evidence, scale), self.probability(evidence, scale)
        return opinion.opinions(*arrays, self.contest(evidence, index) * scale)


class Evidential(Readout):
    """An activation, or a user's own function. ``"alpha"`` takes 1 away."""

    activation: Activation | Literal["alpha"] | EvidenceFunction
    position_scale: float = 1

    def evidence(self, scores: Tensor, at_positions: bool = False) -> Tensor:
        if callable(self.activation):
            return self.activation(scores.flatten(0, -2).float()).reshape(scores.shape).to(scores)
        if self.activation == "alpha":
            return (scores - 1).relu()
        return ACTIVATIONS[self.activation](scores) * (self.position_scale if at_positions else 1)


class Scale(Record):
    """From energy to the log of the total evidence per class."""

    gain: Annotated[FiniteFloat, Field(gt=0)]
    offset: FiniteFloat


class Softmax(Readout):
    """An ordinary softmax network, read as evidence.

    Logits z fix the classes' shares, and their energy E = T·log Σ exp(z / T) how much there is to
    share: e = K · softmax(z / T) · exp(gain · (E − offset)). It changes no prediction. The vacuity
    is then 1 / (1 + exp(gain · (E − offset))).

    Attributes:
        image, position: The scales for a whole image, and for a position in it.
        sharpness: A factor on the logits of positions.
    """

    title, usual_score = "Softmax", "maximum probability"
    note = "This is a softmax network, read as evidence. It was never trained to be evidential."
    is_learnt = False
    least_mapped, most_unmapped = 0.01, 0.1  # its long tail never runs out

    temperature: Annotated[FiniteFloat, Field(gt=0)]
    image: Scale
    position: Scale
    sharpness: Annotated[FiniteFloat, Field(gt=0)] = 1.0

    def evidence(self, scores: Tensor, at_positions: bool = False) -> Tensor:
        scale = self.position if at_positions else self.image
        logits = scores * self.sharpness if at_positions else scores
        amount = scale.gain * (_energy(logits, self.temperature) - scale.offset)
        total = logits.shape[-1] * ACTIVATIONS["exp"](amount.clamp(min=LEAST_LOG_EVIDENCE))
        return total[..., None] * (logits / self.temperature).softmax(-1)

    def logits(self, scores: Tensor) -> Tensor:
        return scores / self.temperature

    def probability(self, evidence: Tensor, scale: Tensor | float = 1) -> Tensor:
        return opinion.own_probability(evidence, scale)

    @classmethod
    def for_segmentation(cls, classes: int) -> Self:
        """For logits with a mean of 0, whose energy is least when they are all equal."""
        lead = math.log(1 / MOST_SEGMENTER_VACUITY - 1) / SEGMENTER_GAIN
        scale = Scale(gain=SEGMENTER_GAIN, offset=round(math.log(classes) - lead, 3))
        return cls(temperature=1, image=scale, position=scale)

    @classmethod
    def fit(
        cls,
        logits: Tensor,
        labels: Tensor | None,
        position_logits: Tensor,
        sharpness: float = 1.0,
        background: float = BACKGROUND_SHARE,
    ) -> Self:
        """From ordinary images that the network was not trained on.

        The median image gets a vacuity of 0.1, and the ``background`` positions one above 0.5.
        """
        temperature = 1.0 if labels is None else likeliest_temperature(logits, labels)
        usual = _energy(logits, temperature).median().item()
        lead = math.log(1 / MEDIAN_VACUITY - 1) / IMAGE_GAIN
        ground = _energy(sharpness * position_logits, temperature).quantile(background).item()
        return cls(
            temperature=round(temperature, 3),
            image=Scale(gain=IMAGE_GAIN, offset=round(usual - lead, 3)),
            position=Scale(gain=POSITION_GAIN, offset=round(ground, 3)),
            sharpness=sharpness,
        )


def likeliest_temperature(logits: Tensor, labels: Tensor) -> float:
    """It is 1 without a mistake, when ever surer probabilities would be ever likelier."""
    if (logits.argmax(1) == labels).all():
        return 1.0
    candidates: list[float] = torch.logspace(-1, 1, 201).tolist()
    return min(candidates, key=lambda t: functional.cross_entropy(logits / t, labels))


def _energy(logits: Tensor, temperature: float) -> Tensor:
    return temperature * (logits / temperature).logsumexp(-1)
