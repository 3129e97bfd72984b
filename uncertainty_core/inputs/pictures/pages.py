"""Ordinary picture files, decoded by Pillow."""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageCms, ImageOps, JpegImagePlugin

from uncertainty_core.inputs import limits
from uncertainty_core.inputs.arrays import from_samples
from uncertainty_core.inputs.file import File, damaged, reading
from uncertainty_core.inputs.formats import FILE_FORMATS
from uncertainty_core.inputs.image import Image, to_bytes
from uncertainty_core.inputs.pictures import hdr
from uncertainty_core.inputs.pictures.deep import Samples, open_deep
from uncertainty_core.inputs.pictures.tiff import Tiff

LARGE_PIXELS, REDUCED_PIXELS = 16_000_000, 700_000  # no model or screen sees more than the second
REDUCIBLE = {"JPEG", "PNG", "WEBP", "BMP", "HEIF"}
HUGE_FACTOR = 4  # for a JPEG that is too large to hold; its decoder skips the rest


@dataclass(frozen=True)
class Pages:
    """An open picture file. ``read`` decodes a page, upright and in sRGB, at its own bit depth.

    Attributes:
        reduced: For a very large picture: decodes it with each side divided by a factor. Its
            whole size is given too.
        negatives: The pages that ``read`` gives with zero for white.
    """

    count: int
    size: tuple[int, int]
    read: Callable[[int], Samples]
    tiff: Tiff | None = None
    negatives: frozenset[int] = frozenset()
    reduced: Callable[[int], tuple[Samples, tuple[int, int]]] | None = None


@contextmanager
def open_pages(file: File) -> Iterator[Pages]:
    """Read no more than the header, until a page is asked for."""
    with file.open() as stream:
        hdr.check_header(stream, file.name)
        stream.seek(0)
        tiff = Tiff(stream, file.name) if stream.read(2) in (b"II", b"MM") else None
        if deep := open_deep(stream, file.name, tiff):
            yield Pages(
                deep.count,
                deep.size,
                lambda page: _managed(deep.read(page), deep.profile, file.name),
                tiff,
                deep.negatives,
            )
            return
        with _open(stream, file.name) as picture:
            numbers = [x.page.index for x in tiff.planes] if tiff else range(_page_count(picture))

            def turn_to(page: int) -> PIL.Image.Image:
                if page or tiff:  # a HEIC opens on its main picture, which need not be the first
                    picture.seek(numbers[page])
                return picture

            size = turn_to(0).height, picture.width
            _check_size(picture, file.name)
            is_plain = picture.format in REDUCIBLE and not picture.mode.startswith(("I", "F"))
            is_large = is_plain and size[0] * size[1] > LARGE_PIXELS
            yield Pages(
                len(numbers),
                size,
                lambda page: _samples(turn_to(page), file.name),
                tiff,
                reduced=partial(_reduced, picture, file.name) if is_large else None,
            )


def first_page(
    file: File, may_reduce: bool = False
) -> tuple[Samples, tuple[str, ...], tuple[int, int] | None]:
    """The samples that a viewer would open on; a note if there are more; the size, if reduced."""
    with open_pages(file) as pages:
        notes, count = _page_note(0, pages.count), math.prod(pages.size)
        if pages.reduced and may_reduce:
            samples, size = pages.reduced(int((count / REDUCED_PIXELS) ** 0.5))
            return samples, notes, size
        if pages.reduced and count > limits.MAX_PIXELS:
            samples, size = pages.reduced(HUGE_FACTOR)
            return samples, (*notes, reduction_note(size)), size
        samples = pages.read(0)
        return samples.max() - samples if 0 in pages.negatives else samples, notes, None


def from_pillow(picture: PIL.Image.Image, name: str) -> Image:
    """A Pillow image, upright and in sRGB."""
    with reading(name):
        notes = _page_note(picture.tell(), _page_count(picture))
        _check_size(picture, name)
        if picture.format in ("PNG", "AVIF", "HEIF") and (unread := getattr(picture, "fp", None)):
            hdr.check_header(unread, name)
        if picture.width * picture.height <= limits.MAX_PIXELS:
            return from_samples(_samples(picture, name), name, notes)
        picture.load()  # or the caller's own picture would shrink
        samples, size = _reduced(picture, name, HUGE_FACTOR)
        return replace(from_samples(samples, name, (reduction_note(size),)), reduced_from=size)


