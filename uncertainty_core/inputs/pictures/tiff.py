"""What a TIFF's pages are: slices, channels, time points, or only previews of those."""

import math
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from uncertainty_core.errors import InputError, counted
from uncertainty_core.inputs.file import damaged

MAX_CHANNELS = 7  # of a composite in ImageJ

_PREVIEW_OR_MASK = 0b101  # of NewSubfileType
_PAGE_NUMBER = 297
_AXES = {"C": "channel", "T": "time point", "S": "channel"}
_REMEDY = "Open it in ImageJ or Fiji, and save the slices that you need as one TIFF."


@dataclass(frozen=True)
class Part:
    """A page, or one of its grey channels."""

    page: int
    channel: int | None = None


@dataclass(frozen=True)
class StackPages:
    """One stack in a file. Each frame lists its slices, as indices of ``Tiff.parts``."""

    frames: list[list[int]]
    frame_titles: tuple[str, ...] = ()
    title: str = ""
    notes: tuple[str, ...] = ()


class Tiff:
    """An open TIFF's headers.

    Attributes:
        parts: The pictures that it holds, without thumbnails, reduced copies and masks.
    """

    def __init__(self, stream: IO[bytes], name: str) -> None:
        import tifffile

        stream.seek(0)
        # An OME header may name other files, which nobody asked to have opened.
        self._file, self._name = tifffile.TiffFile(stream, _multifile=False), name
        self.pages = [page.aspage() for page in self._file.pages]
        full = [n for n, page in enumerate(self.pages) if not page.subfiletype & _PREVIEW_OR_MASK]
        self._full = full or list(range(len(self.pages)))
        self.parts = [Part(n, channel) for n in self._full for channel in _channels(self.pages[n])]
        if not self.parts:
            raise damaged(name, "it has no pages")

    @property
    def declared(self) -> int:
        """How many images the header counts, here and in other files; 0 if it does not say."""
        said = self._file.imagej_metadata or {}
        counts = [said.get("images", 0), said.get("slices", 0)]
        counts.append(math.prod(self._ome_sizes().values()))
        if self._file.is_shaped:
            counts += [math.prod(_page_axes(each)[1]) for each in self._file.series]
        numbering = np.ravel(self.pages[self._full[0]].tags.valueof(_PAGE_NUMBER, (0, 0)))
        return int(max(*counts, int(numbering[-1]) - (len(self.pages) - len(self._full))))

    def layouts(self) -> list[StackPages]:
        """The stacks, or an ``InputError`` if the pages are not those that the header describes."""
        self._check_whole()
        stacks = list(self._described()) or list(self._by_size())
        notes = list(self._notes({int(n) for _, pages in stacks for n in pages.flat}))
        layouts = []
        for number, (axes, pages) in enumerate(stacks, 1):
            first = self.pages[pages.flat[0]]
            title = f"stack {number}, {first.imagewidth} x {first.imagelength}"
            own = [f"This is stack {number} of the file's {len(stacks)}."] if stacks[1:] else []
            layouts.append(self._layout(axes, pages, title if stacks[1:] else "", own + notes))
        return layouts

    def _check_whole(self) -> None:
        """tifffile stops at a page that lies beyond the end, and only logs that."""
        handle, form = self._file.filehandle, self._file.tiff
        handle.seek(self._file.pages.next_page_offset)
        pointer = handle.read(form.offsetsize).ljust(form.offsetsize, b"\0")
        if struct.unpack(form.offsetformat, pointer)[0] >= handle.size:
            raise damaged(self._name, f"it breaks off after page {len(self.pages):,}")
        if any(page.imagedepth > 1 for page in self.pages):
            raise InputError(f"{self._name} has several slices in each page. {_REMEDY}")

    def _described(self) -> Iterator[tuple[str, Any]]:
        """The axes and page numbers of each stack, where the metadata says more than a count."""
        if self._file.is_ome or self._file.is_shaped or self._file.is_lsm:
            series = [each for each in self._file.series if each.keyframe.index in self._full]
            found = [
                (*_page_axes(each), [page.index for page in each.pages if page is not None])
                for each in series
            ]
        elif said := self._file.imagej_metadata:
            words = {"C": "channels", "Z": "slices", "T": "frames"}
            order = str(said.get("order", "czt")).upper()[::-1]
            found = [(order, [int(said.get(words[axis], 1)) for axis in order], self._full)]
        else:
            return
        counts = [math.prod(shape) for _, shape, _ in found]
        several = self._file.is_ome and len(found) > 1 and max(counts) > 1
        if not several and all(_is_plain(axes, shape) for axes, shape, _ in found):
            return
        for (axes, shape, pages), count in zip(found, counts, strict=True):
            if len(pages) != count:
                raise InputError(
                    f"{self._name} describes {count:,} images and has {counted(len(pages), 'page')}"
                    f" of them, so its slices and channels cannot be told apart. {_REMEDY}"
                )
            yield axes, np.reshape(pages, shape)

    def _ome_sizes(self) -> dict[str, int]:
        """The first image's, in pages. They are known even where tifffile cannot find the pages."""
        text = self._file.ome_metadata or ""
        found = {axis: re.search(rf'Size{axis}="(\d{{1,9}})"', text) for axis in "ZCT"}
        sizes = {axis: int(match[1]) for axis, match in found.items() if match}
        if "C" in sizes:
            sizes["C"] = max(1, sizes["C"] // self.pages[self._full[0]].samplesperpixel)
        return sizes

    def _by_size(self) -> Iterator[tuple[str, Any]]:
        alike = defaultdict(list)
        for number in self._full:
            page = self.pages[number]
            alike[page.imagelength, page.imagewidth, len(_channels(page))].append(number)
        return (("I", np.array(pages)) for pages in alike.values())

    def _layout(self, axes: str, pages: Any, title: str, notes: list[str]) -> StackPages:
        index = {part: n for n, part in enumerate(self.parts)}
        channels = _channels(self.pages[pages.flat[0]])
        parts = np.array([index[Part(int(n), channel)] for n in pages.flat for channel in channels])
        named = zip(axes + "S", (*pages.shape, len(channels)), strict=True)
        sizes = [(axis, size) for axis, size in named if size > 1]
        letters = "".join(axis for axis, _ in sizes)
        parts = parts.reshape([size for _, size in sizes])
        # Without depth, the slices are those of a film, as in DICOM.
        along = next((letters.rfind(axis) for axis in "ZIQT" if axis in letters), None)
        if letters == "C" and parts.size > MAX_CHANNELS:  # what some writers call any third axis
            along = 0
            notes.append(
                f"The header calls the {parts.size:,} pages channels. They are taken as slices."
            )
        elif letters.count("Q") > 1:
            notes.append("The header does not name its axes, so the last is taken for the slices.")
        elif along is not None and letters[along] == "T":
            notes.append("The file has no depth, so its time points are taken as slices.")
        if along is None:
            parts = parts[..., None]
        else:
            parts, letters = np.moveaxis(parts, along, -1), letters[:along] + letters[along + 1 :]
        names = [_AXES.get(axis, f"axis {n} at") for n, axis in enumerate(letters, 1)]
        titles = (
            ", ".join(f"{name} {n + 1}" for name, n in zip(names, at, strict=True))
            for at in np.ndindex(parts.shape[:-1])
        )
        return StackPages(parts.reshape(-1, parts.shape[-1]).tolist(), (*titles,), title, (*notes,))

    def _notes(self, used: set[int]) -> Iterator[str]:
        if previews := len(self.pages) - len(self._full):
            yield f"Left out: {counted(previews, 'page')} marked as a preview or a mask."
        if others := len(set(self._full) - used):
            yield f"Left out: {counted(others, 'page')} that the header puts in no stack."
        sizes = self._ome_sizes()
        if not _is_plain("".join(sizes), [*sizes.values()]) and self._file.series[0].kind != "ome":
            yield (
                "The OME header describes channels or time points, but is garbled or places them "
                "in other files. The pages are taken as slices, and may be a mix of those."
            )


def _page_axes(series: Any) -> tuple[str, list[int]]:
    """The axes that run from page to page, not within one, and their lengths."""
    count, depth = series.size // series.keyframe.size, 0
    while math.prod(series.shape[:depth]) < count:
        depth += 1
    return series.axes[:depth], list(series.shape[:depth])


def _is_plain(axes: str, shape: list[int]) -> bool:
    """Whether the pages are just one run of slices."""
    long = [axis for axis, size in zip(axes, shape, strict=True) if size > 1]
    return len(long) < 2 and "C" not in long


def has_grey_channels(page: Any) -> bool:
    """Whether a grey page has several samples, and none is transparency."""
    return page.photometric in (0, 1) and page.samplesperpixel > 1 and not any(page.extrasamples)


def _channels(page: Any) -> list[int] | list[None]:
    """Three grey channels are not taken apart, but shown as colours."""
    if has_grey_channels(page) and page.samplesperpixel != 3:
        return list(range(page.samplesperpixel))
    return [None]
