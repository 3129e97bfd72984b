"""From an image of any size to what one network expects."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import cv2
import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator
from torch import Tensor

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.image import Image, Pixels
from uncertainty_core.networks.handwriting import centre_handwriting

Fit = Literal["resize", "auto"]
Side = Annotated[int, Field(ge=8, le=2048)]


class Preprocessing(BaseModel):
    """A model's input format.

    Attributes:
        size: Height and width. Images are stretched to it, so nothing is cropped away.
        fill: The colour of "nothing here", in [0, 1]; one value makes the model see in grey.
        mean, std: Normalisation, one value per channel of the network.
        handwriting: The model knows light marks centred on black, so ``fit="auto"`` makes them.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    size: tuple[Side, Side]
    fill: tuple[Annotated[float, Field(ge=0, le=1)], ...]
    mean: tuple[FiniteFloat, ...]
    std: tuple[Annotated[FiniteFloat, Field(gt=0)], ...]
    handwriting: bool = False

    @model_validator(mode="after")
    def _channels_agree(self) -> Self:
        channels = (len(self.fill), len(self.mean), len(self.std))
        if channels not in ((1, 1, 1), (1, 3, 3), (3, 3, 3)):
            raise ValueError("fill, mean and std must describe 1 or 3 channels")
        return self

    def fit(self, image: Image, fit: Fit = "resize") -> Image:
        """``image`` at the model's size and in its colours: what the model is given."""
        if fit not in ("resize", "auto"):
            raise InputError(f'Unknown fit "{fit}". Choose "resize" or "auto".')
        pixels, notes = image.pixels, image.notes
        if len(self.fill) == 1 and pixels.ndim == 3:
            pixels = _grey(pixels)
        if fit == "auto" and self.handwriting and pixels.ndim == 2:
            centred = centre_handwriting(pixels, self.size)
            pixels, notes = centred.pixels, notes + centred.notes
        pixels = resize(pixels, self.size)
        if len(self.fill) == 3 and pixels.ndim == 2:
            pixels = np.repeat(pixels[..., None], 3, axis=2)
        return Image(pixels, notes)

    def normalise(self, pictures: Tensor) -> Tensor:
        """Network input from ``(N, C, H, W)`` pictures in [0, 1]; grey widens to RGB if need be."""
        mean, std = pictures.new_tensor([self.mean, self.std])[..., None, None]
        return (pictures - mean) / std

    def blank(self) -> Tensor:
        """A ``(1, C, H, W)`` picture of the fill colour."""
        return torch.tensor(self.fill)[None, :, None, None].repeat(1, 1, *self.size)


def stack(images: Sequence[Image]) -> Tensor:
    """Fitted images as ``(N, C, H, W)`` pictures in [0, 1]."""
    pixels = np.stack([np.atleast_3d(image.pixels) for image in images])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous()


def resize(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Stretch to ``size`` (height, width), averaging on the way down so that nothing aliases."""
    smaller = (min(size[0], pixels.shape[0]), min(size[1], pixels.shape[1]))
    for target, method in ((smaller, cv2.INTER_AREA), (size, cv2.INTER_LINEAR)):
        if pixels.shape[:2] != target:
            resized = cv2.resize(pixels, target[::-1], interpolation=method)
            pixels = resized.clip(0, 1).astype(np.float32, copy=False)
    return pixels


def _grey(pixels: Pixels) -> Pixels:
    # Rec. 601 luma, arranged so that a grey picture saved as RGB comes back bit for bit.
    red, green, blue = pixels[..., 0], pixels[..., 1], pixels[..., 2]
    return green + np.float32(0.299) * (red - green) + np.float32(0.114) * (blue - green)
