"""Calibrate a model's CLEAR on ordinary images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import torch

from uncertainty_core.analysis.measure import true_classes
from uncertainty_core.analysis.observe import observe
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Spec
from uncertainty_core.clear.calibration import MIN_HELD_OUT, Observations, Settings
from uncertainty_core.clear.fit import TRAINED_ON, fit_calibration
from uncertainty_core.errors import InputError, some, warn
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.networks.layers import ROOT, full_name, with_layout
from uncertainty_core.progress import Progress
from uncertainty_core.training.split import deal_folds, hold_out

FOLDS = 10
MAX_TRAINED_ON = 6000
CLUSTERED_LAYERS = 2


def calibrate(
    model: Model,
    held_out: Dataset,
    *,
    trained_on: Dataset | None = None,
    settings: Sequence[Settings],
    layers: Sequence[str] | None,
    seed: int,
    progress: Progress,
) -> Model:
    """``model`` with new calibrations. All images must be readable.

    Args:
        held_out: Images that the network was not trained on; they set what counts as ordinary.
        trained_on: Training images, which only sharpen the means and covariances.
        settings: One for each preset; the first becomes the usual one.
        layers: The layers to watch, or ``None`` for every stage and hidden linear layer.
    """
    trained_on = trained_on or held_out.of(())
    if len(trained_on) > MAX_TRAINED_ON:
        trained_on = hold_out(trained_on, MAX_TRAINED_ON / len(trained_on), seed)[1]
    data = held_out.of(held_out.items + trained_on.items)
    if model.spec.softmax or model.finds_lesions or not data.classes:
        settings = [x.model_copy(update={"clustered": x.preset == "default"}) for x in settings]
        layers = _on_the_sphere(model, layers)
    needs_classes = not all(each.clustered for each in settings)
    labels = _labels(model, data) if needs_classes else torch.zeros(len(data), dtype=torch.long)
    folds = torch.tensor(deal_folds(held_out, FOLDS, seed) + [TRAINED_ON] * len(trained_on))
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


def check_labels(spec: Spec, data: Dataset) -> None:
    """Refuse a set with labels that mean none of the model's classes."""
    unknown = [label for label in data.classes if spec.class_index(label) is None]
    if unknown:
        raise InputError(
            f"The labels {some(unknown, 4)} of {data.name} do not match the model's classes "
            f"({some(spec.classes)}). Rename the folders, use --rename OLD=NEW, or give the "
            "images in one folder, without labels."
        )


def _labels(model: Model, data: Dataset) -> torch.Tensor:
    labels = true_classes(model.spec, data).tolist()
    sizes = Counter(labels)
    few = [f'"{name}" has {sizes[k]}' for k, name in enumerate(model.classes) if sizes[k] < 2]
    if few:
        raise InputError(
            f"Calibration needs at least 2 images of every class, but {some(few, 3)}. Add more."
        )
    return torch.tensor(labels)


def _on_the_sphere(model: Model, chosen: Sequence[str] | None) -> list[str]:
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
