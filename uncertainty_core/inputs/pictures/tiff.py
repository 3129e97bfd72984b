"""What a TIFF's planes are: slices, channels or time points. tifffile reads each maker's header."""

import math
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np

from uncertainty_core.errors import InputError, counted
from uncertainty_core.inputs import formats, limits
from uncertainty_core.inputs.file import damage_error

MAX_PLANES = 1_000_000
MAX_CHANNELS = 7  # of a composite in ImageJ

_PREVIEW_OR_MASK = 0b101  # of NewSubfileType
_MOSAIC, _LINEAR_RAW, _LOG_LIGHT = 32803, 34892, (32844, 32845)  # of PhotometricInterpretation
_AXES = {"C": "channel", "T": "time point", "S": "channel"}
_REMEDY = "Open it in ImageJ or Fiji, and save the slices that you need as one TIFF."
_AS_COLOURS = (
    "The file calls its planes the colours of one picture, as tifffile does with any three or "
    'four. If they are slices, save them with photometric="minisblack".'
)


@dataclass(frozen=True, eq=False)
class TiffPlane:
    """One picture. It is all of ``page``, or else it lies ``at`` an index of a ``series``."""

    page: Any
    size: tuple[int, int]
    series: Any
    shape: tuple[int, ...]
    at: tuple[int | slice, ...]


@dataclass(frozen=True, eq=False)
class PlaneGrid:
    """``grid`` has a plane, or ``None``, at each place along ``axes``. They fill the ``pages``."""

    axes: str
    grid: Any
    pages: Sequence[Any] = ()

    @property
    def present(self) -> list[TiffPlane]:
        return [plane for plane in self.grid.flat if plane]


@dataclass(frozen=True)
class StackPages:
    """One stack in a file. Each frame lists its slices, as indices of ``Tiff.planes``."""

    frames: list[list[int]]
    frame_titles: tuple[str, ...] = ()
    title: str = ""
    notes: tuple[str, ...] = ()


