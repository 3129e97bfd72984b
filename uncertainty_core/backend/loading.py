"""Load a bundle of any task."""

from pathlib import Path

import torch

from uncertainty_core.bundles.folder import task_of
from uncertainty_core.bundles.model import Model, load_bundle
from uncertainty_core.detection.detector import Detector, load_detector
from uncertainty_core.devices import alone_on
from uncertainty_core.errors import InputError
from uncertainty_core.networks.architecture import Factory
from uncertainty_core.regression.regressor import Regressor, load_regressor

AnyModel = Model | Regressor | Detector


def load(
    folder: Path, device: torch.device, factory: Factory | None = None, name: str = ""
) -> AnyModel:
    task = task_of(folder)
    with alone_on(device):
        if task == "detection":
            return load_detector(folder, device, name)
        loader = load_regressor if task == "regression" else load_bundle
        return loader(folder, device, factory, name)


def classifier(model: object) -> Model:
    """``model``, provided that it is one."""
    if isinstance(model, Regressor | Detector):
        raise InputError(
            f"{model.name} is a {model.spec.task} model, and this needs a classifier. Use it with "
            f"scan, evaluate or uc.score, or on the {model.spec.task.capitalize()} page."
        )
    if not isinstance(model, Model):
        raise InputError(
            f"A {type(model).__name__} is not a Doubtmap model. "
            "Get one from uc.load_model, uc.adapt or uc.wrap."
        )
    return model
