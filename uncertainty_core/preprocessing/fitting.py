"""From an image of any size to what one network expects."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Annotated, Literal, Self

import numpy as np
import torch
from pydantic import Field, FiniteFloat, model_validator
from torch import Tensor

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.arrays import from_normalised, with_levels
from uncertainty_core.inputs.datasets.memory import Reader
from uncertainty_core.inputs.image import Box, Image, Levels, as_fitted, resize, shrink, to_grey
from uncertainty_core.inputs.read import read_for_model
from uncertainty_core.inputs.volumes.head import find_head, has_skull
from uncertainty_core.parameters import Record
from uncertainty_core.preprocessing.handwriting import centre_handwriting
from uncertainty_core.preprocessing.processor import Processor
from uncertainty_core.preprocessing.scans import Atlas, cropped

Fit = Literal["resize", "auto"]
Side = Annotated[int, Field(ge=8, le=2048)]

MAX_ASPECT = 6  # a longer strip is squashed to this, or it would be one position high
CROPPED = "Cropped to its middle, as the network's makers do."
WHOLE_HEAD = (
    "This is a whole head, and the model knows only brains whose skull was stripped, so it cannot "
    "answer. The model glioma reads whole heads."
)


class Preprocessing(Record):
    """A model's input format.

    Attributes:
        size: Height and width. Without a ``processor``, whole images are stretched to it.
        fill: The colour of "nothing here", in [0, 1]; one value makes the model see in grey.
        mean, std: Normalisation, one value per channel of the network.
        levels: Black and white in pictures of more than 8 bits, if its data had such.
        bgr: The network takes blue first.
        processor: Its makers' own resizing and cropping, for a network that keeps their head.
        proportional: Images keep their proportions instead, with as many pixels as ``size`` has.
        multiple: Their sides are then multiples of this, such as a transformer's patch.
        handwriting: The model knows light marks centred on black, so ``fit="auto"`` makes them.
        head: Images are cropped to the head, and brought to one brightness.
        atlas: The model knows brain slices of one form, which slices of a volume are brought to.
    """

    size: tuple[Side, Side]
    fill: tuple[Annotated[float, Field(ge=0, le=1)], ...]
    mean: tuple[FiniteFloat, ...]
    std: tuple[Annotated[FiniteFloat, Field(gt=0)], ...]
    handwriting: bool = False
    atlas: Atlas | None = None
    proportional: bool = False
    multiple: Annotated[int, Field(ge=1, le=64)] = 1
    head: bool = False
    bgr: bool = False
    levels: Levels | None = None
    processor: Processor | None = None

    @model_validator(mode="after")
    def _channels_agree(self) -> Self:
        channels = (len(self.fill), len(self.mean), len(self.std))
        if channels not in ((1, 1, 1), (1, 3, 3), (3, 3, 3)):
            raise ValueError("fill, mean and std must describe 1 or 3 channels")
        if self.levels and not -np.inf < self.levels[0] < self.levels[1] < np.inf:
            raise ValueError("levels must be a black value and then a higher white one")
        return self

    @property
    def is_small_and_grey(self) -> bool:
        """As a model of digits is."""
        return len(self.fill) == 1 and max(self.size) <= 64

    @property
    def square(self) -> Self:
        """This format at one size, so that any images can be stacked."""
        return self.model_copy(update={"proportional": False})

    def fit(self, image: Image, fit: Fit = "resize") -> Image:
        """``image`` at the model's size and in its colours: what the model is given."""
        if fit not in ("resize", "auto"):
            raise InputError(f'Unknown fit "{fit}". Choose "resize" or "auto".')
        image = with_levels(image, self.levels)
        pixels, notes, warnings, place = image.pixels, image.notes, image.warnings, image.place
        box: Box = (0, 0, *image.size)
        is_fitted = image.crop is not None and image.size == self.size
        if len(self.fill) == 1:
            pixels = to_grey(pixels)
        if self.atlas and image.crop is None and has_skull(to_grey(shrink(pixels, 512))):
            warnings += (WHOLE_HEAD,)
        if self.atlas and place and place.pixel_mm:
            pixels, box = self.atlas.fit(pixels, place, place.pixel_mm, self.size)
            notes += ("Brought to the pixel size, position and brightness of the training slices.",)
        elif self.head and not is_fitted:
            head = place.head if place else find_head([pixels])
            pixels, box = cropped(pixels, head, self.size), head.box
            notes += ("Cropped to the head, and brought to the brightness of the training slices.",)
        elif fit == "auto" and self.handwriting and pixels.ndim == 2 and not is_fitted:
            centred = centre_handwriting(pixels, self.size)
            pixels, box = centred.pixels, centred.box
            notes, warnings = notes + centred.notes, warnings + centred.warnings
        elif self.processor and image.crop is None:
            pixels, box = self.processor.apply(pixels)
            notes += (CROPPED,) if max(box[:2]) > 0 else ()
        pixels = resize(pixels, self.size_for(pixels.shape[0], pixels.shape[1]))
        if len(self.fill) == 3 and pixels.ndim == 2:
            pixels = np.repeat(pixels[..., None], 3, axis=2)
        fitted_before = image.crop if box == (0, 0, *image.size) else None
        crop = fitted_before or image.crop_of(box)
        medical = image.medical or self.head or bool(self.atlas)
        return replace(
            image,
            pixels=pixels,
            notes=notes,
            place=None,
            crop=crop,
            medical=medical,
            warnings=warnings,
            reduced_from=None,
            deep=None,
        )

    def size_for(self, height: int, width: int) -> tuple[int, int]:
        """The size that an image is fitted to. One that is fitted already keeps its own."""
        if not self.proportional:
            return self.size
        if self.processor:
            return height, width
        area = self.size[0] * self.size[1]
        ratio = min(max(height / width, 1 / MAX_ASPECT), MAX_ASPECT)
        step, ideal = self.multiple, np.sqrt([area * ratio, area / ratio])
        rows, columns = (step * max(1, round(side / step)) for side in ideal.tolist())
        is_near = max(abs(rows - height), abs(columns - width)) <= max(4, step)
        return (
            (height, width) if is_near and not (height % step or width % step) else (rows, columns)
        )

    def normalise(self, pictures: Tensor) -> Tensor:
        """Network input from ``(N, C, H, W)`` pictures in [0, 1]; grey widens to RGB if need be."""
        mean, std = pictures.new_tensor([self.mean, self.std])[..., None, None]
        return ((pictures.flip(1) if self.bgr else pictures) - mean) / std

    def blank(self, size: Sequence[int] | None = None) -> Tensor:
        """A ``(1, C, H, W)`` picture of the fill colour, by default of the usual size."""
        return torch.tensor(self.fill)[None, :, None, None].repeat(1, 1, *(size or self.size))


def is_cropped(fitted: Image) -> bool:
    """Whether a processor left a part of the picture out. Figures then show the whole."""
    return CROPPED in fitted.notes


def runs_of_one_size(images: Sequence[Image]) -> list[list[Image]]:
    """``images`` in order, cut wherever the size changes, so that each part can be stacked."""
    return [list(run) for _, run in groupby(images, key=lambda image: image.size)]


def stack(images: Sequence[Image]) -> Tensor:
    """Fitted images as ``(N, C, H, W)`` pictures in [0, 1]."""
    pixels = np.stack([np.atleast_3d(image.pixels) for image in images])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous()


def unstack(pictures: Tensor) -> list[Image]:
    """The inverse of ``stack``."""
    return [as_fitted(each.squeeze(-1).contiguous().numpy()) for each in pictures.movedim(1, -1)]


def reader_for(preprocessing: Preprocessing, preprocessed: bool) -> Reader:
    if not preprocessed:
        return read_for_model
    return partial(from_normalised, **preprocessing.model_dump(include={"mean", "std", "bgr"}))
