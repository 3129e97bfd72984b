"""PNG and TIFF that Pillow would misread: colour of over 8 bits, or many planes in one page."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from uncertainty_core.errors import InputError
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.pictures.tiff import Tiff
from uncertainty_core.inputs.pictures.tiff_series import has_grey_channels

Samples = NDArray[Any]

_ORIENTATION, _PROFILE = 0x0112, 0x8773
_WHITE_IS_ZERO, _GREY_OR_RGB, _PALETTE = 0, (0, 1, 2), 3  # of PhotometricInterpretation
_PLANAR, _JPEG = 2, 7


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
    return _tiff(name, tiff) if tiff else None


def _png(stream: IO[bytes], name: str, grey: bool) -> DeepPicture:
    stream.seek(16)
    width, height = (int.from_bytes(stream.read(4)) for _ in range(2))
    limits.check_picture(name, height, width)
    header = PIL.Image.open(stream, formats=["PNG"])

    def read(page: int) -> Samples:
        stream.seek(0)
        content = np.frombuffer(stream.read(limits.MAX_BYTES), np.uint8)
        if (samples := cv2.imdecode(content, cv2.IMREAD_UNCHANGED)) is None:
            raise ValueError("its pixels cannot be decoded")
        samples = samples[..., [2, 1, 0, 3][: samples.shape[2]]]
        return _upright(samples[..., 2:] if grey else samples, header.getexif().get(_ORIENTATION))

    return DeepPicture(1, (height, width), read, header.info.get("icc_profile"))


def _tiff(name: str, tiff: Tiff) -> DeepPicture | None:
    planes, first = tiff.planes, tiff.planes[0].page
    is_deep = first.bitspersample >= 16 and first.photometric in _GREY_OR_RGB
    is_hidden = any(x.series is not None or x.page.is_subifd for x in planes)
    if not (is_deep or is_hidden or has_grey_channels(first)):
        return None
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
        samples = page.asarray() if plane.series is None else plane.out_of(whole(plane.series))
        if page.planarconfig == _PLANAR and samples.size > math.prod(plane.size):
            samples = np.moveaxis(samples.reshape(-1, *plane.size), 0, -1)
        samples = samples.reshape(*plane.size, -1)
        samples = samples[..., 0] if samples.shape[2] == 1 else samples
        if page.photometric == _PALETTE and page.bitspersample <= 8:
            samples = (page.colormap.T // 256).astype(np.uint8)[samples]
        return _upright(samples, page.tags.valueof(_ORIENTATION))

    negatives = frozenset(n for n, x in enumerate(planes) if x.page.photometric == _WHITE_IS_ZERO)
    return DeepPicture(len(planes), planes[0].size, read, first.tags.valueof(_PROFILE), negatives)


def _upright(samples: Samples, orientation: int | None) -> Samples:
    """Undo an EXIF orientation: 2 to 4 mirror or turn the picture, and 5 to 8 also transpose it."""
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return samples[::rows, ::columns]
