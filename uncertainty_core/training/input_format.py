"""The size, normalisation and image processor that suit a backbone and a data set."""

from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from torch import nn

from uncertainty_core.errors import InputError, reason, warn
from uncertainty_core.networks.architecture import NetworkSource
from uncertainty_core.networks.hugging_face import Repository, timm_processor
from uncertainty_core.networks.preprocessing import Preprocessing
from uncertainty_core.networks.processor import Processor
from uncertainty_core.training.pretrained import timm_config
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.survey import ImageStatistics

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PHOTOS = ImageStatistics((224, 224), IMAGENET_MEAN, IMAGENET_STD, on_black=False)
DIGITS = ImageStatistics((28, 28), (0.13,), (0.31,), on_black=True)
"""What a network of three channels, or of one, is taken to see where there is no data."""


def processor_in_hand(network: nn.Module) -> Processor | None:
    if getattr(network, "pretrained_cfg", None):
        return timm_processor(network)
    if name := getattr(getattr(network, "config", None), "name_or_path", None):
        revision = getattr(network.config, "_commit_hash", None)
        with suppress(InputError):  # its folder may be gone, or the hub out of reach
            return Repository(name, revision).processor
    return None


def processor_by_name(source: NetworkSource, name: str | Repository) -> Processor | None:
    if isinstance(name, Repository):
        return name.processor
    if source == "torchvision":
        import torchvision

        weights = str(torchvision.models.get_model_weights(name).DEFAULT)
        return Processor(library="torchvision", settings={"weights": weights})
    return Processor.of_timm(timm_config(name).to_dict()) if source == "timm" else None


def known_format(network: nn.Module, processor: Processor | None) -> dict[str, Any]:
    """As much of a recipe's ``size``, ``mean``, ``std`` and ``bgr`` as a network in hand knows."""
    if processor:
        return _format_of(processor)
    # A transformer is built for one size, which torchvision's and the hub's each keep.
    size = (
        getattr(getattr(network, "patch_embed", None), "img_size", None)
        or getattr(network, "image_size", None)
        or getattr(getattr(network, "config", None), "image_size", None)
    )
    return {"size": (size, size) if isinstance(size, int) else tuple(size)} if size else {}


def usual_format(
    source: NetworkSource, name: str | Repository, look: ImageStatistics, recipe: Recipe
) -> dict[str, Any]:
    """The same for a backbone that was chosen by name."""

    def scaled(least: int, most: int) -> tuple[int, ...]:
        scale = min(max(least, max(look.size)), most) / max(look.size)
        return tuple(max(16, round(side * scale)) for side in look.size)

    if processor := processor_by_name(source, name):
        return _format_of(processor)
    if name == "lenet":  # the fill colour becomes 0, so that empty ground gets no attribution
        return {"size": scaled(16, 48), "mean": look.fill, "std": look.std}
    if isinstance(name, Repository):
        if recipe.mean is None:
            warn(f"{name.name} comes with no image processor, so it gets ImageNet's mean and std.")
        mean, std = IMAGENET_MEAN[: name.channels], IMAGENET_STD[: name.channels]
        return {"size": name.size, "mean": mean, "std": std}
    size = scaled(16, 64) if name == "resnet18-small" else scaled(64, 224 if recipe.frozen else 128)
    return {"size": size, "mean": IMAGENET_MEAN, "std": IMAGENET_STD}


def preprocessing_for(
    recipe: Recipe, look: ImageStatistics, channels: int, processor: Processor | None = None
) -> Preprocessing:
    """The recipe's input format, for a network of ``channels`` channels.

    A network that keeps its own head keeps its ``processor``. A new head learns from whole images.
    """

    def each(values: tuple[float, ...] | None) -> tuple[float, ...] | None:
        return values * channels if values and len(values) == 1 else values

    fill = look.fill if len(look.fill) <= channels else (sum(look.fill) / len(look.fill),)
    fields = {
        "size": recipe.size,
        "mean": each(recipe.mean),
        "std": each(recipe.std),
        "bgr": bool(recipe.bgr),
        "levels": recipe.levels or look.levels,
        "fill": each(fill) if processor else fill,
        "handwriting": recipe.handwriting,
        "atlas": recipe.atlas,
        "processor": processor,
        "proportional": bool(processor and processor.format.proportional),
    }
    try:
        return Preprocessing.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"Bad input format, {reason(error)}. Check size, mean and std.") from error


def _format_of(processor: Processor) -> dict[str, Any]:
    known = processor.format
    return {"size": known.size, "mean": known.mean, "std": known.std, "bgr": known.bgr or None}
