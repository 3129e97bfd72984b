"""What a data set's images are like, and the size, normalisation and processor that suit them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError
from torch import nn

from uncertainty_core.bundles.architecture import NetworkSource
from uncertainty_core.errors import InputError, reason, warn
from uncertainty_core.hub.repository import Repository, timm_processor
from uncertainty_core.inputs.arrays import USUAL_LEVELS, with_levels
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.image import Levels, resize
from uncertainty_core.preprocessing.fitting import Preprocessing
from uncertainty_core.preprocessing.processor import Processor
from uncertainty_core.training.pretrained import timm_config
from uncertainty_core.training.recipe import Recipe

SAMPLE = 500
BLACK = 0.05
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class ImageStatistics:
    """The typical image: its size, and colour statistics with one value (grey) or three.

    ``levels`` is the one scale of the set's pictures of more than 8 bits.
    """

    size: tuple[int, int]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    on_black: bool
    levels: Levels | None = None

    @property
    def fill(self) -> tuple[float, ...]:
        """The colour of "nothing here": black where the ground is black, else the mean."""
        return (0.0,) * len(self.mean) if self.on_black else self.mean


def image_statistics(data: Dataset, levels: Levels | None = None) -> ImageStatistics:
    """Describe ``data`` from an evenly spread sample of it."""
    sizes, thumbnails, own_levels = [], [], []
    for _, image in data.of(data.items[:: max(1, len(data) // SAMPLE)]).images():
        sizes.append(image.size)
        thumbnail = resize(with_levels(image, levels).pixels, (32, 32))
        thumbnails.append(np.broadcast_to(np.atleast_3d(thumbnail), (32, 32, 3)))
        own_levels += [image.deep.levels] if image.deep else []
    if own_levels and not levels:
        blacks, whites = zip(*own_levels, strict=True)
        if (widest := (min(blacks), max(whites))) not in USUAL_LEVELS:
            return image_statistics(data, widest)
    pixels = np.stack(thumbnails).astype(np.float64)
    if np.ptp(pixels, axis=-1).max() < 0.02:
        pixels = pixels[..., :1]
    rim = np.concatenate([pixels[:, [0, -1]], pixels[:, :, [0, -1]].swapaxes(1, 2)])
    height, width = np.median(sizes, axis=0).astype(int).tolist()
    return ImageStatistics(
        (height, width),
        mean=tuple(pixels.mean((0, 1, 2)).round(4).tolist()),
        std=tuple(pixels.std((0, 1, 2)).clip(0.01).round(4).tolist()),
        on_black=bool((rim.max(-1) < BLACK).mean() > 0.8),
        levels=levels,
    )


PHOTOS = ImageStatistics((224, 224), IMAGENET_MEAN, IMAGENET_STD, on_black=False)
DIGITS = ImageStatistics((28, 28), (0.13,), (0.31,), on_black=True)
"""What a network of three channels, or of one, is taken to see where there is no data."""


def processor_of(network: nn.Module) -> Processor | None:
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
    """As much of a recipe's ``size``, ``mean``, ``std`` and ``bgr`` as a given module knows."""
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
    source: NetworkSource, name: str | Repository, stats: ImageStatistics, recipe: Recipe
) -> dict[str, Any]:
    """The same for a backbone that was chosen by name."""

    def scaled(least: int, most: int) -> tuple[int, ...]:
        scale = min(max(least, max(stats.size)), most) / max(stats.size)
        return tuple(max(16, round(side * scale)) for side in stats.size)

    if processor := processor_by_name(source, name):
        return _format_of(processor)
    if name == "lenet":  # the fill colour becomes 0, so that empty ground gets no attribution
        return {"size": scaled(16, 48), "mean": stats.fill, "std": stats.std}
    if isinstance(name, Repository):
        if recipe.mean is None:
            warn(f"{name.name} comes with no image processor, so it gets ImageNet's mean and std.")
        mean, std = IMAGENET_MEAN[: name.channels], IMAGENET_STD[: name.channels]
        return {"size": name.size, "mean": mean, "std": std}
    size = scaled(16, 64) if name == "resnet18-small" else scaled(64, 224 if recipe.frozen else 128)
    return {"size": size, "mean": IMAGENET_MEAN, "std": IMAGENET_STD}


def preprocessing_for(
    recipe: Recipe, stats: ImageStatistics, channels: int, processor: Processor | None = None
) -> Preprocessing:
    """The recipe's input format, for a network of ``channels`` channels.

    A network that keeps its own head keeps its ``processor``. A new head learns from whole images.
    """

    def each(values: tuple[float, ...] | None) -> tuple[float, ...] | None:
        return values * channels if values and len(values) == 1 else values

    fill = stats.fill if len(stats.fill) <= channels else (sum(stats.fill) / len(stats.fill),)
    fields = {
        "size": recipe.size,
        "mean": each(recipe.mean),
        "std": each(recipe.std),
        "bgr": bool(recipe.bgr),
        "levels": recipe.levels or stats.levels,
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
