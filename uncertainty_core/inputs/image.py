"""``Image``, which every input becomes, and operations on its pixels."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from uncertainty_core.inputs.volumes.head import HeadBox

Levels = tuple[float, float]
"""The sample values that become 0 and 1."""

Mask = NDArray[np.bool_]
Pixels = NDArray[np.float32]
Box = tuple[float, float, float, float]
"""Top, left, bottom and right, measured from an image's corner in its pixels."""

Samples = NDArray[Any]


@dataclass(frozen=True)
class Crop:
    """The ``box`` that a fitted image covers in an original of ``size``. It may reach outside."""

    size: tuple[int, int]
    box: Box

    def lay(
        self, values: NDArray[Any], size: tuple[int, int] | None = None, outside: float = np.nan
    ) -> Pixels:
        """A map of the fitted image on the original's grid, or on one of ``size``.

        A map of integers holds labels, so it is not interpolated.
        """
        size = size or self.size
        zoom = np.divide(size, self.size)
        start, end = np.reshape(self.box, (2, 2)) * zoom
        rows, columns = (
            ((np.arange(side) + 0.5 - low) * count / (high - low) - 0.5).astype(np.float32)
            for side, low, high, count in zip(size, start, end, values.shape, strict=True)
        )
        step = (end - start) / values.shape
        matrix = np.array([[1 / step[1], 0, columns[0]], [0, 1 / step[0], rows[0]]])
        blending = cv2.INTER_NEAREST if values.dtype.kind in "iu" else cv2.INTER_LINEAR
        values, flags = values.astype(np.float32), blending | cv2.WARP_INVERSE_MAP
        laid = cv2.warpAffine(values, matrix, size[::-1], None, flags, cv2.BORDER_REPLICATE)
        laid[(rows < -0.5) | (rows > values.shape[0] - 0.5)] = outside
        laid[:, (columns < -0.5) | (columns > values.shape[1] - 0.5)] = outside
        return laid.astype(np.float32, copy=False)


@dataclass(frozen=True)
class SlicePosition:
    """Where a slice lies in its volume. Only the first two differ between its slices.

    Attributes:
        area: Its tissue, as a share of the volume's largest cross-section.
        depth: Millimetres below the top of the head, if the volume holds a whole one.
        pixel_mm: The side of a pixel, if the slice is axial and its size is known.
        centre: The row and column in the middle of the volume's tissue.
        level: The brightness of its bright tissue, in [0, 1].
    """

    area: float
    depth: float | None
    pixel_mm: float | None
    centre: tuple[float, float]
    level: float
    head: HeadBox

    @property
    def blank(self) -> bool:
        """Whether the slice holds next to no tissue."""
        return self.area <= 0.05


@dataclass(frozen=True, eq=False)
class DeepSamples:
    """Samples of more than 8 bits, the ``levels`` that they are shown by, and earlier notes."""

    samples: NDArray[Any]
    levels: Levels
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Image:
    """A picture as a viewer would show it.

    Attributes:
        pixels: float32 in [0, 1], ``(H, W)`` or ``(H, W, 3)``, read-only.
        notes: What was done to get here that the user may not expect, a sentence each.
        place: For a slice of a volume.
        crop: For an image that has been fitted to a model.
        medical: Whether it came from a scan, or was fitted to a model of scans.
        warnings: Why an answer about it may mean nothing, a sentence each.
        reduced_from: The file's height and width, if it was decoded at less.
        burned_in: Whether its header declares text in the pixels.
        deep: What the pixels were made from, so that a model can read them on its own scale.
    """

    pixels: Pixels
    notes: tuple[str, ...] = ()
    place: SlicePosition | None = None
    crop: Crop | None = None
    medical: bool = False
    warnings: tuple[str, ...] = ()
    reduced_from: tuple[int, int] | None = None
    burned_in: bool = False
    deep: DeepSamples | None = None

    def __post_init__(self) -> None:
        self.pixels.setflags(write=False)

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.pixels.shape[0], self.pixels.shape[1]

    def crop_of(self, box: Box) -> Crop:
        """Where a ``box`` of these pixels lies in the whole picture."""
        if self.reduced_from is None:
            return Crop(self.size, box)
        zoom = np.tile(np.divide(self.reduced_from, self.size), 2)
        top, left, bottom, right = np.round(zoom * box, 6).tolist()
        return Crop(self.reduced_from, (top, left, bottom, right))

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the shape and the pixels."""
        digest = hashlib.sha256(str(self.pixels.shape).encode())
        digest.update(np.ascontiguousarray(self.pixels).data)
        return digest.hexdigest()


def as_fitted(pixels: Pixels) -> Image:
    """What was made from fitted images, marked so that it is not cropped a second time."""
    height, width = pixels.shape[:2]
    return Image(pixels, crop=Crop((height, width), (0, 0, height, width)))


def to_bytes(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Pixels in [0, 1] as 8-bit values."""
    return np.rint(pixels * 255).astype(np.uint8)


def resize(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Stretch to ``size`` (height, width), averaging on the way down so that nothing aliases."""
    smaller = (min(size[0], pixels.shape[0]), min(size[1], pixels.shape[1]))
    for target, method in ((smaller, cv2.INTER_AREA), (size, cv2.INTER_LINEAR)):
        if pixels.shape[:2] != target:
            resized = cv2.resize(pixels, target[::-1], interpolation=method)
            pixels = resized.clip(0, 1).astype(np.float32, copy=False)
    return pixels


def shrink(pixels: Pixels, side: int) -> Pixels:
    """``pixels`` in proportion, with neither side longer than ``side``."""
    scale = min(1, side / max(pixels.shape[:2]))
    height, width = (max(1, round(length * scale)) for length in pixels.shape[:2])
    return resize(pixels, (height, width))


def to_grey(pixels: Pixels) -> Pixels:
    """Rec. 601 luma, arranged so that a grey picture saved as RGB comes back bit for bit."""
    if pixels.ndim == 2:
        return pixels
    red, green, blue = pixels[..., 0], pixels[..., 1], pixels[..., 2]
    return green + np.float32(0.299) * (red - green) + np.float32(0.114) * (blue - green)
