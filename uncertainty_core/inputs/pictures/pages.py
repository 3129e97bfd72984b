"""Decode a picture file's pages: by Pillow, or by OpenCV or tifffile where it misreads them."""

import math
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import IO, Any

import cv2
import numpy as np
import PIL.Image
from PIL import ImageOps, JpegImagePlugin

from uncertainty_core.errors import InputError
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.arrays import from_samples
from uncertainty_core.inputs.file import File, damage_error, reading
from uncertainty_core.inputs.formats import FILE_FORMATS
from uncertainty_core.inputs.image import Image, Samples
from uncertainty_core.inputs.pictures import colour
from uncertainty_core.inputs.pictures.tiff import Tiff, has_grey_channels

_ORIENTATION, _PROFILE = 0x0112, 0x8773
_DEEP_COLOUR = (b"\x10\x02", b"\x10\x04", b"\x10\x06")  # a PNG's bit depth and colour type
_WHITE_IS_ZERO, _GREY_OR_RGB, _PALETTE = 0, (0, 1, 2), 3  # of PhotometricInterpretation
_PLANAR, _JPEG = 2, 7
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
    reduced: Callable[[int], tuple[Samples, tuple[int, int]]] | None = None
    negatives: Container[int] = ()


@contextmanager
def open_pages(file: File) -> Iterator[Pages]:
    """Read no more than the header, until a page is asked for."""
    with file.open() as stream:
        head = stream.read(26)
        colour.check_hdr_header(stream, file.name)
        tiff = Tiff(stream, file.name) if head.startswith((b"II", b"MM")) else None
        if head.startswith(b"\x89PNG") and head[24:] in _DEEP_COLOUR:
            yield _opencv_pages(stream, head, file.name)
        elif tiff and _pillow_misreads(tiff):
            yield _tifffile_pages(tiff, file.name)
        else:
            with _open(stream, head, file.name) as picture:
                yield _pillow_pages(picture, tiff, file.name)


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
            colour.check_hdr_header(unread, name)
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


def _pillow_pages(picture: PIL.Image.Image, tiff: Tiff | None, name: str) -> Pages:
    numbers = [x.page.index for x in tiff.planes] if tiff else range(_page_count(picture))

    def turn_to(page: int) -> PIL.Image.Image:
        if page or tiff:  # a HEIC opens on its main picture, which need not be the first
            picture.seek(numbers[page])
        return picture

    size = turn_to(0).height, picture.width
    _check_size(picture, name)
    is_plain = picture.format in REDUCIBLE and not picture.mode.startswith(("I", "F"))
    is_large = is_plain and size[0] * size[1] > LARGE_PIXELS
    reduced = partial(_reduced, picture, name) if is_large else None
    return Pages(len(numbers), size, lambda page: _samples(turn_to(page), name), tiff, reduced)


def _check_size(picture: PIL.Image.Image, name: str) -> None:
    is_jpeg = isinstance(picture, JpegImagePlugin.JpegImageFile)
    most = limits.MAX_JPEG_PIXELS if is_jpeg else limits.MAX_PIXELS
    limits.check_picture(name, picture.height, picture.width, most)


def _open(stream: IO[bytes], head: bytes, name: str) -> PIL.Image.Image:
    stream.seek(0)
    formats = [each.pillow for each in FILE_FORMATS if each.pillow]
    if head[4:8] == b"ftyp":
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
        raise damage_error(name, "its header is incomplete") from error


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
    return colour.to_srgb(picture, picture.info.get("icc_profile"), name)


def _reduced(picture: PIL.Image.Image, name: str, factor: int) -> tuple[Samples, tuple[int, int]]:
    """Box-downsample while the values are still bytes. A JPEG is decoded at a smaller scale."""
    width, height = picture.size
    size = max(1, width // factor), max(1, height // factor)
    _, box = picture.draft(None, size) or (None, None)
    orientation = picture.getexif().get(_ORIENTATION, 1)
    if picture.mode in ("1", "P") or "transparency" in picture.info:
        picture = picture.convert(colour.plain_mode(picture))
    small = _samples(picture.resize(size, PIL.Image.Resampling.BOX, box), name)
    return small, (width, height) if orientation in (5, 6, 7, 8) else (height, width)


def _opencv_pages(stream: IO[bytes], head: bytes, name: str) -> Pages:
    """A 16-bit PNG with colour or alpha, of which Pillow would keep only 8 bits."""
    width, height = int.from_bytes(head[16:20]), int.from_bytes(head[20:24])
    limits.check_picture(name, height, width)
    header = PIL.Image.open(stream, formats=["PNG"])

    def read(page: int) -> Samples:
        stream.seek(0)
        content = np.frombuffer(stream.read(limits.MAX_BYTES), np.uint8)
        if (samples := cv2.imdecode(content, cv2.IMREAD_UNCHANGED)) is None:
            raise ValueError("its pixels cannot be decoded")
        channels = [0, 3] if head[25] == 4 else [2, 1, 0, 3][: samples.shape[2]]  # of BGRA
        upright = _upright(samples[..., channels], header.getexif().get(_ORIENTATION))
        return colour.deep_to_srgb(upright, header.info.get("icc_profile"), name)

    return Pages(1, (height, width), read)


def _pillow_misreads(tiff: Tiff) -> bool:
    """It does so with more than 8 bits, and with several planes in one page."""
    first = tiff.planes[0].page
    is_deep = first.bitspersample >= 16 and first.photometric in _GREY_OR_RGB
    is_hidden = any(x.series is not None or x.page.is_subifd for x in tiff.planes)
    return is_deep or is_hidden or has_grey_channels(first)


def _tifffile_pages(tiff: Tiff, name: str) -> Pages:
    planes, profile = tiff.planes, tiff.planes[0].page.tags.valueof(_PROFILE)
    limits.check_picture(name, *planes[0].size)

    @lru_cache(1)
    def whole(series: Any) -> Samples:
        limits.check_bytes(name, series.nbytes)
        return np.asarray(series.asarray())

    def read(number: int) -> Samples:
        plane, page = planes[number], planes[number].page
        limits.check_picture(name, *plane.size)
        if plane.series is None and page.samplesperpixel > 4:
            raise ValueError(f"it has {page.samplesperpixel} channels, where a picture has 1 to 4")
        if page.photometric > _PALETTE and page.compression != _JPEG:
            raise InputError(f"{name} is a stack in CMYK, Lab or YCbCr. Convert it to RGB.")
        if plane.series is None:
            samples = page.asarray()
        else:
            samples = whole(plane.series).reshape(plane.shape)[plane.at].copy()
        if page.planarconfig == _PLANAR and samples.size > math.prod(plane.size):
            samples = np.moveaxis(samples.reshape(-1, *plane.size), 0, -1)
        samples = samples.reshape(*plane.size, -1)
        samples = samples[..., 0] if samples.shape[2] == 1 else samples
        if page.photometric == _PALETTE and page.bitspersample <= 8:
            samples = (page.colormap.T // 256).astype(np.uint8)[samples]
        return colour.deep_to_srgb(
            _upright(samples, page.tags.valueof(_ORIENTATION)), profile, name
        )

    negatives = {n for n, x in enumerate(planes) if x.page.photometric == _WHITE_IS_ZERO}
    return Pages(len(planes), planes[0].size, read, tiff, negatives=negatives)


def _upright(samples: Samples, orientation: int | None) -> Samples:
    """Undo an EXIF orientation: 2 to 4 mirror or turn the picture, and 5 to 8 also transpose it."""
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return samples[::rows, ::columns]
