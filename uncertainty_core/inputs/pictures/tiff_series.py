"""One of tifffile's series as a grid of planes. A page may hold one plane or many."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.inputs import limits

MAX_PLANES = 1_000_000


@dataclass(frozen=True, eq=False)
class TiffPlane:
    """One picture. It is all of ``page``, or else it lies ``at`` an index of a ``series``."""

    page: Any
    size: tuple[int, int]
    series: Any
    shape: tuple[int, ...]
    at: tuple[int | slice, ...]

    def out_of(self, samples: NDArray[Any]) -> NDArray[Any]:
        """This plane of the series' ``samples``."""
        return samples.reshape(self.shape)[self.at].copy()


@dataclass(frozen=True, eq=False)
class PlaneGrid:
    """``grid`` has a plane, or ``None``, at each place along ``axes``. They fill the ``pages``."""

    axes: str
    grid: Any
    pages: Sequence[Any] = ()

    @property
    def present(self) -> list[TiffPlane]:
        return [plane for plane in self.grid.flat if plane]


def planes_of(series: Any, pages: dict[int, Any], name: str) -> PlaneGrid:
    """``pages`` are the file's, by their offsets."""
    first, shape = pages[series.keyframe.offset], series.shape
    count, depth = series.size // first.size, 0
    while math.prod(shape[:depth]) < count:  # the axes that run from page to page
        depth += 1
    # A page's samples are colours, unless the header calls them slices or time points.
    axes = series.axes[:depth].upper() + series.axes[depth:].upper().replace("C", "S")
    if not {"X", "Y"} <= set(axes):
        axes = axes[:depth].replace("X", "Q").replace("Y", "Q") + first.axes
        shape = (*shape[:depth], *first.shape)
    is_split = has_grey_channels(first) and first.samplesperpixel != 3  # three are shown as RGB
    across = [
        n
        for n, axis in enumerate(axes)
        if axis not in "XY" and shape[n] > 1 and (axis != "S" or is_split or n < depth)
    ]
    lengths = [shape[n] for n in across]
    height, width = (length for axis, length in zip(axes, shape, strict=True) if axis in "XY")
    if math.prod(lengths) > MAX_PLANES:
        limits.check_volume(name, math.prod(lengths), height, width)

    is_paged = across == [n for n in range(depth) if shape[n] > 1]
    if not series.is_truncated:
        own = [page and pages.get(page.offset) for page in series]
    elif _has_room(series, pages):  # one header for all, as ImageJ and MetaMorph write
        own, is_paged = [first] * count, False
    else:
        own = [first]
    own += [None] * (count - len(own))
    grid = np.full(math.prod(lengths), None)
    for number, place in enumerate(np.ndindex(*lengths)):
        if page := own[number * count // len(grid)]:
            at = dict(zip(across, place, strict=True))
            index = tuple(at.get(n, slice(None)) for n in range(len(axes)))
            grid[number] = TiffPlane(
                page, (height, width), None if is_paged else series, shape, index
            )
    return PlaneGrid("".join(axes[n] for n in across), grid.reshape(lengths), own)


def _has_room(series: Any, pages: dict[int, Any]) -> bool:
    """A slice that was saved by itself may still carry the header of its whole stack."""
    start = series.keyframe.dataoffsets[0]
    end = start + series.nbytes
    return end <= series.parent.filehandle.size and not any(start < x < end for x in pages)


def has_grey_channels(page: Any) -> bool:
    """Whether a grey page has several samples, and none is transparency."""
    return page.photometric in (0, 1) and page.samplesperpixel > 1 and not any(page.extrasamples)
