"""From a name on the command line to a backbone, its weights and its input format."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import nn

from uncertainty_core import hub
from uncertainty_core.bundles.architecture import (
    INCEPTIONS,
    OWN,
    RESNET_WEIGHTS,
    Architecture,
    NetworkSource,
    build_classifier,
    in_library,
)
from uncertainty_core.errors import InputError, warn
from uncertainty_core.hub.repository import (
    Repository,
    has_head,
    is_saved_network,
    is_timm,
    untrained_network,
)
from uncertainty_core.networks.own import COMPILED, working_copy
from uncertainty_core.preprocessing.fitting import Preprocessing
from uncertainty_core.preprocessing.processor import Processor
from uncertainty_core.training import input_format
from uncertainty_core.training.input_format import ImageStatistics
from uncertainty_core.training.methods import METHODS
from uncertainty_core.training.pretrained import from_repository, load_pretrained, load_weights
from uncertainty_core.training.recipe import Recipe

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
    recipe: Recipe, stats: ImageStatistics, images: int, weights: Path | None
) -> Backbone:
    """The backbone that the recipe names, or the one that suits the data."""
    if recipe.arch is not None:
        return _named(recipe, stats, weights)
    lenet = recipe.unless_given(arch="lenet")
    if not recipe.pretrained or (len(stats.mean) == 1 and max(stats.size) <= 32):
        return _named(lenet, stats, weights)
    small = images < ENOUGH_TO_FINE_TUNE
    choice = recipe.unless_given(arch=RESNET_WEIGHTS if small else "resnet18-cut", frozen=small)
    try:
        hub.file(RESNET_WEIGHTS, hub.FILE)
    except InputError as error:
        raise InputError(f"{error} With --no-pretrained, a weaker LeNet is trained.") from error
    return _named(choice, stats, weights)


def whole_classifier(name: str) -> Backbone:
    """A pretrained network by name, with its own head."""
    headless = InputError(
        f"{name} has no head that names a class for the whole image. Train one on labelled "
        f"images: doubtmap adapt {name} DATA --out MODEL, or uc.adapt."
    )
    source, named = _parse(name)
    if isinstance(named, Repository) and not has_head(named.config):
        raise headless
    recipe = Recipe.of(arch=name, frozen=True)
    backbone = _named(
        recipe, input_format.PHOTOS, None, input_format.processor_by_name(source, named)
    )
    if getattr(backbone.classifier, "num_classes", None) == 0:
        raise headless
    return replace(backbone, architecture=backbone.architecture.model_copy(update={"hidden": None}))


def name_of(network: nn.Module | str) -> str:
    """What a model of ``network`` is called."""
    if isinstance(network, str):
        return Repository(network).title if is_saved_network(network) else network
    repository = getattr(getattr(network, "config", None), "name_or_path", "")
    timms = getattr(network, "pretrained_cfg", {}).get("architecture")
    own = type(getattr(network, COMPILED, network)).__name__
    return timms or Path(repository).name or ("your network" if own == "Sequential" else own)


def format_of(network: nn.Module | str) -> dict[str, Any]:
    """As much of a recipe's ``size``, ``mean`` and ``std`` as is known, for a module or a name."""
    if isinstance(network, str):
        return input_format.usual_format(*_parse(network), input_format.PHOTOS, Recipe())
    return input_format.known_format(network, input_format.processor_of(network))


def own_backbone(
    network: nn.Module, recipe: Recipe, stats: ImageStatistics | None, *, head: bool
) -> Backbone:
    """A copy of the user's own trained network. Without data, there are no ``stats``."""
    network = working_copy(network)
    first = next((m for m in network.modules() if isinstance(m, nn.Conv2d)), None)
    channels = first.in_channels if first else len(stats.mean if stats else recipe.mean or "RGB")
    processor = input_format.processor_of(network)
    kept = None if head or recipe.size else processor
    recipe = recipe.unless_given(**input_format.known_format(network, processor))
    if recipe.mean is None:
        warn("No mean and std were given, so the network gets pixels in [0, 1] as they are.")
    if stats is None:
        stats = input_format.DIGITS if channels == 1 else input_format.PHOTOS
        if recipe.size is None:
            warn("No size was given, so the network gets {} x {} pixels.".format(*stats.size))
    recipe = recipe.unless_given(
        frozen=True,
        hidden=FROZEN_HIDDEN if head else None,
        size=stats.size,
        mean=(0.0,) * channels,
        std=(1.0,) * channels,
    )
    architecture = Architecture(
        source="factory",
        name=type(network).__name__,
        hidden=recipe.hidden if head else None,
        head=METHODS[recipe.method].head,
    )
    preprocessing = input_format.preprocessing_for(recipe, stats, channels, kept)
    return Backbone(network, architecture, preprocessing, recipe, True)


def _named(
    recipe: Recipe, stats: ImageStatistics, weights: Path | None, processor: Processor | None = None
) -> Backbone:
    source, named = _parse(str(recipe.arch))
    name = named if isinstance(named, str) else named.title
    pretrained = weights is not None or (recipe.pretrained and name != "lenet")
    if recipe.frozen and not pretrained:
        raise InputError(f"{name} has no trained weights to freeze. Give --weights, or train it.")
    known = input_format.usual_format(source, named, stats, recipe)
    recipe = recipe.unless_given(frozen=False, **known)
    usual = (256, 128) if name == "lenet" else FROZEN_HIDDEN if recipe.frozen else ()
    recipe = recipe.unless_given(hidden=usual)
    preprocessing = input_format.preprocessing_for(recipe, stats, len(known["mean"]), processor)
    head = METHODS[recipe.method].head
    hidden = recipe.hidden or (FROZEN_HIDDEN if head == "hyper-opinion" else ())  # it needs a ReLU
    transforms = pretrained and source == "torchvision" and name in INCEPTIONS
    if transforms and weights:
        warn(f"{name} gets transform_input=True, as it has with torchvision's own weights.")
    architecture = Architecture(
        source=source, name=name, hidden=hidden, head=head, transform_input=transforms
    )
    as_published, found = pretrained and not weights, None
    if isinstance(named, str):
        classifier = build_classifier(architecture, preprocessing)
        found = load_pretrained(classifier, source, name) if as_published else None
    elif as_published:
        classifier, found = from_repository(named)
    else:
        classifier = untrained_network(named.config)
    if weights:
        load_weights(classifier, weights)
    if found and recipe.frozen and source != "doubtmap":
        architecture = architecture.model_copy(update={"hub": found})
    if isinstance(named, Repository) and not (architecture.hub and source == "transformers"):
        architecture = architecture.model_copy(update={"config": named.config})
    if isinstance(named, Repository):  # a card names no path
        recipe = recipe.model_copy(update={"arch": name})
    return Backbone(classifier, architecture, preprocessing, recipe, pretrained)


def _parse(arch: str) -> tuple[NetworkSource, str | Repository]:
    if arch in OWN:
        return "doubtmap", arch
    library, _, name = arch.rpartition("/")
    sources: tuple[NetworkSource, ...] = ("timm", "torchvision")
    for source in sources:
        if library in ("", source) and in_library(source, name):
            return source, name
    if is_saved_network(arch) or (library not in sources and re.fullmatch(hub.REPOSITORY, arch)):
        repository = Repository(arch)
        return "timm" if is_timm(repository.config) else "transformers", repository
    raise InputError(
        f'Unknown architecture "{arch}". Choose {", ".join(OWN)}, timm/NAME, torchvision/NAME or '
        "a name on the Hugging Face hub; for any other network, use --model-factory."
    )
