"""From a name on the command line to a backbone, its weights and its input format."""

import warnings
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from uncertainty_core.errors import DoubtmapWarning, InputError
from uncertainty_core.networks import hub
from uncertainty_core.networks.architecture import Architecture, Source, build_classifier
from uncertainty_core.networks.backbones import OWN, RESNET_WEIGHTS, in_library
from uncertainty_core.networks.preprocessing import Preprocessing
from uncertainty_core.training.input_format import preprocessing_for, usual_format
from uncertainty_core.training.methods import METHODS
from uncertainty_core.training.pretrained import load_pretrained, load_weights
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.survey import Look

ENOUGH_TO_FINE_TUNE = 2000
FROZEN_HIDDEN = (256,)


@dataclass(frozen=True)
class Backbone:
    """A classifier that is ready for an evidential head, and the recipe with its gaps filled."""

    classifier: nn.Module
    architecture: Architecture
    preprocessing: Preprocessing
    recipe: Recipe
    pretrained: bool


def choose_backbone(recipe: Recipe, look: Look, images: int, weights: Path | None) -> Backbone:
    """The backbone that the recipe names, or the one that suits the data."""
    if recipe.arch is not None:
        return _named(recipe, look, weights)
    lenet = recipe.unless_given(arch="lenet")
    if not recipe.pretrained or (len(look.mean) == 1 and max(look.size) <= 32):
        return _named(lenet, look, weights)
    small = images < ENOUGH_TO_FINE_TUNE
    choice = recipe.unless_given(arch=RESNET_WEIGHTS if small else "resnet18-cut", frozen=small)
    try:
        hub.fetch(RESNET_WEIGHTS)
    except InputError as error:
        message = f"{error} Training a LeNet instead, which will be less accurate."
        warnings.warn(message, DoubtmapWarning, stacklevel=2)
        choice = lenet
    return _named(choice, look, weights)


def own_backbone(network: nn.Module, recipe: Recipe, look: Look, *, head: bool) -> Backbone:
    """The user's own trained network, which stays as it is."""
    first = next((m for m in network.modules() if isinstance(m, nn.Conv2d)), None)
    channels = first.in_channels if first else len(look.mean)
    config = getattr(network, "pretrained_cfg", {})  # timm's networks know their input
    side = getattr(getattr(network, "config", None), "image_size", None)  # so do transformers'
    size = config["input_size"][1:] if config else (side, side) if side else look.size
    if not config and recipe.mean is None:
        message = "No mean and std were given, so the network gets pixels in [0, 1] as they are."
        warnings.warn(message, DoubtmapWarning, stacklevel=2)
    recipe = recipe.unless_given(
        frozen=True,
        hidden=FROZEN_HIDDEN if head else None,
        size=tuple(size),
        mean=config.get("mean", (0.0,) * channels),
        std=config.get("std", (1.0,) * channels),
    )
    architecture = Architecture(
        source="factory",
        name=type(network).__name__,
        hidden=recipe.hidden if head else None,
        head=METHODS[recipe.method].head,
    )
    return Backbone(network, architecture, preprocessing_for(recipe, look, channels), recipe, True)


def _named(recipe: Recipe, look: Look, weights: Path | None) -> Backbone:
    source, name = _parse(str(recipe.arch))
    pretrained = weights is not None or (recipe.pretrained and name != "lenet")
    if recipe.frozen and not pretrained:
        raise InputError(f"{name} has no trained weights to freeze. Give --weights, or train it.")
    recipe = recipe.unless_given(frozen=False, **usual_format(source, name, look, recipe))
    usual = (256, 128) if name == "lenet" else FROZEN_HIDDEN if recipe.frozen else ()
    recipe = recipe.unless_given(hidden=usual)
    preprocessing = preprocessing_for(recipe, look, len(look.mean) if name == "lenet" else 3)
    head = METHODS[recipe.method].head
    hidden = recipe.hidden or (FROZEN_HIDDEN if head == "hyper-opinion" else ())  # it needs a ReLU
    architecture = Architecture(source=source, name=name, hidden=hidden, head=head)
    classifier = build_classifier(architecture, preprocessing)
    if weights:
        load_weights(classifier, weights)
    elif pretrained:
        found = load_pretrained(classifier, source, name)
        if recipe.frozen and source == "timm":
            architecture = architecture.model_copy(update={"hub": found})
    return Backbone(classifier, architecture, preprocessing, recipe, pretrained)


def _parse(arch: str) -> tuple[Source, str]:
    if arch in OWN:
        return "doubtmap", arch
    library, _, name = arch.rpartition("/")
    sources: tuple[Source, ...] = ("timm", "torchvision")
    for source in sources:
        if library in ("", source) and in_library(source, name):
            return source, name
    raise InputError(
        f'Unknown architecture "{arch}". Choose {", ".join(OWN)}, timm/NAME or torchvision/NAME; '
        "for any other network, use --model-factory."
    )
