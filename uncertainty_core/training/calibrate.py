"""Calibrate a model on ordinary images: CLEAR, the conflict map, and a transformer's scale."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from uncertainty_core.analysis.measure import true_classes
from uncertainty_core.analysis.score import fitted_batches, observe
from uncertainty_core.bundles.model import Model
from uncertainty_core.clear.calibration import MIN_HELD_OUT, Observations, Settings
from uncertainty_core.clear.fit import TRAINED_ON, fit_calibration
from uncertainty_core.clear.local import LocalCalibration, PatchClusters, on_grid
from uncertainty_core.errors import InputError, some, warn
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps.conflict import feature_maps, local_distances
from uncertainty_core.networks.layers import ROOT, full_name, with_layout
from uncertainty_core.preprocessing.fitting import stack
from uncertainty_core.progress import Progress
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.split import assign_folds, hold_out

FOLDS = 10
MAX_TRAINED_ON = 6000
CLUSTERED_LAYERS = 2
MAX_PIXELS = 500 * 224 * 224  # of the images that set the scale
MAX_IMAGES = 2000
VECTORS = 40_000
SCALING_IMAGES, VACUOUS_SHARE = 64, 0.25


def calibrate(
    model: Model,
    held_out: Dataset,
    trained_on: Dataset | None,
    recipe: Recipe,
    progress: Progress,
    settings: Sequence[Settings] = (),
) -> Model:
    """``model`` with CLEAR fitted for the recipe's presets and layers. Images must be readable.

    Args:
        held_out: Images that the network was not trained on; they set what counts as ordinary.
        trained_on: Training images, which only sharpen the means and covariances.
        settings: In place of the presets' own. The first becomes the usual one.
    """
    settings = settings or [Settings(preset=preset) for preset in recipe.presets]
    layers: Sequence[str] | None = recipe.layers
    trained_on, seed = trained_on or held_out.of(()), recipe.seed
    if len(trained_on) > MAX_TRAINED_ON:
        trained_on = hold_out(trained_on, MAX_TRAINED_ON / len(trained_on), seed)[1]
    data = held_out.of(held_out.items + trained_on.items)
    if not (model.spec.readout.is_learnt and "label" in model.spec.gives and data.classes):
        settings = [x.model_copy(update={"clustered": x.preset == "default"}) for x in settings]
        layers = _unit_length_layers(model, layers)
    needs_classes = not all(each.clustered for each in settings)
    labels = _labels(model, data) if needs_classes else torch.zeros(len(data), dtype=torch.long)
    folds = torch.tensor(assign_folds(held_out, FOLDS, seed) + [TRAINED_ON] * len(trained_on))
    if len(folds.unique()) < 2:
        raise InputError(f"{data.name} has one subject. Calibrate on at least two.")
    if len(held_out) < MIN_HELD_OUT:
        warn(
            f"Only {len(held_out)} images are held out for calibration. With fewer than "
            f"{MIN_HELD_OUT}, the model cannot judge whether an image is unfamiliar."
        )

    seen = _observe(model, data, _layers(model, layers), progress)
    calibrations = {}
    for done, each in enumerate(settings):
        progress("Fitting CLEAR", done / len(settings))
        watched = list(seen.latents)[-1:] if each.preset == "paper" else list(seen.latents)
        part = replace(seen, latents={layer: seen.latents[layer] for layer in watched})
        calibrations[each.preset] = fit_calibration(part, labels, folds, each)
    progress("Fitting CLEAR", 1)
    spec = model.spec.model_copy(update={"presets": tuple(calibrations)})
    return replace(model, spec=spec, calibrations=calibrations)


def network_inputs(model: Model, data: Dataset) -> Iterator[torch.Tensor]:
    """The images of ``data``, in batches as the network takes them."""
    for batch in fitted_batches(model, (item.read() for item in data.items)):
        yield model.network_input(stack(batch))


def _labels(model: Model, data: Dataset) -> torch.Tensor:
    labels = true_classes(model.spec, data).tolist()
    sizes = Counter(labels)
    few = [f'"{name}" has {sizes[k]}' for k, name in enumerate(model.classes) if sizes[k] < 2]
    if few:
        raise InputError(
            f"Calibration needs at least 2 images of every class, but {some(few, 3)}. Add more."
        )
    return torch.tensor(labels)


def _unit_length_layers(model: Model, chosen: Sequence[str] | None) -> list[str]:
    """Clusters need unit vectors. By default they are of the same layers as before, or the last."""
    before = model.calibration_if_any()
    usual = list(before.geometries) if before.settings.clustered else None
    layers = chosen or usual or model.survey.latents[-CLUSTERED_LAYERS:]
    return [layer if ROOT in layer else layer + ROOT for layer in layers]


def _layers(model: Model, chosen: Sequence[str] | None) -> Sequence[str]:
    usual, layouts = model.survey.latents, model.survey.layouts
    chosen = [with_layout(full_name(model.module, layer), layouts) for layer in chosen or ()]
    if not (chosen or usual):
        raise InputError(
            "No stage or linear layer was found in the network. Name one with --layer."
        )
    return chosen or usual


def _observe(
    model: Model, data: Dataset, layers: Sequence[str], progress: Progress
) -> Observations:
    parts = []
    for part in observe(model, (item.read() for item in data.items), layers):
        unusable = [x for x in layers if x not in part.latents or part.latents[x].shape[1] < 2]
        if unusable:
            raise InputError(f"{some(unusable)} gives no vector in a forward pass. Choose another.")
        parts.append(part)
        progress("Reading latents", sum(len(each.evidence) for each in parts) / len(data))
    return Observations.join(parts)


def calibrate_local(
    model: Model, held_out: Dataset, trained_on: Dataset | None, seed: int, progress: Progress
) -> Model:
    """``model`` with a conflict map that is scaled on ``held_out``."""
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
        clusters = {layer: PatchClusters.fit(torch.cat(vectors[layer]), seed) for layer in layers}

    parts = [local_distances(model, clusters, batch) for batch, _ in batches(held_out, most)]
    usual = {
        layer: torch.cat([on_grid(part[layer], first.shape[1:]) for part in parts]).mean(0)
        for layer, first in parts[0].items()
    }
    unscaled = LocalCalibration(clusters, usual, reference=1)
    peaks = torch.cat([unscaled.raw(part, size).amax((1, 2)) for part in parts])
    return replace(model, local=replace(unscaled, reference=max(peaks.quantile(0.99).item(), 1e-6)))


@torch.no_grad()
def with_token_scale(model: Model, held_out: Dataset) -> Model:
    """Each token knows the whole image, so unscaled, even background is sure of a class."""
    if not (model.pooling and model.pooling.layout.startswith("tokens")):
        return model
    sample = held_out.spread(SCALING_IMAGES)
    grids = (model.positions(model.module, x).grid for x in network_inputs(model, sample))
    totals = [model.evidence(grid).mean(-1).flatten() for grid in grids]
    scale = 1 / max(1, torch.cat(totals).quantile(VACUOUS_SHARE).item())
    return model.with_spec(position_scale=float(f"{scale:.3g}"))
