"""Every kind of model, and the way from a bundle or a request to its task."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch

from uncertainty_core.bundles.architecture import Factory
from uncertainty_core.bundles.folder import declared_task, name_of, read_description
from uncertainty_core.bundles.model import AnyModel
from uncertainty_core.bundles.spec import Description
from uncertainty_core.devices import device_lock
from uncertainty_core.errors import InputError
from uncertainty_core.tasks.classification.task import Classification
from uncertainty_core.tasks.protocol import Task, TrainingRequest

TASKS: list[Task[Any]] = [
    resolve_name(f"uncertainty_core.tasks.{path}")()
    for path in (
        "regression.task:Regression",
        "detection.task:Detection",
        "segmentation.task:Segmentation",
        "classification.task:Classification",
    )
]
"""Training takes the first that suits its data, and else makes a classifier."""


def task_of(spec: Description) -> Task[Any]:
    return next(task for task in TASKS if task.name == spec.task)


def task_to_train(request: TrainingRequest) -> Task[Any]:
    return next((task for task in TASKS if task.suits(request)), Classification())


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
