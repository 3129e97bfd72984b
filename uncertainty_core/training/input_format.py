"""The size and normalisation that suit a backbone and a data set."""

from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from torch import nn

from uncertainty_core.errors import InputError, reason, warn
from uncertainty_core.networks import hugging_face
from uncertainty_core.networks.architecture import NetworkSource
from uncertainty_core.networks.preprocessing import Preprocessing
from uncertainty_core.training.pretrained import timm_config
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.survey import ImageStatistics

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PHOTOS = ImageStatistics((224, 224), IMAGENET_MEAN, IMAGENET_STD, on_black=False)
DIGITS = ImageStatistics((28, 28), (0.13,), (0.31,), on_black=True)
"""What a network of three channels, or of one, is taken to see where there is no data."""


def known_format(network: nn.Module) -> dict[str, Any]:
    """As much of a recipe's ``size``, ``mean`` and ``std`` as a network in hand knows."""
    found: dict[str, Any] = {}
    config = getattr(network, "config", None)
    if timms := getattr(network, "pretrained_cfg", None):
        found = {"size": timms["input_size"][1:], "mean": timms["mean"], "std": timms["std"]}
        if next(m for m in network.modules() if isinstance(m, nn.Conv2d)).in_channels == 1:
            found |= {key: (sum(found[key]) / len(found[key]),) for key in ("mean", "std")}
    elif repository := getattr(config, "name_or_path", None):
        with suppress(InputError):  # its folder may be gone, or the hub out of reach
            if "mean" in (stored := hugging_face.input_format(repository)):
                return stored
    # A transformer is built for one size, which timm's, torchvision's and the hub's each keep.
    size = (
        getattr(getattr(network, "patch_embed", None), "img_size", None)
        or getattr(network, "image_size", None)
        or getattr(config, "image_size", None)
    )
    if size:
        found["size"] = (size, size) if isinstance(size, int) else tuple(size)
    return found


def usual_format(
    source: NetworkSource, name: str, look: ImageStatistics, recipe: Recipe
) -> dict[str, Any]:
    """The recipe's ``size``, ``mean`` and ``std`` for a backbone that was chosen by name."""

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
    if source == "transformers":
        stored = hugging_face.input_format(name)
        if "mean" not in stored and recipe.mean is None:
            warn(f"{name} comes with no image processor, so it gets ImageNet's mean and std.")
        return {"mean": IMAGENET_MEAN, "std": IMAGENET_STD} | stored
    if source == "torchvision":
        import torchvision

        usual = torchvision.models.get_model_weights(name).DEFAULT.transforms()
        return {
            "size": (usual.crop_size[0],) * 2,
            "mean": tuple(usual.mean),
            "std": tuple(usual.std),
        }
    config = timm_config(name)
    return {"size": tuple(config.input_size[1:]), "mean": config.mean, "std": config.std}


def preprocessing_for(recipe: Recipe, look: ImageStatistics, channels: int) -> Preprocessing:
    """The recipe's input format, for a network of ``channels`` channels."""

    def each(values: tuple[float, ...] | None) -> tuple[float, ...] | None:
        return values * channels if values and len(values) == 1 else values

    fill = look.fill if len(look.fill) <= channels else (sum(look.fill) / len(look.fill),)
    fields = {"size": recipe.size, "mean": each(recipe.mean), "std": each(recipe.std)}
    try:
        return Preprocessing.model_validate(
            fields | {"fill": fill, "handwriting": recipe.handwriting, "atlas": recipe.atlas}
        )
    except ValidationError as error:
        raise InputError(f"Bad input format, {reason(error)}. Check size, mean and std.") from error