def reduction_note(size: tuple[int, int]) -> str:
    return (
        f"The photo has {size[1]:,} x {size[0]:,} pixels, over {limits.MAX_PIXELS // 10**6} "
        f"megapixels, so it was read at reduced size: 1/{HUGE_FACTOR} of each side."
    )


def _check_size(picture: PIL.Image.Image, name: str) -> None:
    is_jpeg = isinstance(picture, JpegImagePlugin.JpegImageFile)
    most = limits.MAX_JPEG_PIXELS if is_jpeg else limits.MAX_PIXELS
    limits.check_picture(name, picture.height, picture.width, most)


def _open(stream: IO[bytes], name: str) -> PIL.Image.Image:
    stream.seek(0)
    head = stream.read(8)
    stream.seek(0)
    formats = [each.pillow for each in FILE_FORMATS if each.pillow]
    if head.endswith(b"ftyp"):
        import pi_heif

        pi_heif.register_heif_opener()
        formats.append("HEIF")
    try:
        if head.startswith(b"\xff\xd8"):  # ``open`` has a lower limit, which the process shares
            return JpegImagePlugin.JpegImageFile(stream)
        return PIL.Image.open(stream, formats=formats)
    except PIL.Image.DecompressionBombError as error:
        raise limits.too_many_pixels(name) from error
    except (PIL.UnidentifiedImageError, SyntaxError) as error:
        raise damaged(name, "its header is incomplete") from error


def _page_count(picture: PIL.Image.Image) -> int:
    # A phone's JPEG carries its depth map or preview as a second frame.
    return 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)


def _page_note(page: int, count: int) -> tuple[str, ...]:
    return (f"Page {page + 1} of {count} is shown.",) if count > 1 else ()


def _samples(picture: PIL.Image.Image, name: str) -> Samples:
    limits.check_picture(name, picture.height, picture.width)
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):
        return np.asarray(picture)
    return _in_srgb(picture, picture.info.get("icc_profile"), name)


def _reduced(picture: PIL.Image.Image, name: str, factor: int) -> tuple[Samples, tuple[int, int]]:
    """By means over blocks, while the values are still bytes. A JPEG skips its finest detail."""
    width, height = picture.size
    size = max(1, width // factor), max(1, height // factor)
    _, box = picture.draft(None, size) or (None, None)
    orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    if picture.mode in ("1", "P") or "transparency" in picture.info:
        picture = picture.convert(_plain_mode(picture))
    small = _samples(picture.resize(size, PIL.Image.Resampling.BOX, box), name)
    return small, (width, height) if orientation in (5, 6, 7, 8) else (height, width)


def _managed(samples: Samples, profile: bytes | None, name: str) -> Samples:
    """Deep colour under its profile. Pillow manages only 8 bits, which is all that is shown."""
    if not profile or samples.ndim == 2:
        return samples
    hdr.check_range(samples, name)
    return _in_srgb(PIL.Image.fromarray(to_bytes(from_samples(samples, "").pixels)), profile, name)


def _plain_mode(picture: PIL.Image.Image) -> str:
    colours = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    return f"{colours}A" if picture.has_transparency_data else colours


def _in_srgb(picture: PIL.Image.Image, profile: bytes | None, name: str) -> Samples:
    mode = _plain_mode(picture)
    grey = mode.startswith("L")
    plain = picture if picture.mode == mode else picture.convert(mode)
    if profile:
        hdr.check_profile(profile, name)
        source = picture if picture.mode == "CMYK" else plain.convert(mode.removesuffix("A"))
        try:
            managed = ImageCms.profileToProfile(
                source, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
        except ImageCms.PyCMSError:
            managed = None  # viewers ignore a broken profile too
        if managed is not None:
            managed = managed.getchannel("G") if grey else managed
            if mode.endswith("A"):
                managed.putalpha(plain.getchannel("A"))
            plain = managed
    return np.asarray(plain)
