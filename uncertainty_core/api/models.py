"""Get a model: from a bundle, or from a network of one's own."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import torch
from torch import nn

from uncertainty_core.backend.device import choose_device
from uncertainty_core.backend.loading import load
from uncertainty_core.bundles.folder import locate
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError
from uncertainty_core.evidence.activation import Activation
from uncertainty_core.inputs.datasets.read import DataSource, read_dataset
from uncertainty_core.networks.architecture import Factory
from uncertainty_core.training import recalibrate
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.train import train


def load_model(
    model: str | os.PathLike[str],
    device: str | torch.device = "auto",
    *,
    factory: Factory | None = None,
) -> Any:
    """Load a bundled model by name, or a bundle from its folder. Each call gives a fresh copy.

    It is a classifier, a regressor or a detector, as the bundle says. ``score`` takes all three.

    Args:
        device: ``"auto"`` takes CUDA or MPS if there is one.
        factory: For a bundle made from your own network, a function that builds that network.
    """
    folder = locate(model if isinstance(model, str) else Path(model))
    return load(folder, choose_device(device), factory)


def adapt(
    network: nn.Module,
    data: DataSource,
    *,
    size: int | tuple[int, int] | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    groups: str | os.PathLike[str] | None = None,
    epochs: int | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> Model:
    """Train and calibrate an evidential head on a frozen copy of an ordinary classifier.

    Args:
        data: The path of a data set, arrays ``(images, labels)``, or ``(image, label)`` pairs.
        size, mean, std: The input that the network was trained on. timm's networks know theirs;
            otherwise the defaults are the data's own size, and pixels in [0, 1].
        groups: A CSV file of path and subject, to split by subject.
    """
    recipe = Recipe.of(size=size, mean=mean, std=std, epochs=epochs, seed=seed)
    dataset = read_dataset(data, groups=Path(groups) if groups else None)
    return train(dataset, recipe, choose_device(device), network=_checked(network))


def wrap(
    network: nn.Module,
    data: DataSource,
    *,
    activation: Activation | None = None,
    classes: Sequence[str] | None = None,
    size: int | tuple[int, int] | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    groups: str | os.PathLike[str] | None = None,
    device: str | torch.device = "auto",
) -> Model:
    """Calibrate a copy of a network that is evidential already, on images it was not trained on.

    The other arguments are those of ``adapt``.

    Args:
        activation: ``"softplus"``, ``"exp"`` or ``"relu"``: what turns the network's output into
            evidence. By default, output that is never negative is evidence, and any other goes
            through softplus.
        classes: The name of each output, if that is not the data's classes in sorted order.
    """
    if activation not in (None, *get_args(Activation)):
        raise InputError(f'Unknown activation "{activation}". Choose softplus, exp or relu.')
    return recalibrate.wrap(
        _checked(network),
        read_dataset(data, groups=Path(groups) if groups else None),
        Recipe.of(size=size, mean=mean, std=std),
        choose_device(device),
        classes=None if classes is None else [str(name) for name in classes],
        activation=activation,
    )


def _checked(network: nn.Module) -> nn.Module:
    if not isinstance(network, nn.Module):
        raise InputError(f"A {type(network).__name__} is not a network. Pass a torch.nn.Module.")
    return network
