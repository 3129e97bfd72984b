"""From a name on the command line to a backbone, its weights and its input format."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from safetensors.torch import load_file
from torch import Tensor, nn

from uncertainty_core.errors import DoubtmapWarning, InputError, reason
from uncertainty_core.inputs.datasets.dataset import some
from uncertainty_core.networks import hub
from uncertainty_core.networks.architecture import Architecture, Source, build_classifier
from uncertainty_core.networks.backbones import OWN, RESNET_WEIGHTS, in_library
from uncertainty_core.networks.preprocessing import Preprocessing
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.survey import Look

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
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
        source="factory", name=type(network).__name__, hidden=recipe.hidden if head else None
    )
    return Backbone(network, architecture, _preprocessing(recipe, look, channels), recipe, True)


def load_weights(classifier: nn.Module, path: Path) -> None:
    """Load safetensors, or a state dict that holds nothing but tensors, for any class count."""
    state = _read_state(path)
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise InputError(f"{path.name} holds NaN or infinite weights. Use an earlier checkpoint.")
    linear = [(name, m) for name, m in classifier.named_modules() if isinstance(m, nn.Linear)]
    if linear and f"{linear[-1][0]}.weight" in state:
        name, layer = linear[-1]
        outputs = len(state[f"{name}.weight"])
        if outputs != layer.out_features:
            resized = nn.Linear(layer.in_features, outputs, bias=layer.bias is not None)
            classifier.set_submodule(name, resized)
    expected = classifier.state_dict()
    wrong = [k for k, v in expected.items() if k not in state or state[k].shape != v.shape]
    wrong = [key for key in wrong if not key.endswith("num_batches_tracked")]
    wrong += [key for key in state if key not in expected]
    if wrong:
        raise InputError(
            f"{path.name} does not fit this architecture: {some(wrong, 3)} differ. "
            "Name the architecture that the weights were trained with."
        )
    classifier.load_state_dict(state, strict=False)


def _named(recipe: Recipe, look: Look, weights: Path | None) -> Backbone:
    source, name = _parse(str(recipe.arch))
    pretrained = weights is not None or (recipe.pretrained and name != "lenet")
    if recipe.frozen and not pretrained:
        raise InputError(f"{name} has no trained weights to freeze. Give --weights, or train it.")
    recipe = recipe.unless_given(frozen=False, **_input_format(source, name, look, recipe))
    hidden = (256, 128) if name == "lenet" else FROZEN_HIDDEN if recipe.frozen else ()
    recipe = recipe.unless_given(hidden=hidden)
    preprocessing = _preprocessing(recipe, look, len(look.mean) if name == "lenet" else 3)
    architecture = Architecture(source=source, name=name, hidden=recipe.hidden)
    classifier = build_classifier(architecture, preprocessing)
    if weights:
        load_weights(classifier, weights)
    elif pretrained:
        found = _load_pretrained(classifier, source, name)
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


def _input_format(source: Source, name: str, look: Look, recipe: Recipe) -> dict[str, object]:
    def scaled(least: int, most: int) -> tuple[int, ...]:
        scale = min(max(least, max(look.size)), most) / max(look.size)
        return tuple(max(16, round(side * scale)) for side in look.size)

    if name == "lenet":  # the fill colour becomes 0, so that empty ground gets no attribution
        return {"size": scaled(16, 48), "mean": look.fill, "std": look.std}
    if source == "doubtmap":
        size = (
            scaled(16, 64)
            if name == "resnet18-small"
            else scaled(64, 224 if recipe.frozen else 128)
        )
        return {"size": size, "mean": IMAGENET_MEAN, "std": IMAGENET_STD}
    if source == "torchvision":
        import torchvision

        usual = torchvision.models.get_model_weights(name).DEFAULT.transforms()
        return {
            "size": (usual.crop_size[0],) * 2,
            "mean": tuple(usual.mean),
            "std": tuple(usual.std),
        }
    config = _timm_config(name)
    return {"size": tuple(config.input_size[1:]), "mean": config.mean, "std": config.std}


def _preprocessing(recipe: Recipe, look: Look, channels: int) -> Preprocessing:
    def each(values: tuple[float, ...] | None) -> tuple[float, ...] | None:
        return values * channels if values and len(values) == 1 else values

    fill = look.fill if len(look.fill) <= channels else (sum(look.fill) / len(look.fill),)
    fields = {"size": recipe.size, "mean": each(recipe.mean), "std": each(recipe.std)}
    try:
        return Preprocessing.model_validate(
            fields | {"fill": fill, "handwriting": recipe.handwriting}
        )
    except ValidationError as error:
        raise InputError(f"Bad input format, {reason(error)}. Check size, mean and std.") from error


def _timm_config(name: str) -> Any:
    import timm

    try:
        return timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        raise InputError(f'timm has no weights "{name}". Check the part after the dot.') from error


def _load_pretrained(classifier: nn.Module, source: Source, name: str) -> hub.HubWeights | None:
    if source == "torchvision":
        import torchvision

        try:
            state = torchvision.models.get_model(name, weights="DEFAULT").state_dict()
        except (OSError, RuntimeError, EOFError) as error:
            raise InputError(
                f"torchvision's weights for {name} could not be downloaded ({reason(error)}). "
                "Check the connection, or give --weights."
            ) from error
        classifier.load_state_dict({key: state[key] for key in classifier.state_dict()})
        return None
    repository = RESNET_WEIGHTS if source == "doubtmap" else _timm_config(name).hf_hub_id
    if not repository:
        raise InputError(f"timm has no pretrained {name}. Give --weights or --no-pretrained.")
    state, found = hub.fetch(repository)
    own = classifier.state_dict()  # our ResNets drop or change some layers
    fitting = {k: v for k, v in state.items() if k in own and own[k].shape == v.shape}
    classifier.load_state_dict(fitting, strict=source == "timm")
    return found


def _read_state(path: Path) -> dict[str, Tensor]:
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
        state = load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # torch and safetensors raise many kinds
        cause = reason(error) if isinstance(error, OSError) else "damaged, or more than tensors"
        raise InputError(
            f"Cannot load {path} ({cause}). Save the network's state_dict(), or use safetensors."
        ) from error
    for key in ("state_dict", "model_state_dict", "model"):
        if isinstance(state, dict) and isinstance(state.get(key), dict):
            state = state[key]
    if not isinstance(state, dict) or not all(isinstance(v, Tensor) for v in state.values()):
        raise InputError(f"{path.name} is not a state dict. Save the network's state_dict().")
    return {str(key).removeprefix("module."): tensor for key, tensor in state.items()}
