"""From raw samples of any depth and layout to an ``Image``."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.image import DeepSamples, Image, Levels, Pixels, as_fitted

USUAL_LEVELS: tuple[Levels, ...] = ((0, 1), (0, 255))
# Scanners and microscopes keep 10, 12 or 14 bits in 16, which would otherwise look black.
WHITES = np.array([1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1])
RAMP = 1.05  # white moves to the next depth over this much, so that no value makes it jump
OUTLIER_SHARE = 0.001
LEAST_SIDE = 8
IF_NORMALISED = "If they are normalised for the network, pass preprocessed=True, with mean and std."
ROUNDING = 0.02  # of the range; bfloat16 and bicubic resizing overshoot a little


def as_array(values: Any) -> NDArray[Any]:
    """Also of a tensor that requires gradients, is on a GPU, or is in bfloat16."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    return np.asarray(values)


def from_normalised(
    values: Any, mean: Sequence[float], std: Sequence[float], bgr: bool = False
) -> Image:
    """The image that became the ``(C, H, W)`` input of a network, by ``mean`` and ``std``."""
    array = as_array(values)
    if array.dtype.kind != "f" or array.ndim < 2 or array[..., 0, 0].size not in (1, 3):
        raise InputError(
            f"A preprocessed image is C x H x W floats, and this is {array.dtype} of shape "
            f"{array.shape}. Pass what the network takes, or leave preprocessed out."
        )
    pixels = array.reshape(-1, *array.shape[-2:]).transpose(1, 2, 0) * std + mean
    if not (-ROUNDING <= pixels.min() <= pixels.max() <= 1 + ROUNDING):
        raise InputError(
            f"With the mean {tuple(mean)} and std {tuple(std)} undone, the pixels run from "
            f"{pixels.min():.2f} to {pixels.max():.2f}, and not within 0 to 1. Give wrap or adapt "
            "the mean= and std= that the images were normalised with."
        )
    pixels = np.ascontiguousarray(pixels.clip(0, 1)[..., :: -1 if bgr else 1], np.float32)
    return as_fitted(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def from_array(array: NDArray[Any], name: str = "The array") -> Image:
    """An image from a caller's array, whose scale must not be left to a guess."""
    if array.dtype.kind not in "bf" and array.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{name} holds {array.dtype} values. Pass uint8, or floats in [0, 1].")
    if array.dtype.kind == "f" and array.size:
        if not np.isfinite(array).all():
            raise InputError(f"{name} holds NaN or infinite values. Replace them first.")
        if array.min() < -1e-4 or array.max() > 1 + 1e-4:
            advice = f" {IF_NORMALISED}" if array.min() < 0 else ""
            raise InputError(
                f"{name} holds floats from {array.min():.3g} to {array.max():.3g}. "
                f"Scale them to [0, 1], or pass uint8.{advice}"
            )
    samples = array[0] if array.ndim == 4 and len(array) == 1 else array
    if array.dtype.kind == "f":  # its caller has scaled it
        return replace(from_samples(samples, name, levels=(0, 1)), deep=None)
    return from_samples(samples, name)


def from_samples(
    samples: NDArray[Any], name: str, notes: tuple[str, ...] = (), levels: Levels | None = None
) -> Image:
    """An image from decoded samples: grey or RGB, with or without alpha, at any bit depth.

    Args:
        levels: For samples of more than 8 bits. By default, those that suit this picture.
    """
    if samples.ndim == 2:
        samples = samples[..., None]
    if samples.ndim == 3 and samples.shape[2] > 4 and samples.shape[0] in (1, 3):
        samples = samples.transpose(1, 2, 0)
    if samples.ndim != 3 or samples.shape[2] > 4 or samples.size == 0:
        raise InputError(
            f"{name} has shape {samples.shape}, which is not one picture. Pass H x W or H x W x 3."
        )
    has_alpha = samples.shape[2] in (2, 4)
    pixels, levels = _unit_range(samples[..., :-1] if has_alpha else samples, levels)
    deep = None if samples.itemsize == 1 else DeepSamples(samples, levels, notes)
    if levels not in (*USUAL_LEVELS, (0, WHITES[-1])):
        notes += (f"Values from {levels[0]:.5g} to {levels[1]:.5g} span the scale.",)
    if has_alpha:
        pixels, alpha_notes = _flatten(pixels, _unit_range(samples[..., -1:], None)[0])
        notes += alpha_notes
    pixels = np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    return Image(pixels, notes, deep=deep)


def with_levels(image: Image, levels: Levels | None) -> Image:
    """A deep picture on the scale of a data set, or of a model of one. Others stay as they are."""
    if not (levels and image.deep) or levels == image.deep.levels:
        return image
    fresh = from_samples(image.deep.samples, "", image.deep.notes, levels)
    return replace(image, pixels=fresh.pixels, notes=fresh.notes, deep=fresh.deep)


def _unit_range(samples: NDArray[Any], levels: Levels | None) -> tuple[Pixels, Levels]:
    values = samples.astype(np.float32)
    if samples.dtype == np.uint8:
        values /= 255
        return values, (0, 255)
    finite = np.isfinite(values)
    if not finite.all():
        values[~finite] = values[finite].min() if finite.any() else 0
    black, white = levels = levels or _guess_levels(values)
    shifted = values.astype(np.float64) - black if black else values  # float32 may overflow
    return (shifted / (white - black)).clip(0, 1).astype(np.float32, copy=False), levels


def _guess_levels(values: NDArray[np.float32]) -> Levels:
    """For finite ``(H, W, C)`` values: the least bit depth that holds them, or else their range."""
    low, high = -_peak(-values), _peak(values)
    if low < 0 or high > WHITES[-1]:
        return low, high if high > low else low + 1
    if high < 2:  # floats in [0, 1] may overshoot
        return 0, max(1, high)
    steps = np.column_stack([WHITES[1:], WHITES[1:] * RAMP]).ravel()[:-1]
    return 0, float(np.interp(high, steps, np.repeat(WHITES[1:], 2)[1:]))


def _peak(values: NDArray[np.float32]) -> float:
    """The highest value, apart from hot pixels: those that are both rare and alone."""
    if min(values.shape[:2]) < LEAST_SIDE:
        return float(values.max())
    rank = values.size - 1 - values.shape[2] * int(np.ceil(OUTLIER_SHARE * values[..., 0].size))
    in_a_patch = cv2.erode(values, np.ones((2, 2), np.uint8))[1:, 1:].max()
    return float(max(in_a_patch, np.partition(values, rank, axis=None)[rank]))


def _flatten(colour: Pixels, alpha: Pixels) -> tuple[Pixels, tuple[str, ...]]:
    """Composite a transparent picture on white, or on black if it is light itself."""
    if alpha.min() == 1:
        return colour, ()
    light = float((colour.mean(2, keepdims=True) * alpha).sum()) > 0.8 * float(alpha.sum())
    flat = colour * alpha if light else colour * alpha + (1 - alpha)
    note = f"Transparent parts were filled with {'black' if light else 'white'}."
    return flat.clip(0, 1).astype(np.float32, copy=False), (note,)
