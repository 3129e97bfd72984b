"""CLEAR's intermediate values for one image (figure 10). Only ``latents_for`` runs the model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from uncertainty_core.analysis.explanation import Request
from uncertainty_core.analysis.score import observe
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import (
    Calibration,
    Observations,
    Preset,
    layer_conflicts,
    view_noise,
)
from uncertainty_core.clear.geometry import Clusters, Geometry
from uncertainty_core.errors import InputError, some
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.inputs.image import Image
from uncertainty_core.progress import Progress, silent

Points = NDArray[np.float64]

MAX_ELLIPSES, MAX_CLUSTERS = 12, 4  # neighbouring clusters lie close together
RADIUS = 5.991**0.5  # holds 95% of a two-dimensional Gaussian


@dataclass(frozen=True, eq=False)
class Projection:
    """A layer's first two principal directions: class ellipses, the image, and its views."""

    ellipses: Mapping[str, Points]
    point: Points
    views: Points
    variance_share: float


@dataclass(frozen=True, eq=False)
class LatentSteps:
    """From raw conflict to adjusted opinion.

    Attributes:
        calibration: With the settings applied.
        by_layer: Each layer's log raw conflict, in deviations from the calibration images' mean.
    """

    label: str
    calibration: Calibration
    percentile: float
    layer: str
    plane: Projection
    by_layer: Mapping[str, float]
    raw: float
    conflict: float
    scale: float
    opinion: Opinion
    adjusted: Opinion
    unfamiliar: bool | None


class LatentRequest(Request[LatentSteps]):
    """What can be changed without calibrating anew. ``None`` is the calibration's own value."""

    kind: Literal["latent"] = "latent"
    preset: Preset | None = None
    layer: str | None = None
    views: Annotated[int, Field(ge=2, le=100)] | None = None
    percentile: Annotated[float, Field(ge=0, le=100)] | None = None
    delta: Annotated[float, Field(ge=0, le=1000)] | None = None


def latents_for(
    model: Model, image: Image, preset: Preset | None, progress: Progress = silent
) -> Observations:
    return next(observe(model, [image], list(model.calibration(preset).geometries)))


def latent_steps(model: Model, seen: Observations, request: LatentRequest) -> LatentSteps:
    calibration = _with_settings(model, request)
    layer = chosen_layer(calibration, request.layer)
    conflicts = layer_conflicts(calibration.geometries, seen, calibration.settings)
    ood = calibration.score_conflicts(conflicts, seen.evidence)
    deviations = calibration.standardised(conflicts, seen.evidence)
    (before,), (after,) = (model.spec.readout.opinions(seen.evidence, x) for x in (1, ood.scale))
    used = calibration.settings
    views = draw_views(calibration.geometries[layer], seen, layer, used.views, used.tau)
    return LatentSteps(
        model.classes[int(seen.evidence.argmax())],
        calibration,
        100 * used.quantile if request.percentile is None else request.percentile,
        layer,
        _plane(calibration.geometries[layer], model.classes, seen.latents[layer][0], views, seen),
        dict(zip(calibration.geometries, deviations[0].tolist(), strict=False)),
        calibration.raw_conflict(conflicts, seen.evidence).item(),
        ood.conflict.item(),
        ood.scale.item(),
        before,
        after,
        ood.verdicts[0],
    )


def chosen_layer(calibration: Calibration, layer: str | None) -> str:
    """``layer`` if CLEAR watches it; by default, the last."""
    layers = list(calibration.geometries)
    if layer not in (None, *layers):
        raise InputError(f'CLEAR does not watch a layer "{layer}". Choose from {some(layers)}.')
    return layer or layers[-1]


def draw_views(
    geometry: Geometry, seen: Observations, layer: str, count: int, tau: float
) -> Tensor:
    """``(V, d)`` perturbed copies of one image's latent vector (eq. 11), seeded by its pixels."""
    latent = seen.latents[layer][0]
    noise = view_noise(int(seen.seeds[0]), (count, len(latent)))
    return latent + tau * geometry.scale(seen.evidence.argmax(-1)) * noise


def _with_settings(model: Model, request: LatentRequest) -> Calibration:
    calibration = model.calibration(request.preset)
    changes = request.model_dump(include={"views", "delta"}, exclude_none=True)
    calibration = replace(calibration, settings=calibration.settings.model_copy(update=changes))
    if request.percentile is None:
        return calibration
    if calibration.profile is None:
        raise InputError(
            f"{model.name} keeps only its own reference. Run doubtmap calibrate on it, into a new "
            "folder."
        )
    reference = calibration.profile.raw.quantile(request.percentile / 100).item()
    return replace(calibration, reference=reference)


def _groups_near(
    geometry: Geometry, classes: tuple[str, ...], latent: Tensor, seen: Observations
) -> dict[int, str]:
    """The groups worth drawing, with their names. The image's own cluster goes by its answer."""
    if not isinstance(geometry, Clusters):
        believed = seen.evidence[0].argsort(descending=True)[:MAX_ELLIPSES]
        return {index: classes[index] for index in sorted(believed.tolist())}
    own, *others = (geometry.means @ latent).argsort(descending=True)[:MAX_CLUSTERS].tolist()
    return {own: classes[int(seen.evidence.argmax())]} | {k: f"cluster {k + 1}" for k in others}


def _plane(
    geometry: Geometry, classes: tuple[str, ...], latent: Tensor, views: Tensor, seen: Observations
) -> Projection:
    means, factors = geometry.means, geometry.full_factors()
    centre = means.mean(0)
    weights = geometry.factor_of.bincount(minlength=len(factors)) / len(means)
    spread = torch.cat(
        [(means - centre).T / len(means) ** 0.5, *(factors * weights.sqrt()[:, None, None])], 1
    )
    variances, directions = torch.linalg.eigh(spread @ spread.T)
    basis = directions[:, [-1, -2]]
    basis = basis * basis.gather(0, basis.abs().argmax(0, keepdim=True)).sign()  # a fixed sign
    angles = torch.linspace(0, 2 * torch.pi, 49, dtype=torch.float64)
    circle = RADIUS * torch.stack([angles.cos(), angles.sin()])
    ellipses = {}
    for index, name in _groups_near(geometry, classes, latent, seen).items():
        flat = basis.T @ factors[geometry.factor_of[index]]
        outline = torch.linalg.cholesky(flat @ flat.T) @ circle
        ellipses[name] = (outline.T + (means[index] - centre) @ basis).numpy()
    point, drawn = (((each - centre) @ basis).numpy() for each in (latent, views))
    return Projection(ellipses, point, drawn, (variances[-2:].sum() / variances.sum()).item())
