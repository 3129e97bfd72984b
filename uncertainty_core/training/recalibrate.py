"""Calibrate a network without training it: a bundle at a new site, or a user's evidential one."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import nn

from uncertainty_core.analysis.measure import count_of
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import About, Spec
from uncertainty_core.clear.calibration import Preset, Settings
from uncertainty_core.errors import DoubtmapWarning, InputError
from uncertainty_core.evidence.activation import Activation
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.networks.architecture import build_network
from uncertainty_core.networks.features import try_on
from uncertainty_core.networks.preprocessing import stack
from uncertainty_core.progress import Progress, silent
from uncertainty_core.training.assess import assess
from uncertainty_core.training.backbone import own_backbone
from uncertainty_core.training.background import SAMPLE, background_centres
from uncertainty_core.training.calibrate import calibrate, check_labels
from uncertainty_core.training.calibrate_local import calibrate_local
from uncertainty_core.training.pictures import decode_pictures
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.split import hold_out, labelled
from uncertainty_core.training.survey import look_at, usable

MAX_IMAGES = 10_000
TRIAL_IMAGES = 2000


def recalibrate(
    model: Model,
    data: Dataset,
    *,
    presets: Sequence[Preset] = (),
    layers: Sequence[str] | None = None,
    progress: Progress = silent,
) -> Model:
    """``model`` with every preset fitted anew, those in ``presets`` first. The weights stay.

    A set with split folders is calibrated on its validation part, or failing that on its
    training part, and measured on its test part.
    """
    if model.finds_lesions:  # its CLEAR groups slices by their look, and needs no labels
        data = usable(data, progress)
    else:
        check_labels(model.spec, data)
        data = labelled(usable(data, progress, model.spec.preprocessing.atlas))
    held_out = data.part("val") or data.part(None) or data.part("train") or data
    test = data.part("test") if held_out is not data else data.of(())
    if {item.subject for item in test.items} & {item.subject for item in held_out.items} - {None}:
        held_out, test = data, data.of(())  # the set's own split leaks subjects
    if any(item.split == "train" for item in held_out.items):
        message = (
            f"Calibrating on the training split of {data.name}. If the network was trained on "
            "these images, it will flag too many new ones: give images that it has not seen."
        )
        warnings.warn(message, DoubtmapWarning, stacklevel=2)
    if len(held_out) > MAX_IMAGES:
        held_out = hold_out(held_out, MAX_IMAGES / len(held_out), seed=0)[1]

    wanted = [Settings(preset=each) for each in dict.fromkeys([*presets, *model.spec.presets])]
    model = calibrate(model, held_out, settings=wanted, layers=layers, seed=0, progress=progress)
    model = calibrate_local(model, held_out, held_out.of(()), 0, progress)
    source = f"{count_of(held_out, 'calibration')} from {data.name}."
    update = {
        "provenance": model.spec.provenance.model_copy(update={"recalibration": source}),
        "measures": tuple(each for each in model.spec.measures if not each.of_clear),
    }
    model = replace(model, spec=model.spec.model_copy(update=update))
    if model.finds_lesions:
        return model
    return assess(model, test or held_out, "test" if test else "calibration", (), progress)


def trial_calibration(
    model: Model, data: Dataset, settings: Settings, progress: Progress = silent
) -> Model:
    """``model`` with only a quick calibration under ``settings``, to look at and not to keep."""
    check_labels(model.spec, data)
    data = labelled(data.part("val") or data.part("test") or data)
    if len(data) > TRIAL_IMAGES:
        data = hold_out(data, TRIAL_IMAGES / len(data), seed=0)[1]
    data = usable(data, progress, model.spec.preprocessing.atlas)
    return calibrate(model, data, settings=[settings], layers=None, seed=0, progress=progress)


def wrap(
    network: nn.Module,
    data: Dataset,
    recipe: Recipe,
    device: torch.device,
    *,
    classes: Sequence[str] | None,
    activation: Activation | None,
    progress: Progress = silent,
) -> Model:
    """A model from a copy of a network that is evidential already."""
    data = labelled(data)
    sample = usable(data.of(data.items[:: len(data) // SAMPLE + 1]), silent)
    backbone = own_backbone(copy.deepcopy(network), recipe, look_at(sample), head=False)
    classes, preprocessing = tuple(classes or data.classes), backbone.preprocessing
    wrapped = build_network(backbone.classifier, backbone.architecture, preprocessing, len(classes))
    examples = stack([preprocessing.fit(item.read()) for item in sample.items[:16]])
    scores = try_on(wrapped, preprocessing.normalise(examples))
    if scores.shape[1] != len(set(classes)) or len(set(classes)) != len(classes):
        raise InputError(
            f"The network has {scores.shape[1]} outputs, but there are {len(set(classes))} "
            "distinct classes. Pass classes=, one name per output."
        )
    spec = Spec(
        classes=classes,
        architecture=backbone.architecture,
        preprocessing=preprocessing,
        # Outputs that are never negative are evidence already, which ReLU leaves alone.
        activation=activation or ("relu" if scores.min() >= 0 else "softplus"),
        presets=recipe.presets,
        about=About(data=data.name),
    )
    pictures = decode_pictures(sample, sample.classes, preprocessing, progress)
    model = Model(
        data.name, spec, wrapped.to(device), {}, background_centres(pictures, recipe.seed)
    )
    return recalibrate(model, data, layers=recipe.layers, progress=progress)
