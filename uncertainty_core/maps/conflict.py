"""Where in an image the network's features are unlike those of the calibration images."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.local import PatchClusters
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps.protocol import MapKind, MapLegend, Quantity
from uncertainty_core.maps.uam import Map
from uncertainty_core.networks.layers import capture_layers
from uncertainty_core.preprocessing.fitting import stack
from uncertainty_core.progress import Progress, silent

CONFLICT = Quantity("Conflict", "unfamiliar features", "#d6455d", hue=15)


def conflict_map(model: Model, image: Image, progress: Progress = silent) -> Map:
    """``(H, W)`` in [0, 1] for a fitted image. It depends on no class and no attribution method."""
    if model.local is None:
        raise InputError(_limit(model))
    distances = local_distances(model, model.local.clouds, [image])
    values = model.local.maps(distances, image.size)[0].float().numpy()
    values.setflags(write=False)
    return values


def feature_maps(model: Model, layers: Sequence[str], images: Sequence[Image]) -> dict[str, Tensor]:
    """Each layer's ``(N, C, h, w)`` output."""
    with torch.no_grad(), capture_layers(model.module, layers, pooled=False) as features:
        model.module(model.network_input(stack(images)))
    return features


def local_distances(
    model: Model, clouds: Mapping[str, PatchClusters], images: Sequence[Image]
) -> dict[str, Tensor]:
    features = feature_maps(model, list(clouds), images)
    return {layer: each.distances(features[layer]) for layer, each in clouds.items()}


def _limit(model: Model, _method: object = None) -> str | None:
    if model.local:
        return None
    return (
        f"{model.name} has no calibration for conflict maps. Run doubtmap calibrate on it, into "
        "a new folder; the network needs a convolutional layer."
    )


MAP = MapKind(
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
    limit=_limit,
)
