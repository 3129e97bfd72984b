"""A stack of slices on one scale of brightness, and where it lies in the patient."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property
from typing import Any, overload

import cv2
import numpy as np
from numpy.typing import NDArray

from uncertainty_core.inputs.image import Image, Pixels, SlicePosition, resize, shrink, to_grey
from uncertainty_core.inputs.limits import MAX_SIDE
from uncertainty_core.inputs.volumes.grid import VoxelGrid
from uncertainty_core.inputs.volumes.head import find_head

Window = tuple[float, float]
"""The values shown as black and as white."""

TISSUE = 0.12  # of the scale; above it, a voxel is neither air nor noise
WHOLE_HEAD_MM = 100
SOFT_TISSUE = (-160, 240)
SAMPLED_VOXELS = 4_000_000
SAMPLED_SLICES = 48


@dataclass(frozen=True, repr=False, slots=True)
class SourceImage:
    """One plane of the series. ``frame`` counts from 1, and is for multi-frame files only."""

    sop_class: str
    sop_instance: str
    frame: int | None
    position: tuple[float, ...]


@dataclass(frozen=True, repr=False, eq=False)
class SourceSeries:
    """What a volume keeps of its DICOM headers, valid or not, so that an export joins its study.

    This names the patient, and only the DICOM export may write it anywhere. It is plain data
    without a ``repr``, so that holding it loads no pydicom and printing it shows nothing.

    Attributes:
        identifiers: By DICOM keyword, and empty where the header has none.
        images: In the order of the geometry's last axis.
        orientation: The six direction cosines, if there are any.
        pixel_spacing: Between rows and between columns, if known.
        obstacle: Why nothing can be laid on these images, as a sentence.
    """

    identifiers: Mapping[str, str]
    images: tuple[SourceImage, ...]
    orientation: tuple[float, ...]
    pixel_spacing: tuple[float, ...]
    thickness: float
    obstacle: str | None

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(ascii(astuple(self)).encode()).hexdigest()


@dataclass(frozen=True, eq=False)
class Volume:
    """A scan. ``slices`` is public; the rest may change.

    Attributes:
        values: ``(slices, H, W)`` or ``(slices, H, W, 3)``, in the file's units, white high.
        scale: The one window through which every slice is given to a model.
        spacing: Between slices, rows and columns: millimetres if there is a ``geometry``.
        geometry: Where the file's own voxels are, if it says.
        window: The header's, which only sets the first view.
        tags: Technical facts from the header, and nothing about the patient.
        burned_in: Whether the header declares text in the pixels.
        notes: What the user may not expect, a sentence each, never with a file's name.
    """

    values: NDArray[Any] = field(repr=False)
    scale: Window
    spacing: tuple[float, float, float] = (1, 1, 1)
    geometry: VoxelGrid | None = field(default=None, repr=False)
    window: Window | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    burned_in: bool = False
    notes: tuple[str, ...] = ()
    _origin: SourceSeries | None = field(default=None, repr=False)  # it names the patient

    def __len__(self) -> int:
        return len(self.values)

    @property
    def shape(self) -> tuple[int, ...]:
        """Slices, rows and columns, as they are stored."""
        return self.values.shape[:3]

    @property
    def is_axial(self) -> bool:
        """Whether the slices are known to be axial, inferior first, and seen from the feet."""
        return self.geometry is not None and self.geometry.is_axial

    @cached_property
    def is_in_hounsfield_units(self) -> bool:
        """Whether its air is at about −1,000, as a CT's is."""
        middle = self.values[len(self) // 2]
        return bool(((middle > -1100) & (middle < -900)).mean() > 0.05)

    @property
    def first_window(self) -> Window:
        """What a viewer starts with. A CT with none of its own gets that for soft tissue."""
        return self.window or (SOFT_TISSUE if self.is_in_hounsfield_units else self.scale)

    @property
    def slices(self) -> Sequence[Image]:
        """The images, with square pixels. Each is made when it is asked for."""
        return _Slices(self)

    @cached_property
    def size(self) -> tuple[int, int]:
        """A slice's height and width once its pixels are square."""
        return square_size(self.values.shape[1:3], self.spacing[1:])

    def shown(self, index: int, window: Window) -> Pixels:
        """One slice through ``window``."""
        return resize(windowed(self.values[index], window), self.size)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the values alone. Saved reviews are filed under it, so it must not change."""
        digest = hashlib.sha256(str(self.values.shape).encode())
        for plane in self.values:
            digest.update(np.ascontiguousarray(plane + np.float32(0), "<f4").data)  # −0 + 0 = 0
        return digest.hexdigest()

    @cached_property
    def apparent_step(self) -> float:
        """Between slices, by the anatomy, which changes about as fast along them as across."""
        extent = max(np.multiply(self.shape[1:], self.spacing[1:]))
        side = max(64, round(extent))  # so that a pixel is about a millimetre or more
        planes = (to_grey(shrink(self.shown(x, self.scale), side)) for x in range(len(self)))
        stack = np.stack([cv2.GaussianBlur(plane, (0, 0), 1.5) for plane in planes])
        if min(stack.shape) < 2:
            return 0
        across, down, along = (np.abs(np.diff(stack, axis=axis)).mean() for axis in range(3))
        return float(2 * across / max(down + along, 1e-6) * extent / max(stack.shape[1:]))

    @cached_property
    def places(self) -> tuple[SlicePosition, ...]:
        """Each slice's position, measured from the extent of the tissue."""
        spread = range(0, len(self), math.ceil(len(self) / SAMPLED_SLICES))
        head = find_head([to_grey(self.shown(index, self.scale)) for index in spread])
        # Exported pictures keep their own scale, on which a whole head can be nearly black.
        threshold = self.scale[0] + min(TISSUE, head.level / 2) * (self.scale[1] - self.scale[0])
        areas, outline = [], np.zeros(self.values.shape[1:3], np.int32)
        for plane in self.values:
            tissue = (plane.max(2) if plane.ndim == 3 else plane) > threshold
            areas.append(int(tissue.sum()))
            outline += tissue
        bottom, top = _span(np.array(areas))
        row, column = (
            (sum(_span(outline.sum(1 - axis))) + 1) / 2 * self.size[axis] / outline.shape[axis]
            for axis in (0, 1)
        )
        sample = windowed(sample_of(self.values), self.scale)
        level = float(np.percentile(sample[sample > TISSUE], 99)) if sample.max() > TISSUE else 1.0
        known = self.is_axial
        pixel_mm = self.spacing[1] * self.values.shape[1] / self.size[0] if known else None
        whole = known and (top - bottom) * self.spacing[0] >= WHOLE_HEAD_MM
        largest = max(1, *areas)
        return tuple(
            SlicePosition(
                area / largest,
                (top - index) * self.spacing[0] if whole else None,
                pixel_mm,
                (row, column),
                level,
                head,
            )
            for index, area in enumerate(areas)
        )


class _Slices(Sequence[Image]):
    def __init__(self, volume: Volume) -> None:
        self._volume = volume

    def __len__(self) -> int:
        return len(self._volume)

    @overload
    def __getitem__(self, index: int) -> Image: ...
    @overload
    def __getitem__(self, index: slice) -> list[Image]: ...
    def __getitem__(self, index: int | slice) -> Image | list[Image]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        volume = self._volume
        pixels = volume.shown(index, volume.scale)
        return Image(pixels, place=volume.places[index], medical=True, burned_in=volume.burned_in)


def square_size(shape: Sequence[int], spacing: Sequence[float]) -> tuple[int, int]:
    """The height and width that show rows and columns ``spacing`` apart in proportion."""
    extent = np.multiply(shape[:2], spacing)
    pixel = max(min(spacing), extent.max() / max(MAX_SIDE, *shape))
    height, width = np.rint(extent / pixel).clip(1).astype(int).tolist()
    return height, width


def windowed(values: NDArray[Any], window: Window) -> Pixels:
    """``values`` as brightness in [0, 1]."""
    low, high = window
    pixels = np.subtract(values, low, dtype=np.float32)
    pixels /= np.float32(high - low or 1)
    return pixels.clip(0, 1, out=pixels)


def percentile_window(values: NDArray[Any], real: NDArray[np.bool_] | None = None) -> Window:
    """From the 0.1st percentile to the 99.9th of what is brighter: hot voxels must not set it.

    Args:
        real: The voxels that are not padding, if some are.
    """
    if real is not None:
        values = values[real].reshape(1, 1, -1)
    sample = sample_of(values).astype(np.float64)
    low = float(np.percentile(sample, 0.1))
    above = sample[sample > low]
    high = float(np.percentile(above, 99.9) if above.size else values.max())
    return (low, high) if high > low else (min(low, float(values.min())), max(high, low + 1))


def frame_note(frame: int, count: int, title: str = "") -> str:
    return f"This is frame {frame} of the frames 0 to {count - 1}{f': {title}' if title else ''}."


def shortfall_note(declared: int, found: int) -> str:
    return f"The header counts {declared:,} images, against {found:,} here: some may be missing."


def sanitise(values: NDArray[Any]) -> tuple[NDArray[Any], tuple[str, ...]]:
    """``values`` without NaN or infinity, and as 16-bit integers if that loses nothing."""
    if values.dtype.kind != "f":
        return np.ascontiguousarray(values, values.dtype.newbyteorder("=")), ()
    values = np.ascontiguousarray(values, np.float32)
    finite, notes = np.isfinite(values), list[str]()
    if not finite.all():
        low, high = values.min(where=finite, initial=0), values.max(where=finite, initial=0)
        values = np.nan_to_num(values, nan=low, neginf=low, posinf=high)
        notes.append(f"{finite.size - finite.sum():,} voxels that hold no number were filled in.")
    whole = all(np.array_equal(plane, plane.clip(-(2**15), 2**15 - 1).round()) for plane in values)
    return values.astype(np.int16) if whole else values, tuple(notes)


def sample_of(values: NDArray[Any]) -> NDArray[Any]:
    step = int(np.ceil((values.size / SAMPLED_VOXELS) ** 0.5))
    return values[:, ::step, ::step].ravel()


def _span(counts: NDArray[Any]) -> tuple[int, int]:
    """The first and last index at which there is more than a speck."""
    filled = np.flatnonzero(counts >= 0.005 * counts.max())
    return int(filled[0]), int(filled[-1])
