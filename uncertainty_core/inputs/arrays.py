"""From raw samples of any depth and layout to an ``Image``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.image import Image, Pixels

IF_NORMALISED = "If they are normalised for the network, pass preprocessed=True, with mean and std."
ROUNDING = 0.02  # of the range; bfloat16 and bicubic resizing overshoot a little


def as_array(values: Any) -> NDArray[Any]:
    """Also of a tensor that requires gradients, is on a GPU, or is in bfloat16."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    return np.asarray(values)


def from_normalised(values: Any, mean: Sequence[float], std: Sequence[float]) -> Image:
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
    pixels = np.ascontiguousarray(pixels.clip(0, 1), np.float32)
    return Image(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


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
        array = array.clip(0, 1)
    return from_samples(array[0] if array.ndim == 4 and len(array) == 1 else array, name)


def from_samples(samples: NDArray[Any], name: str, notes: tuple[str, ...] = ()) -> Image:
    """An image from decoded samples: grey or RGB, with or without alpha, at any bit depth."""
    if samples.ndim == 2:
        samples = samples[..., None]
    if samples.ndim == 3 and samples.shape[2] > 4 and samples.shape[0] in (1, 3):
        samples = samples.transpose(1, 2, 0)
    if samples.ndim != 3 or samples.shape[2] > 4 or samples.size == 0:
        raise InputError(
            f"{name} has shape {samples.shape}, which is not one picture. Pass H x W or H x W x 3."
        )
    has_alpha = samples.shape[2] in (2, 4)
    pixels, scale_notes = _unit_range(samples[..., :-1] if has_alpha else samples)
    notes += scale_notes
    if has_alpha:
        pixels, alpha_notes = _flatten(pixels, _unit_range(samples[..., -1:])[0])
        notes += alpha_notes
    return Image(np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), notes)


def _unit_range(samples: NDArray[Any]) -> tuple[Pixels, tuple[str, ...]]:
    values = samples.astype(np.float32)
    if samples.dtype == np.uint8:
        values /= 255
        return values, ()
    finite = np.isfinite(values)
    if not finite.all():
        values[~finite] = values[finite].min() if finite.any() else 0
    low, high = float(values.min()), float(values.max())
    if low >= 0 and high <= 1:
        return values, ()
    if low >= 0 and high < 2**16:
        # Scanners and microscopes keep 10, 12 or 14 bits in 16, which would otherwise look black.
        bits = next(bits for bits in (8, 10, 12, 14, 16) if high <= 2**bits - 1 or bits == 16)
        note = () if bits == 16 else (f"Read as {bits}-bit data, going by its brightest value.",)
        return np.minimum(values / np.float32(2**bits - 1), np.float32(1)), note
    stretched = (values.astype(np.float64) - low) / ((high - low) or 1)
    return stretched.astype(np.float32), (f"Values from {low:.4g} to {high:.4g} span the scale.",)


def _flatten(colour: Pixels, alpha: Pixels) -> tuple[Pixels, tuple[str, ...]]:
    """Lay a transparent picture on white, or on black where white would swallow it."""
    if alpha.min() == 1:
        return colour, ()
    light = float((colour.mean(2, keepdims=True) * alpha).sum()) > 0.8 * float(alpha.sum())
    flat = colour * alpha if light else colour * alpha + (1 - alpha)
    note = f"Transparent parts were filled with {'black' if light else 'white'}."
    return flat.clip(0, 1).astype(np.float32, copy=False), (note,)
