"""The maps of CLEAR's conflict: where features are unfamiliar, and which pixels drive that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from uncertainty_core.attribution import AnyMethod
from uncertainty_core.attribution.protocol import Forward, Method, Target
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import Calibration
from uncertainty_core.clear.local import PatchClusters
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps.protocol import MapKind, MapLegend, Quantity
from uncertainty_core.maps.uam import Map
from uncertainty_core.networks.layers import capture_layers
from uncertainty_core.preprocessing.fitting import stack
from uncertainty_core.progress import Progress, silent

CONFLICT = Quantity("Conflict", "unfamiliar features", "#d6455d", hue=15)
DRIVERS = Quantity("Drivers", "what raises the latent conflict", CONFLICT.colour, CONFLICT.hue)


def conflict_map(model: Model, image: Image, progress: Progress = silent) -> Map:
    """``(H, W)`` in [0, 1] for a fitted image. It depends on no class and no attribution method."""
    if model.local is None:
        raise InputError(_why_no_conflict(model))
    distances = local_distances(model, model.local.clusters, [image])
    values = model.local.maps(distances, image.size)[0].float().numpy()
    values.setflags(write=False)
    return values


def feature_maps(model: Model, layers: Sequence[str], images: Sequence[Image]) -> dict[str, Tensor]:
    """Each layer's ``(N, C, h, w)`` output."""
    with torch.no_grad(), capture_layers(model.module, layers, pooled=False) as features:
        model.module(model.network_input(stack(images)))
    return features


def local_distances(
    model: Model, clusters: Mapping[str, PatchClusters], images: Sequence[Image]
) -> dict[str, Tensor]:
    features = feature_maps(model, list(clusters), images)
    return {layer: each.distances(features[layer]) for layer, each in clusters.items()}


def _why_no_conflict(model: Model, _method: object = None) -> str | None:
    if model.local:
        return None
    return (
        f"{model.name} has no calibration for conflict maps. Run doubtmap calibrate on it, into "
        "a new folder; the network needs a convolutional layer."
    )


CONFLICT_MAP = MapKind(
    "conflict",
    CONFLICT,
    "Where the network's features are unlike those of ordinary images. One ordinary image in a "
    "hundred reaches 0.5.",
    lambda given: given.measured["conflict"],
    lambda _: MapLegend(
        CONFLICT.meaning,
        "Where the early layers meet something unusual. CLEAR judges the whole image, so the two "
        "can differ.",
    ),
    probe=conflict_map,
    limit=_why_no_conflict,
)


@dataclass(frozen=True)
class LatentConflict(Target):
    """The raw conflict with one class's geometry, in deviations of its logarithm."""

    calibration: Calibration
    group: int

    def __call__(self, forward: Forward) -> Tensor:
        groups = torch.full((len(forward.scores),), self.group)
        return self.calibration.deviation(forward.latents, groups).float().to(forward.scores.device)


def _why_no_drivers(model: Model, method: AnyMethod) -> str | None:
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


DRIVERS_MAP = MapKind(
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
    limit=_why_no_drivers,
)
