"""PNG and TIFF of 16 bits and more, whose colour Pillow would cut to its top 8 bits, or refuse."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from uncertainty_core.inputs import limits
from uncertainty_core.inputs.pictures.tiff import Tiff, has_grey_channels

Samples = NDArray[Any]

_ORIENTATION, _PROFILE = 0x0112, 0x8773
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = range(3)


@dataclass(frozen=True)
class DeepPicture:
    """``read`` leaves the pages among ``negatives``, in which zero is white, as they are stored."""

    count: int
    size: tuple[int, int]
    read: Callable[[int], Samples]
    profile: bytes | None
    negatives: frozenset[int] = frozenset()


def open_deep(stream: IO[bytes], name: str, tiff: Tiff | None) -> DeepPicture | None:
    """The picture in ``stream``, unless Pillow does it justice."""
    stream.seek(0)
    head = stream.read(26)
    stream.seek(0)
    if head.startswith(b"\x89PNG") and head[24:] in (b"\x10\x02", b"\x10\x04", b"\x10\x06"):
        return _png(stream, name, grey=head[25] == 4)
    return _tiff(stream, name, tiff) if tiff else None


def _png(stream: IO[bytes], name: str, grey: bool) -> DeepPicture:
    stream.seek(16)
    width, height = (int.from_bytes(stream.read(4)) for _ in range(2))
    limits.check_picture(name, height, width)
    header = PIL.Image.open(stream, formats=["PNG"])

    def read(page: int) -> Samples:
        samples = _through_opencv(stream, page)
        return _upright(samples[..., 2:] if grey else samples, header.getexif().get(_ORIENTATION))

    return DeepPicture(1, (height, width), read, header.info.get("icc_profile"))


def _tiff(stream: IO[bytes], name: str, tiff: Tiff) -> DeepPicture | None:
    pages = [tiff.pages[part.page] for part in tiff.parts]
    first = pages[0]
    is_deep = first.bitspersample >= 16 or has_grey_channels(first)
    if not is_deep or first.photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
        return None
    limits.check_picture(name, first.imagelength, first.imagewidth)
    read = partial(_tiff_page, stream, name, tiff)
    size = first.imagelength, first.imagewidth
    negatives = frozenset(n for n, page in enumerate(pages) if page.photometric == _WHITE_IS_ZERO)
    return DeepPicture(len(pages), size, read, first.tags.valueof(_PROFILE), negatives)


def _tiff_page(stream: IO[bytes], name: str, tiff: Tiff, number: int) -> Samples:
    part = tiff.parts[number]
    page = tiff.pages[part.page]
    limits.check_picture(name, page.imagelength * page.imagedepth, page.imagewidth)
    if part.channel is not None:
        limits.check_volume(name, page.samplesperpixel, page.imagelength, page.imagewidth)
    elif page.samplesperpixel > 4:
        raise ValueError(f"it has {page.samplesperpixel} channels, where a picture has 1 to 4")
    try:
        samples = page.asarray()
    except (ValueError, ImportError):  # tifffile by itself lacks LZW, among others
        if part.channel is not None:  # OpenCV would blend them
            raise
        return _through_opencv(stream, part.page)
    samples = np.moveaxis(samples, 0, -1) if page.axes.startswith("S") else samples
    samples = samples if part.channel is None else samples[..., part.channel].copy()
    return _upright(samples, page.tags.valueof(_ORIENTATION))


def _through_opencv(stream: IO[bytes], page: int) -> Samples:
    stream.seek(0)
    content = np.frombuffer(stream.read(limits.MAX_BYTES), np.uint8)
    found, pages = cv2.imdecodemulti(content, cv2.IMREAD_UNCHANGED, None, (page, page + 1))
    if not found:
        raise ValueError("its pixels cannot be decoded")
    samples = pages[0]
    return samples if samples.ndim == 2 else samples[..., [2, 1, 0, 3][: samples.shape[2]]]


def _upright(samples: Samples, orientation: int | None) -> Samples:
    """Undo an EXIF orientation: 2 to 4 mirror or turn the picture, and 5 to 8 also transpose it."""
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return samples[::rows, ::columns]
