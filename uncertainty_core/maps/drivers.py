"""The drivers map: which pixels raise CLEAR's latent conflict."""

from dataclasses import dataclass

import torch
from torch import Tensor

from uncertainty_core.attribution import AnyMethod
from uncertainty_core.attribution.protocol import Method, Outputs, Target
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Calibration
from uncertainty_core.maps.conflict import CONFLICT
from uncertainty_core.maps.protocol import MapKind, MapLegend, Quantity

DRIVERS = Quantity("Drivers", "what raises the latent conflict", CONFLICT.colour, CONFLICT.hue)


@dataclass(frozen=True)
class LatentConflict(Target):
    """The raw conflict with one class's geometry, in deviations of its logarithm."""

    calibration: Calibration
    group: int

    def __call__(self, outputs: Outputs) -> Tensor:
        groups = torch.full((len(outputs.scores),), self.group)
        return self.calibration.deviation(outputs.latents, groups).float().to(outputs.scores.device)


def _limit(model: Model, method: AnyMethod) -> str | None:
    if not model.calibrations:
        return model.why_uncalibrated()
    if isinstance(method, Method):
        return f"{method.title} attributes classes, so it has no drivers map. Use the conflict map."
    if method != "local":
        return None
    return (
        "Local opinions take no gradients, so they have no drivers map. Use Integrated Gradients "
        '(method "ig"), or the conflict map.'
    )


MAP = MapKind(
    "drivers",
    DRIVERS,
    "The pixels that raise the whole image's latent conflict, by an attribution method.",
    lambda given: given.measured["drivers"],
    lambda _: MapLegend(
        "of latent conflict; at full strength",
        "What raises the latent conflict, drawn at full strength however small that conflict is.",
        "Empty: no pixel raises the conflict",
    ),
    target=lambda focus, calibration: LatentConflict(calibration, focus.predicted),
    limit=_limit,
)
