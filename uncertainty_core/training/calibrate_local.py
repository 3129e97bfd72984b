"""Calibrate what a model says of places: its conflict map, and a transformer's local opinions."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from uncertainty_core.analysis.observe import fitted_batches
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.local import Clouds, LocalCalibration, on_grid
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps.conflict import feature_maps, local_distances
from uncertainty_core.maps.local import smoothed
from uncertainty_core.networks.positions import scores_by_position
from uncertainty_core.networks.preprocessing import stack
from uncertainty_core.progress import Progress

MAX_PIXELS = 500 * 224 * 224  # of the images that set the scale
MAX_IMAGES = 2000
VECTORS = 40_000
SCALING_IMAGES, VACUOUS_SHARE = 64, 0.25


def calibrate_local(
    model: Model, held_out: Dataset, trained_on: Dataset, seed: int, progress: Progress
) -> Model:
    """``model`` with a conflict map that is scaled on ``held_out``. ``trained_on`` may be empty."""
    layers, size = model.survey.local, model.spec.preprocessing.size
    if not layers:
        return replace(model, local=None)
    most = min(MAX_IMAGES, MAX_PIXELS // (size[0] * size[1]) + 40)
    random = np.random.default_rng(seed)

    def batches(data: Dataset, count: int) -> Iterator[tuple[list[Image], float]]:
        rows, done = np.sort(random.permutation(len(data))[:count]), 0
        for batch in fitted_batches(model, (data.items[row].read() for row in rows)):
            progress("Calibrating the conflict map", done / len(rows))
            done += len(batch)
            yield batch, len(batch) / len(rows)

    vectors: dict[str, list[torch.Tensor]] = {layer: [] for layer in layers}
    for batch, share in batches(trained_on or held_out, most // 2):
        for layer, features in feature_maps(model, layers, batch).items():
            flat = features.movedim(1, -1).flatten(0, 2)
            chosen = random.permutation(len(flat))[: round(share * VECTORS)]
            vectors[layer].append(flat[chosen].cpu().float())
    with warnings.catch_warnings(action="ignore"):  # fewer distinct vectors than clusters is fine
        clouds = {layer: Clouds.fit(torch.cat(parts), seed) for layer, parts in vectors.items()}

    parts = [local_distances(model, clouds, batch) for batch, _ in batches(held_out, most)]
    usual = {
        layer: torch.cat([on_grid(part[layer], first.shape[1:]) for part in parts]).mean(0)
        for layer, first in parts[0].items()
    }
    unscaled = LocalCalibration(clouds, usual, reference=1)
    peaks = torch.cat([unscaled.raw(part, size).amax((1, 2)) for part in parts])
    return replace(model, local=replace(unscaled, reference=max(peaks.quantile(0.99).item(), 1e-6)))


@torch.no_grad()
def with_token_scale(model: Model, held_out: Dataset) -> Model:
    """Each token knows the whole image, so unscaled, even background is sure of a class."""
    if not (model.pooling and model.pooling.layout.startswith("tokens")):
        return model
    totals, items = [], held_out.spread(SCALING_IMAGES).items
    for batch in fitted_batches(model, (item.read() for item in items)):
        _, grid = scores_by_position(model.module, model.pooling, model.network_input(stack(batch)))
        totals.append(model.evidence(smoothed(grid, model.pooling)).mean(-1).flatten())
    scale = 1 / max(1, torch.cat(totals).quantile(VACUOUS_SHARE).item())
    return model.with_spec(position_scale=float(f"{scale:.3g}"))
