"""Manifest rows that are volumes: an item for each slice."""

import re
import threading
import warnings
from collections.abc import Callable, Mapping
from functools import partial

from cachetools import LRUCache, cached

from uncertainty_core.errors import DoubtmapWarning, InputError
from uncertainty_core.inputs.datasets.dataset import Item
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.folders import Within
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.spelling import whole_number
from uncertainty_core.inputs.volumes.read import choose_volume, list_volumes
from uncertainty_core.inputs.volumes.volume import Volume

CACHE_BYTES = 2**30

_RANGE = re.compile(r"([0-9]{1,9})(?:\s*(?:to|[-–—:]|\.\.+)\s*([0-9]{1,9}))?", re.IGNORECASE)


@cached(LRUCache(CACHE_BYTES, lambda volume: volume.values.nbytes), lock=threading.Lock())
def _loaded(load: Callable[[], Volume]) -> Volume:
    return load()


def is_volume(file: File) -> bool:
    """A lone DICOM image is not: it is read through its window, like any picture."""
    if file.is_folder or file.kind in ("nifti", "zip"):
        return True
    return file.kind == "dicom" and list_volumes([file]).stacks[0].slices > 1


def slice_items(file: File, whole: Item, row: Mapping[str, str], within: Within) -> list[Item]:
    """The slices of one subject's volume, as ``name#number``, with the numbers starting at 1.

    Args:
        whole: The row as if it were one image.
        row: May choose ``series``, ``frame`` and ``slices``.
    """
    load = volume_loader(file, row, within)
    count = len(_loaded(load))

    def read(index: int) -> Image:
        with warnings.catch_warnings(action="ignore", category=DoubtmapWarning):  # given above
            return _loaded(load).slices[index]

    subject = whole.subject or whole.name
    return [
        Item(f"{whole.name}#{index + 1}", partial(read, index), whole.label, subject, whole.split)
        for index in chosen_slices(row.get("slices"), count, file.name)
    ]


def volume_loader(file: File, row: Mapping[str, str], within: Within) -> Callable[[], Volume]:
    frame, series = whole_number(row.get("frame", "0")), row.get("series")
    if not re.fullmatch("[0-9]{1,9}", frame):
        raise InputError(f'{file.name} has the frame "{frame}". Write a number from 0.')
    return partial(choose_volume, [file], series and whole_number(series), int(frame), within)


def chosen_slices(text: str | None, count: int, name: str) -> range:
    if text is None:
        return range(count)
    found = _RANGE.fullmatch(whole_number(text))
    ends = [int(end) for end in found.groups() if end] if found else []
    if not ends or not 1 <= ends[0] <= ends[-1] <= count:
        raise InputError(f'{name} has no slices "{text}". Write a range within "1 to {count}".')
    return range(ends[0] - 1, ends[-1])
