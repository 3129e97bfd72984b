"""Ordinary picture files, decoded by Pillow and told apart by content."""

import io
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import ImageCms, ImageOps

from uncertainty_core.errors import InputError, reason
from uncertainty_core.inputs.arrays import from_samples
from uncertainty_core.inputs.image import Image

# Pillow knows many more, some of which (EPS) start other programs.
FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "PPM")
SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".ppm", ".pgm"}
)
MAX_PIXELS = 80_000_000

_REMEDY = "Use a PNG, JPEG, WebP, BMP or TIFF picture."
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"RIFF", b"II*\0", b"MM\0*", b"GIF8")


def decode_picture(content: bytes, name: str) -> Image:
    """The picture in ``content``; ``name`` is what messages call it."""
    if not content:
        raise InputError(f"{name} is empty. {_REMEDY}")
    try:
        picture = PIL.Image.open(io.BytesIO(content), formats=FORMATS)
    except PIL.Image.DecompressionBombError as error:
        raise _too_large(name) from error
    except PIL.UnidentifiedImageError as error:
        if content.startswith(_SIGNATURES):
            raise _damaged(name, "its header is incomplete") from error
        raise InputError(f"{name} is not a picture that Doubtmap can read. {_REMEDY}") from error
    except Exception as error:  # decoders raise whatever the damage happens to trip
        raise _damaged(name, reason(error)) from error
    with picture:
        return from_pillow(picture, name)


def from_pillow(picture: PIL.Image.Image, name: str) -> Image:
    """A Pillow image, upright and in sRGB."""
    if picture.width * picture.height > MAX_PIXELS:
        raise _too_large(name)
    try:
        # A phone's JPEG carries its depth map or preview as a second frame.
        frames = 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)
        samples = _samples(ImageOps.exif_transpose(picture))
    except Exception as error:
        raise _damaged(name, reason(error)) from error
    notes = (f"Page {picture.tell() + 1} of {frames} is shown.",) if frames > 1 else ()
    return from_samples(samples, name, notes)


def _samples(picture: PIL.Image.Image) -> NDArray[Any]:
    if picture.mode.startswith(("I", "F")):
        return np.asarray(picture)
    alpha = "A" if picture.has_transparency_data else ""
    if picture.mode in ("1", "L", "LA"):
        return np.asarray(picture.convert("L" + alpha))
    return np.asarray(_in_srgb(picture, "RGB" + alpha))


def _in_srgb(picture: PIL.Image.Image, mode: str) -> PIL.Image.Image:
    profile = picture.info.get("icc_profile")
    if profile:
        source = picture if picture.mode == "CMYK" else picture.convert(mode)
        try:
            converted = ImageCms.profileToProfile(
                source, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode=mode
            )
        except ImageCms.PyCMSError:
            converted = None  # viewers ignore a broken profile too
        if converted is not None:
            return converted
    return picture.convert(mode)


def _damaged(name: str, cause: str) -> InputError:
    return InputError(f"{name} is cut short or damaged ({cause}). Save or copy it again.")


def _too_large(name: str) -> InputError:
    return InputError(f"{name} has over {MAX_PIXELS // 10**6} megapixels. Shrink or crop it.")
