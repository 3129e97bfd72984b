"""Get a model: from a bundle, by a pretrained network's name, or from a network of one's own."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch
from torch import nn

from uncertainty_core.bundles.architecture import Factory
from uncertainty_core.bundles.folder import is_network_name, locate
from uncertainty_core.bundles.model import Model
from uncertainty_core.devices import choose_device, device_lock, reset_grad_mode
from uncertainty_core.errors import InputError, capture_warnings, warn
from uncertainty_core.evidence.readout import Activation, EvidenceFunction
from uncertainty_core.inputs.arrays import from_normalised
from uncertainty_core.inputs.datasets import memory
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.datasets.read import DataSource, read_dataset
from uncertainty_core.inputs.image import Image
from uncertainty_core.networks.own import checked
from uncertainty_core.tasks import ensemble, zero_shot
from uncertainty_core.tasks.classification import wrap as wrapping
from uncertainty_core.tasks.classification.recalibrate import recalibrate
from uncertainty_core.tasks.classification.train import train
from uncertainty_core.tasks.registry import from_network, load
from uncertainty_core.training.backbone import format_of, name_of
from uncertainty_core.training.checkpoints import TrainingRun
from uncertainty_core.training.recipe import Recipe


@reset_grad_mode()
def load_model(
    model: str | os.PathLike[str],
    device: str | torch.device = "auto",
    *,
    factory: Factory | None = None,
    classes: Sequence[str] | None = None,
) -> Any:
    """Load a bundled model by name, a bundle from its folder, or a pretrained network.

    Each call gives a fresh copy. A bundle is a classifier, a segmentation model, a regressor or a
    detector, and ``score`` takes them all.

    Args:
        model: Such as ``"mnist"``, ``"runs/my-model"``, ``"timm/resnet18.a1_in1k"``,
            ``"torchvision/resnet50"``, ``"google/vit-base-patch16-224"``, or a folder that
            ``save_pretrained`` wrote.
        device: ``"auto"`` takes CUDA or MPS if there is one.
        factory: For a bundle made from your own network, a function that builds that network.
        classes: For SigLIP and CLIP, the classes in words. Those models share one image tower.
    """
    if isinstance(model, str) and classes is None and not Path(model).exists():
        model, words = zero_shot.split_name(model)
        classes = words or None
    if is_network_name(model) and zero_shot.takes_words(os.fspath(model)):
        words = list(zero_shot.checked_words(classes or zero_shot.USUAL_CLASSES))
        with device_lock(chosen := choose_device(device)), torch.random.fork_rng(devices=[]):
            return zero_shot.by_name(os.fspath(model), chosen).with_classes(words)
    if classes is not None:
        loaded = load_model(model, device, factory=factory)
        if not isinstance(loaded, zero_shot.ZeroShot):
            raise InputError(f"{loaded.name} has fixed classes. Leave them out, or choose SigLIP.")
        return loaded.with_classes(classes)
    if is_network_name(model):
        with device_lock(chosen := choose_device(device)), torch.random.fork_rng(devices=[]):
            named = from_network(wrapping.named_network(os.fspath(model), chosen))
        warn(named.why_uncalibrated())
        summary = f"{len(named.classes):,} classes. This is {named.name}, as its makers trained it."
        facts = {"summary": summary, "data": "its makers' own"}
        return named.with_spec(about=named.spec.about.model_copy(update=facts))
    folder = locate(model if isinstance(model, str) else Path(model))
    return load(folder, choose_device(device), factory)


@reset_grad_mode()
def adapt(
    network: nn.Module | str,
    data: DataSource,
    *,
    size: int | tuple[int, int] | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    preprocessed: bool = False,
    groups: str | os.PathLike[str] | None = None,
    epochs: int | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
) -> Model:
    """Train and calibrate an evidential head on a frozen copy of a classifier or feature extractor.

    Args:
        network: A module, or a pretrained one's name.
        data: The path of a data set, arrays ``(images, labels)``, ``(image, label)`` pairs, a
            ``Dataset`` or a ``DataLoader``.
        size, mean, std: The input that the network was trained on. The networks of timm and
            transformers know theirs; otherwise the defaults are the data's own size, and pixels
            in [0, 1].
        preprocessed: The data's tensors are already normalised, by that ``mean`` and ``std``.
        groups: A CSV file of path and subject, to split by subject.
    """
    recipe = Recipe.of(size=size, mean=mean, std=std, epochs=epochs, seed=seed)
    own = None if isinstance(network, str) else checked(network)
    if own is None:
        recipe = recipe.unless_given(arch=network, frozen=True)
    dataset, recipe = _read(data, network, recipe, groups, preprocessed)
    with device_lock(chosen := choose_device(device)):
        model = train(dataset, recipe, TrainingRun(chosen), network=own)
        return replace(model, name=name_of(network)) if dataset.name == memory.NAME else model


@reset_grad_mode()
def wrap(
    network: nn.Module | Sequence[nn.Module],
    data: DataSource | None = None,
    *,
    output: wrapping.Output | None = None,
    activation: Activation | EvidenceFunction | None = None,
    classes: Sequence[str] | None = None,
    size: int | tuple[int, int] | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    preprocessed: bool = False,
    keep_proportions: bool = False,
    dropout: int | None = None,
    groups: str | os.PathLike[str] | None = None,
    device: str | torch.device = "auto",
) -> Model:
    """A model from a copy of a trained network, which keeps its own head.

    One that returns ``N x K`` is a classifier. One that returns ``N x K x H x W``, or
    ``N x 1 x H x W`` for two classes, is a segmentation model. A list of networks is an ensemble.

    The other arguments are those of ``adapt``. Whatever has to be guessed is said in a warning.
    A network of timm or transformers gets its own resizing and cropping, unless ``size`` or
    ``keep_proportions`` is given.

    Args:
        data: Images that it was not trained on. Without any, familiarity is not judged. Labels
            add each class's own geometry, or a softmax's temperature, and the card's figures.
        output: What it returns: an ordinary network's ``"logits"`` or ``"probabilities"``,
            ``"multilabel"`` for a logit or sigmoid for each label, ``"evidence"``,
            or ``"alpha"``, which is evidence plus 1.
        activation: Instead, for an evidential network that returns scores: ``"softplus"``,
            ``"exp"``, ``"relu"``, or a function from ``N x K`` scores to evidence.
        classes: The name of each output. By default, the data's classes or the network's own.
        keep_proportions: Give it images in their own proportions, with as many pixels as ``size``.
        dropout: Make this many seeded passes with its dropout on (Monte Carlo dropout).
    """
    names = None if classes is None else [str(name) for name in classes]
    given = wrapping.Wrapping(output, activation, names, keep_proportions)
    is_listed = isinstance(network, list | tuple | nn.ModuleList)
    networks = list(map(checked, cast(Sequence[object], network) if is_listed else [network]))
    ensemble.check_count(len(networks), dropout)
    dataset, recipe = None, Recipe.of(size=size, mean=mean, std=std)
    if data is not None:
        dataset, recipe = _read(data, networks[0], recipe, groups, preprocessed)
    with device_lock(chosen := choose_device(device)):
        with capture_warnings() as notes:  # which members would repeat
            copies = [wrapping.own_network(x, dataset, recipe, chosen, given) for x in networks]
            model, *others = members = list(map(from_network, copies))
        for note in notes:
            warn(note)
        if others or dropout:
            own = [each.backbone.classifier for each in copies]
            model = ensemble.combined(members, own, dropout or 0)
        if dataset is None:
            warn(model.why_uncalibrated())
            return model
        return recalibrate(model, dataset)


def read_data(
    data: DataSource,
    groups: str | os.PathLike[str] | None,
    undo: Callable[[Any], Image] | None = None,
) -> Dataset:
    """``undo`` makes an image of a preprocessed tensor."""
    if undo and isinstance(data, str | os.PathLike):
        raise InputError("preprocessed=True is for tensors, and not for files. Leave it out.")
    source = memory.memory_dataset(data, undo) if undo else data
    return read_dataset(source, groups=Path(groups) if groups else None)


def _read(
    data: DataSource,
    network: nn.Module | str,
    recipe: Recipe,
    groups: str | os.PathLike[str] | None,
    preprocessed: bool,
) -> tuple[Dataset, Recipe]:
    """Preprocessed tensors become images again, and set the size unless that is given."""
    if not preprocessed:
        return read_data(data, groups), recipe
    known = recipe.unless_given(**format_of(network))
    mean, std = known.mean or (0,), known.std or (1,)
    undo = partial(from_normalised, mean=mean, std=std, bgr=bool(known.bgr))
    dataset = read_data(data, groups, undo)
    size = dataset.items[0].read().size
    return dataset, recipe if size == known.size else recipe.unless_given(size=size)
