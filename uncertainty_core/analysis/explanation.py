"""The result of explaining one image: plain data, with no graph and no device tensor."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.analysis.options import Options
from uncertainty_core.clear.calibration import Check
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps.collection import Maps
from uncertainty_core.maps.protocol import MapInputs


@dataclass(frozen=True)
class Latent:
    """CLEAR's findings for one image.

    Attributes:
        conflict: In [0, 1); 0 when the features are as ordinary as the calibration images'.
        scale: The factor on all evidence, in (0, 1].
        ood_score: Higher is less familiar.
        p_value: About the share of calibration images that are even less familiar. NaN when the
            model was calibrated on too few images to judge.
        unfamiliar: Whether ``p_value`` is below 0.05, or ``None`` where that is NaN.
    """

    conflict: float
    scale: float
    ood_score: float
    p_value: float
    unfamiliar: bool | None


def latents_of(check: Check) -> list[Latent]:
    columns = check.conflict, check.scale, check.ood_score, check.p_value
    rows = zip(*(each.tolist() for each in columns), check.verdicts, strict=True)
    return [Latent(*row) for row in rows]


@dataclass(frozen=True, eq=False)
class Origin:
    """The model and the request behind a result, as far as figures and manifests need them."""

    options: Options
    background: tuple[Image, ...]
    model_name: str
    model_digest: str
    classes: tuple[str, ...]
    notice: str
    is_softmax: bool
    held_out_scores: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Findings:
    """What a model makes of one image.

    Attributes:
        label: The predicted class's name.
        opinion, adjusted: The opinion before and after CLEAR.
        image: What the model was given, before normalisation.
        residual: FullGrad's relative completeness residual or IG's convergence delta, else None.
        warnings: Reasons not to take the maps at face value.
        ingredients: What the maps were made from.
    """

    label: str
    opinion: Opinion
    adjusted: Opinion
    latent: Latent
    maps: Maps = field(repr=False)
    image: Image = field(repr=False)
    residual: float | None
    warnings: tuple[str, ...]
    origin: Origin = field(repr=False)
    ingredients: MapInputs = field(repr=False)

    def redrawn(self, *, threshold: float, adjusted_maps: bool) -> Self:
        """The same maps under another threshold or opinion. This needs no model."""
        given = replace(self.ingredients, threshold=threshold)
        if adjusted_maps != self.origin.options.adjusted_maps:
            scale = self.latent.scale if adjusted_maps else 1
            given = given.under(self.adjusted if adjusted_maps else self.opinion, scale)
        changes = {"threshold": threshold, "adjusted_maps": adjusted_maps}
        origin = replace(self.origin, options=self.origin.options.model_copy(update=changes))
        return replace(self, maps=Maps.of(given, self.maps), origin=origin, ingredients=given)

    def row(self) -> dict[str, Any]:
        """The columns of ``uc.score``, ready for JSON."""
        return {
            "label": self.label,
            "belief": float(self.opinion.belief.max()),
            "vacuity": self.opinion.vacuity,
            "dissonance": self.opinion.dissonance,
            "adjusted_vacuity": self.adjusted.vacuity,
            "conflict": self.latent.conflict,
            "ood_score": self.latent.ood_score,
            "p_value": None if math.isnan(self.latent.p_value) else self.latent.p_value,
            "unfamiliar": self.latent.unfamiliar,
        }
