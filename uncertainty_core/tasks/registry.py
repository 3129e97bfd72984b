"""Every kind of model, and the way from a bundle or a request to its task."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch

from uncertainty_core.bundles.architecture import Factory
from uncertainty_core.bundles.folder import declared_task, name_of, read_description
from uncertainty_core.bundles.model import AnyModel, Model
from uncertainty_core.bundles.spec import Description
from uncertainty_core.devices import device_lock
from uncertainty_core.errors import InputError
from uncertainty_core.networks.segmentation import is_segmentation
from uncertainty_core.tasks.classification.task import Classification
from uncertainty_core.tasks.classification.wrap import Unwrapped, as_classifier, batch_of
from uncertainty_core.tasks.multilabel import as_multilabel, is_multilabel
from uncertainty_core.tasks.protocol import Task, TrainingRequest
from uncertainty_core.tasks.semantic.wrap import as_segmenter

TASKS: list[Task[Any]] = [
    resolve_name(f"uncertainty_core.tasks.{path}")()
    for path in (
        "regression.task:Regression",
        "detection.task:Detection",
        "semantic.task:SemanticSegmentation",
        "segmentation.task:Segmentation",
        "ensemble:Ensembles",
        "multilabel:MultiLabel",
        "zero_shot:ZeroShotClassification",
        "classification.task:Classification",
    )
]
"""Training takes the first that suits its data, and else makes a classifier."""


def task_of(spec: Description) -> Task[Any]:
    return next(task for task in TASKS if task.name == spec.task)


def task_to_train(request: TrainingRequest) -> Task[Any]:
    return next((task for task in TASKS if task.suits(request)), Classification())


def from_network(given: Unwrapped) -> Model:
    """A segmentation model, a multi-label one or a classifier, by what the network returns."""
    example = batch_of(given.square, given.examples.items[:1])
    if is_segmentation(given.backbone.classifier, example):
        return as_segmenter(given)
    return as_multilabel(given) if is_multilabel(given) else as_classifier(given)


def description_type(folder: Path) -> type[Description]:
    declared = declared_task(folder)
    return next((task.description for task in TASKS if task.name == declared), Description)


def describe(folder: Path) -> Description:
    if (kind := description_type(folder)) is Description:
        raise InputError(
            f'The bundle {folder} is for the task "{declared_task(folder)}", which this Doubtmap '
            "does not know. Upgrade Doubtmap."
        )
    return read_description(folder, kind)


def load(
    folder: Path, device: torch.device, factory: Factory | None = None, name: str = ""
) -> AnyModel:
    spec = describe(folder)
    with device_lock(device):
        return task_of(spec).load(spec, folder, device, factory, name or name_of(folder))
