"""From a name on the command line to a backbone, its weights and its input format."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import nn

from uncertainty_core.errors import InputError, warn
from uncertainty_core.networks import hub, hugging_face
from uncertainty_core.networks.architecture import Architecture, NetworkSource, build_classifier
from uncertainty_core.networks.backbones import INCEPTIONS, OWN, RESNET_WEIGHTS, in_library
from uncertainty_core.networks.own import COMPILED, working_copy
from uncertainty_core.networks.preprocessing import Preprocessing
from uncertainty_core.training.input_format import (
    DIGITS,
    PHOTOS,
    known_format,
    preprocessing_for,
    usual_format,
)
from uncertainty_core.training.methods import METHODS
from uncertainty_core.training.pretrained import load_pretrained, load_weights
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.survey import ImageStatistics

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


def choose_backbone(
    recipe: Recipe, look: ImageStatistics, images: int, weights: Path | None
) -> Backbone:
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
        warn(f"{error} Training a LeNet instead, which will be less accurate.")
        choice = lenet
    return _named(choice, look, weights)


def whole_classifier(name: str) -> Backbone:
    """A pretrained network by name, with its own head."""
    headless = InputError(
        f"{name} gives features, and has no head that names classes. Train one on labelled "
        f"images: doubtmap adapt {name} DATA --out MODEL, or uc.adapt."
    )
    if _parse(name)[0] == "transformers" and not hugging_face.has_head(name):
        raise headless
    backbone = _named(Recipe.of(arch=name, frozen=True), PHOTOS, None)
    if getattr(backbone.classifier, "num_classes", None) == 0:
        raise headless
    return replace(backbone, architecture=backbone.architecture.model_copy(update={"hidden": None}))


def name_of(network: nn.Module | str) -> str:
    """What a model of ``network`` is called."""
    if isinstance(network, str):
        return network
    repository = getattr(getattr(network, "config", None), "name_or_path", "")
    timms = getattr(network, "pretrained_cfg", {}).get("architecture")
    own = type(getattr(network, COMPILED, network)).__name__
    return timms or Path(repository).name or ("your network" if own == "Sequential" else own)


def format_of(network: nn.Module | str) -> dict[str, Any]:
    """As much of a recipe's ``size``, ``mean`` and ``std`` as is known, in hand or by name."""
    if isinstance(network, str):
        return usual_format(*_parse(network), PHOTOS, Recipe())
    return known_format(network)


def own_backbone(
    network: nn.Module, recipe: Recipe, look: ImageStatistics | None, *, head: bool
) -> Backbone:
    """A copy of the user's own trained network. Without data, there is no ``look``."""
    network = working_copy(network)
    first = next((m for m in network.modules() if isinstance(m, nn.Conv2d)), None)
    channels = first.in_channels if first else len(look.mean if look else recipe.mean or "RGB")
    recipe = recipe.unless_given(**known_format(network))
    if recipe.mean is None:
        warn("No mean and std were given, so the network gets pixels in [0, 1] as they are.")
    if look is None:
        look = DIGITS if channels == 1 else PHOTOS
        if recipe.size is None:
            warn("No size was given, so the network gets {} x {} pixels.".format(*look.size))
    recipe = recipe.unless_given(
        frozen=True,
        hidden=FROZEN_HIDDEN if head else None,
        size=look.size,
        mean=(0.0,) * channels,
        std=(1.0,) * channels,
    )
    architecture = Architecture(
        source="factory",
        name=type(network).__name__,
        hidden=recipe.hidden if head else None,
        head=METHODS[recipe.method].head,
    )
    return Backbone(network, architecture, preprocessing_for(recipe, look, channels), recipe, True)


def _named(recipe: Recipe, look: ImageStatistics, weights: Path | None) -> Backbone:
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
    transforms = pretrained and source == "torchvision" and name in INCEPTIONS
    if transforms and weights:
        warn(f"{name} gets transform_input=True, as it has with torchvision's own weights.")
    architecture = Architecture(
        source=source, name=name, hidden=hidden, head=head, transform_input=transforms
    )
    classifier = build_classifier(architecture, preprocessing)
    if weights:
        load_weights(classifier, weights)
    elif pretrained:
        found = load_pretrained(classifier, source, name)
        if recipe.frozen and source in ("timm", "transformers"):
            architecture = architecture.model_copy(update={"hub": found})
    return Backbone(classifier, architecture, preprocessing, recipe, pretrained)


def _parse(arch: str) -> tuple[NetworkSource, str]:
    if arch in OWN:
        return "doubtmap", arch
    library, _, name = arch.rpartition("/")
    sources: tuple[NetworkSource, ...] = ("timm", "torchvision")
    for source in sources:
        if library in ("", source) and in_library(source, name):
            return source, name
    if library not in sources and re.fullmatch(hub.REPOSITORY, arch):
        return "transformers", arch
    raise InputError(
        f'Unknown architecture "{arch}". Choose {", ".join(OWN)}, timm/NAME, torchvision/NAME or '
        "a name on the Hugging Face hub; for any other network, use --model-factory."
    )
