"""The ways in which a sweep changes an image, a little more at each step."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
import PIL.Image

from uncertainty_core.inputs.image import Pixels, to_bytes

ChangeName = Literal[
    "rotation", "noise", "blur", "brightness", "contrast", "jpeg", "blend", "attack", "evasion"
]


@dataclass(frozen=True)
class ChangeContext:
    """What a change may need beside the pixels and the amount.

    Attributes:
        fill: The colour of a turned image's corners; ``None`` mirrors the image into them.
        other: The pixels to blend towards.
    """

    fill: tuple[float, ...] | None
    other: Pixels
    seed: int


@dataclass(frozen=True)
class Change:
    """``apply`` is missing for the attacks, which need the model.

    Attributes:
        axis: What the amount is, with its unit.
        label: Formats an amount.
        usual, limits: The first and last amount, by default and at most.
    """

    title: str
    axis: str
    label: str
    usual: tuple[float, float]
    limits: tuple[float, float]
    apply: Callable[[Pixels, float, ChangeContext], Pixels] | None = None


def rotate(pixels: Pixels, degrees: float, setting: ChangeContext) -> Pixels:
    """Anticlockwise about the centre, within the same frame."""
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1).round(9)
    border = cv2.BORDER_REFLECT if setting.fill is None else cv2.BORDER_CONSTANT
    turned = cv2.warpAffine(
        pixels, matrix, (width, height), borderMode=border, borderValue=setting.fill or (0,)
    )
    return np.asarray(turned, np.float32)


def _noise(pixels: Pixels, deviation: float, setting: ChangeContext) -> Pixels:
    pattern = np.random.default_rng(setting.seed).standard_normal(pixels.shape, np.float32)
    return pixels + deviation * pattern


def _blur(pixels: Pixels, percent: float, _: ChangeContext) -> Pixels:
    deviation = percent / 100 * min(pixels.shape[:2])
    return np.asarray(
        cv2.GaussianBlur(pixels, (0, 0), deviation) if percent else pixels, np.float32
    )


def _brighten(pixels: Pixels, shift: float, _: ChangeContext) -> Pixels:
    return pixels + shift


def _contrast(pixels: Pixels, factor: float, _: ChangeContext) -> Pixels:
    return pixels + (factor - 1) * (pixels - pixels.mean())


def _compress(pixels: Pixels, quality: float, _: ChangeContext) -> Pixels:
    buffer = io.BytesIO()
    PIL.Image.fromarray(to_bytes(pixels)).save(buffer, "JPEG", quality=round(quality))
    return (np.asarray(PIL.Image.open(buffer)) / 255).astype(np.float32)


def _blend(pixels: Pixels, share: float, setting: ChangeContext) -> Pixels:
    return ((1 - share) * pixels + share * setting.other).astype(np.float32)


_RADIUS = "L2 length of the change, for pixels in [0, 1]"
CHANGES: dict[ChangeName, Change] = {
    "rotation": Change(
        "Rotation", "Degrees anticlockwise", "{:.3g}°", (0, 180), (-360, 360), rotate
    ),
    "noise": Change("Noise", "Deviation of Gaussian noise", "σ {:.2f}", (0, 0.45), (0, 1), _noise),
    "blur": Change("Blur", "Deviation, in % of the side", "{:.3g}%", (0, 9), (0, 25), _blur),
    "brightness": Change("Brightness", "Added", "{:+.2f}", (-0.45, 0.45), (-1, 1), _brighten),
    "contrast": Change("Contrast", "Factor", "× {:.2f}", (0.1, 1.9), (0, 4), _contrast),
    "jpeg": Change("JPEG quality", "JPEG quality", "q {:.0f}", (1, 91), (1, 100), _compress),
    "blend": Change("Blend", "Share of the second image", "{:.0%}", (0, 1), (0, 1), _blend),
    "attack": Change("Attack", _RADIUS, "ε {:.2f}", (0, 3.6), (0, 10)),
    "evasion": Change("Attack on CLEAR too", _RADIUS, "ε {:.2f}", (0, 3.6), (0, 10)),
}