class Tiff:
    """An open TIFF's headers.

    Attributes:
        planes: The pictures that it holds, without thumbnails, reduced copies and masks.
    """

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._file, self._name = _open(stream), name
        self._pages = [page.aspage() for page in self._file.pages]
        if not self._pages:
            raise damage_error(name, "it has no pages")
        _refuse_raw(self._pages, name)
        # A page may have others under it. The smaller ones are a pyramid's levels.
        pages = [x for top in self._pages for x in (top, *(top.pages or ())) if x.size >= top.size]
        full = [page for page in pages if page.size and not page.subfiletype & _PREVIEW_OR_MASK]
        self._full = full or self._pages
        self._previews = len({x.offset for x in self._pages} - {x.offset for x in self._full})
        self._described: list[PlaneGrid] = []
        with suppress(Exception):  # a garbled header spoils ``layouts``, but not the first picture
            self._described = list(self._series())
        self._stacks = self._joined()
        self.planes = [plane for stack in self._stacks for plane in stack.present]

    @property
    def declared(self) -> int:
        """How many images the header counts, here and in other files; 0 if it does not say."""
        counts = [(self._file.imagej_metadata or {}).get("images", 0)]
        counts += [math.prod(self._sizes().values()), *(x.grid.size for x in self._described)]
        numbering = np.ravel(self._full[0].tags.valueof("PageNumber", (0, 0)))
        return int(max(*counts, int(numbering[-1]) - self._previews))

    def layouts(self) -> list[StackPages]:
        """The stacks, or an ``InputError`` if the pages are not those that the header describes."""
        self._check_whole()
        notes, sizes = list[str](), self._sizes()
        if self._previews:
            notes.append(
                f"Left out: {counted(self._previews, 'page')} marked as a preview or a mask."
            )
        if not any(self._series()):
            if not _is_plain("".join(sizes), [*sizes.values()]):
                raise self._incomplete(math.prod(sizes.values()))
            if not sizes and (self._file.is_ome or self._file.is_micromanager):
                notes.append("Its axes are described in another file, so the pages are the slices.")
        if self._file.is_shaped and not self.planes[1:] and self._full[0].axes == "SYX":
            notes.append(_AS_COLOURS)
        numbers = {plane: n for n, plane in enumerate(self.planes)}
        layouts, count = [], len(self._stacks)
        for number, stack in enumerate(self._stacks, 1):
            height, width = stack.present[0].size
            title = f"stack {number}, {width} x {height}" if count > 1 else ""
            own = [f"This is stack {number} of the file's {count}."] if count > 1 else []
            layouts.append(self._layout(stack, numbers, title, own + notes))
        return layouts

    def _series(self) -> Iterator[PlaneGrid]:
        """The stacks that the metadata describes. tifffile's other kinds only group like pages."""
        full = {page.offset: page for page in self._full}
        for series in self._file.series:
            if series.kind not in ("generic", "uniform") and series.keyframe.offset in full:
                yield _plane_grid(series, full, self._name)

    def _joined(self) -> list[PlaneGrid]:
        """With the pages that no header describes. Plain runs of one size are one stack."""
        import tifffile

        used = {page.offset for stack in self._described for page in stack.pages if page}
        stacks = self._described + [
            _plane_grid(tifffile.TiffPageSeries([page]), {page.offset: page}, self._name)
            for page in self._full
            if page.offset not in used
        ]
        if self._file.is_ome and self._described[1:] and any(x.present[1:] for x in stacks):
            return stacks  # each is a place on the specimen
        alike = defaultdict(list)
        for stack in stacks:
            channels = stack.grid.shape[-1] if stack.axes.endswith("S") else 1
            is_run = _is_plain(stack.axes.removesuffix("S"), stack.grid.shape)
            alike[stack.present[0].size if is_run else stack, channels].append(stack)
        return [
            PlaneGrid("IS", np.concatenate([x.grid.reshape(-1, channels) for x in runs]))
            if runs[1:]
            else runs[0]
            for (_, channels), runs in alike.items()
        ]

    def _check_whole(self) -> None:
        """tifffile stops at a page that lies beyond the end, and only logs that."""
        handle, form = self._file.filehandle, self._file.tiff
        handle.seek(self._file.pages.next_page_offset)
        pointer = handle.read(form.offsetsize).ljust(form.offsetsize, b"\0")
        if struct.unpack(form.offsetformat, pointer)[0] >= handle.size:
            raise damage_error(self._name, f"it breaks off after page {len(self._pages):,}")
        first = self._full[0]  # if it is the one header of a stack, the other slices follow it
        if len(self.planes) == 1 and first.is_final and first.offset < first.dataoffsets[0]:
            count = (handle.size - first.dataoffsets[0]) // first.nbytes
            if 1 < count < self.declared:
                raise damage_error(self._name, f"it breaks off after {counted(count, 'image')}")

    def _sizes(self) -> dict[str, int]:
        """The first image's, in pages. They are known even where tifffile cannot find the pages."""
        said = self._file.imagej_metadata or {}
        words = {"C": "channels", "Z": "slices", "T": "frames"}
        sizes = {axis: int(said[word]) for axis, word in words.items() if word in said}
        for axis in words:
            if found := re.search(rf'Size{axis}="(\d{{1,9}})"', self._file.ome_metadata or ""):
                sizes[axis] = int(found[1])
        if "C" in sizes:
            sizes["C"] = max(1, sizes["C"] // self._full[0].samplesperpixel)
        return sizes

    def _incomplete(self, count: int) -> InputError:
        return InputError(
            f"{self._name} describes {count:,} images and has {counted(len(self.planes), 'page')}. "
            "Its header is garbled, or the rest is in other files, so its slices and channels "
            f"cannot be told apart. {_REMEDY}"
        )

    def _layout(
        self, stack: PlaneGrid, numbers: dict[TiffPlane, int], title: str, notes: list[str]
    ) -> StackPages:
        grid = stack.grid.squeeze()
        letters = "".join(x for x, n in zip(stack.axes, stack.grid.shape, strict=True) if n > 1)
        is_plain = _is_plain(letters, grid.shape)
        # Without depth, the slices are the time points, as in a DICOM cine.
        along = next((letters.rfind(axis) for axis in "ZIQT" if axis in letters), None)
        if along is None and is_plain and letters not in ("", "S"):
            along = 0
        elif letters == "C" and grid.size > MAX_CHANNELS:  # what some writers call any third axis
            along = 0
            notes.append(
                f"The header calls the {grid.size:,} pages channels. They are taken as slices."
            )
        elif letters.count("Q") > 1:
            notes.append("The header does not name its axes, so the last is taken for the slices.")
        elif along is not None and letters[along] == "T":
            notes.append("The file has no depth, so its time points are taken as slices.")
        if along is None:
            grid = grid[..., None]
        else:
            grid, letters = np.moveaxis(grid, along, -1), letters[:along] + letters[along + 1 :]
        names = [_AXES.get(axis, f"axis {n} at") for n, axis in enumerate(letters, 1)]
        frames, titles = [], []
        for at in np.ndindex(grid.shape[:-1]):
            if frame := [numbers[plane] for plane in grid[at] if plane]:
                frames.append(frame)
                titles.append(", ".join(f"{x} {n + 1}" for x, n in zip(names, at, strict=True)))
        # A file of a set may hold whole stacks. Parts of them would be mixed with its neighbours'.
        if not (is_plain or all(grid.flat) or min(map(len, frames)) == grid.shape[-1] > 1):
            raise self._incomplete(grid.size)
        return StackPages(frames, tuple(titles), title, tuple(notes))


def has_grey_channels(page: Any) -> bool:
    """Whether a grey page has several samples, and none is transparency."""
    return page.photometric in (0, 1) and page.samplesperpixel > 1 and not any(page.extrasamples)


def _plane_grid(series: Any, pages: dict[int, Any], name: str) -> PlaneGrid:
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


def _open(stream: IO[bytes]) -> Any:
    """A header may name other files, which nobody asked to have opened."""
    import tifffile

    def opened(omexml: str | None = None) -> Any:
        stream.seek(0)
        return tifffile.TiffFile(stream, omexml=omexml, is_ndtiff=False, _multifile=False)

    file = opened()
    with suppress(ElementTree.ParseError):
        root = ElementTree.fromstring(file.ome_metadata or "")
        if len({each.text for each in root.iterfind(".//{*}TiffData/{*}UUID")}) > 1:
            for pixels in root.iterfind(".//{*}Pixels"):
                own = (None, root.get("UUID"))
                pixels[:] = [each for each in pixels if each.findtext("{*}UUID") in own]
        for data in root.iterfind(".//{*}TiffData"):
            data[:] = []  # its file's name, which may have been changed
        return opened(ElementTree.tostring(root, "unicode"))
    return file


def _refuse_raw(pages: list[Any], name: str) -> None:
    """Most cameras' raw files are TIFFs, in which an ordinary reader finds only a thumbnail."""
    first = pages[0]
    kinds = {page.photometric for page in (*pages, *(first.pages or ()))}
    hides_picture = first.subifds and (first.is_reduced or not first.shape)
    if first.is_dng or kinds & {_MOSAIC, _LINEAR_RAW} or (hides_picture and "Make" in first.tags):
        raise InputError(f"{name} is {formats.RAW}")
    if first.photometric in _LOG_LIGHT:
        raise InputError(f"{name} is {formats.hdr('LogLuv')}")


def _is_plain(axes: str, shape: Any) -> bool:
    """Whether the planes are just one run of slices."""
    long = [axis for axis, size in zip(axes, shape, strict=False) if size > 1]
    return len(long) < 2 and "C" not in long
