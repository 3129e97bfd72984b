"""An ordinary softmax network, read as evidence.

Logits z fix the classes' shares, and their energy E = T·log Σ exp(z / T) how much there is to
share: e = K · softmax(z / T) · exp(gain · (E − offset)). It changes no prediction. The vacuity is
then 1 / (1 + exp(gain · (E − offset))).
"""

import math
from typing import Annotated, Self

import torch
from pydantic import Field, FiniteFloat
from torch import Tensor
from torch.nn import functional

from uncertainty_core.evidence.activation import ACTIVATIONS
from uncertainty_core.parameters import Record

# Chosen on calibration photos. At a gain of 1, a mistake is too vacuous to show its rivals.
IMAGE_GAIN, MEDIAN_VACUITY = 0.5, 0.1
# Positions differ far more than images do, since a small thing must carry the whole image's score.
POSITION_GAIN, BACKGROUND_SHARE = 0.35, 0.65
# Patch tokens beside a class token were never trained to give logits, and give flat ones.
TOKEN_SHARPNESS = 3.0
SAMPLES_BACKGROUND_SHARE = 0.8  # little in the sample photos is of any class
LEAST_LOG_EVIDENCE = -100.0  # evidence of exactly 0 would lose the classes' shares


class Scale(Record):
    """From energy to the log of the total evidence per class."""

    gain: Annotated[FiniteFloat, Field(gt=0)]
    offset: FiniteFloat


class SoftmaxReading(Record):
    """The temperature T, and a scale each for a whole image and for a position in it.

    Attributes:
        sharpness: A factor on the logits of positions.
    """

    temperature: Annotated[FiniteFloat, Field(gt=0)]
    image: Scale
    position: Scale
    sharpness: Annotated[FiniteFloat, Field(gt=0)] = 1.0

    def evidence(self, logits: Tensor, at_positions: bool = False) -> Tensor:
        """For logits of shape ``(..., K)``."""
        scale = self.position if at_positions else self.image
        logits = logits * self.sharpness if at_positions else logits
        amount = scale.gain * (_energy(logits, self.temperature) - scale.offset)
        total = logits.shape[-1] * ACTIVATIONS["exp"](amount.clamp(min=LEAST_LOG_EVIDENCE))
        return total[..., None] * (logits / self.temperature).softmax(-1)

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

        The temperature is the one under which their labels are likeliest. It is 1 without labels,
        and without a mistake, when ever surer probabilities would be ever likelier.
        The median image gets a vacuity of 0.1, and the ``background`` positions one above 0.5.
        """
        temperature = 1.0
        if labels is not None and (logits.argmax(1) != labels).any():
            candidates = torch.logspace(-1, 1, 201).tolist()
            temperature = min(
                candidates, key=lambda t: functional.cross_entropy(logits / t, labels)
            )
        usual = _energy(logits, temperature).median().item()
        lead = math.log(1 / MEDIAN_VACUITY - 1) / IMAGE_GAIN
        ground = _energy(sharpness * position_logits, temperature).quantile(background).item()
        return cls(
            temperature=round(temperature, 3),
            image=Scale(gain=IMAGE_GAIN, offset=round(usual - lead, 3)),
            position=Scale(gain=POSITION_GAIN, offset=round(ground, 3)),
            sharpness=sharpness,
        )


def _energy(logits: Tensor, temperature: float) -> Tensor:
    return temperature * (logits / temperature).logsumexp(-1)
