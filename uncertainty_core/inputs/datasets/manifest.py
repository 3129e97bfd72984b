"""Tables that list images or volumes: manifests, and the subject lists of ``--groups``."""

import os
import posixpath
import re
import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from cachetools import LRUCache, cached

from uncertainty_core.errors import InputError, capture_warnings, counted, some, warn
from uncertainty_core.inputs.datasets.dataset import (
    SPLIT_NAMES,
    Dataset,
    Item,
    Split,
    merged_labels,
)
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.folders import Within, is_within
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.read import decode_image
from uncertainty_core.inputs.spelling import canonical_spellings, whole_number
from uncertainty_core.inputs.tables.numbers import is_number
from uncertainty_core.inputs.tables.read import Table, TableRow, read_table
from uncertainty_core.inputs.volumes.background import isolate_head
from uncertainty_core.inputs.volumes.read import choose_volume, list_volumes
from uncertainty_core.inputs.volumes.volume import Volume

CACHE_BYTES = 2**30
COLUMNS: dict[str, tuple[str, ...]] = {
    "path": ("path", "filepath", "image_path", "file", "filename", "image", "volume", "scan"),
    "label": ("label", "class"),
    "subject": ("subject", "subject_id", "patient", "patient_id"),
    "split": ("split",),
    "series": ("series",),
    "frame": ("frame",),
    "slices": ("slices",),
}
LIKE_LABEL = ("labels", "class_name", "class_label", "diagnosis", "dx", "category", "target")
"""Taken for the label if there is no other, and only one of these."""

SAMPLE = 20  # cells that are looked at to tell what a column holds
_RANGE = re.compile(r"([0-9]{1,9})(?:\s*(?:to|[-–—:]|\.\.+)\s*([0-9]{1,9}))?", re.IGNORECASE)

_FILE_NAME = re.compile(r".\.[A-Za-z][A-Za-z0-9]{1,4}$")


def read_manifest(manifest: Path, within: Within = None) -> Dataset:
    """From a table with a path, and any of label, subject and split. Paths start at it."""
    table = read_table(manifest, {"path": COLUMNS["path"]})
    columns = manifest_columns(table, manifest.parent)
    alike = [column for heading in LIKE_LABEL if (column := table.column(heading)) is not None]
    if columns["label"] is None and len(alike) == 1:
        columns["label"] = alike[0]
        warn(f'Took the column "{table.header[alike[0]]}" of {table.name} for the labels.')
    unused = warn_of_unused_columns(table, columns)
    advice = "Give each row its class in a column called label."
    if columns["label"] is None and unused:
        advice = f"Rename the column that has the classes to label: {some(unused)}."
    table.rows({"label": columns["label"]})  # refuses errors; a regressor's #N/A is only a gap
    items = manifest_items(table, columns, manifest.parent, within)
    return merged_labels(Dataset(manifest.stem, tuple(items), label_advice=advice), typed=True)


def warn_of_unused_columns(table: Table, columns: dict[str, int | None]) -> list[str]:
    if unused := [own for n, own in enumerate(table.header) if own and n not in columns.values()]:
        warn(f"Did not use {counted(len(unused), 'column')} of {table.name}: {some(unused)}.")
    return unused


def manifest_columns(table: Table, folder: Path) -> dict[str, int | None]:
    columns = {name: table.column(*headings) for name, headings in COLUMNS.items()}
    paths = path_column(table, folder)
    return columns if paths is None else columns | {"path": paths}


def path_column(table: Table, folder: Path) -> int | None:
    """The column that names files. A heading is not enough: a volume may be in litres."""
    for heading in COLUMNS["path"]:
        for column in table.matching(heading):
            cells = [cell for cell in table.cells(column) if cell][:SAMPLE]
            files = [x for x in cells if names_a_file(folder, x)]
            if len(files) > len(cells) / 2:
                return table.column(table.header[column])
    return None


def names_a_file(folder: Path, cell: str) -> bool:
    return bool(_FILE_NAME.search(cell)) or exists(located(folder, cell))


def manifest_items(
    table: Table, columns: dict[str, int | None], folder: Path, within: Within = None
) -> list[Item]:
    """A row that is a volume is one subject, and gives an item for each slice."""
    items, rows = [], table.rows(columns, required=["path"], unchecked=["path", "label"])
    for line, row in rows:
        name = _posix_path(row["path"])
        file = File(name, (path := located(folder, name)).absolute())
        split = split_of(table, (line, row))
        item = Item(name, partial(decode_image, file), row.get("label"), row.get("subject"), split)
        try:
            _check_path(path, name, within)
            items += file_items(file, item, row, within)
        except InputError as error:  # it is named and skipped when the set is read, like any image
            items.append(replace(item, read=partial(_refuse, str(error))))
    if rows and not any(exists(located(folder, row["path"])) for _, row in rows):
        heading, first = table.header[columns["path"] or 0], rows[0][1]["path"]
        advice = "Give paths that start at its folder."
        if is_number(first):
            advice = "To train on a table of numbers, give --target COLUMN."
        raise InputError(
            f'{table.name} names no file that exists in its column "{heading}", which starts with '
            f'"{first[:80]}". {advice}'
        )
    warn_of_repeats(table.name, rows)
    return items


def split_of(table: Table, numbered: TableRow) -> Split | None:
    line, row = numbered
    split = row.get("split", "").lower()
    if split and split not in SPLIT_NAMES:
        raise InputError(
            f'{table.name}, row {line}, has the split "{row["split"]}". Write train, val or test.'
        )
    return SPLIT_NAMES.get(split)


def with_subjects(data: Dataset, groups: Path) -> Dataset:
    """``data`` with each image's subject taken from a table of path and subject.

    A row's path and an image's may start at different folders, as long as one ends in the other.
    """
    # Only here does "group" mean a subject. In a manifest it is more likely a diagnosis.
    columns = {"path": COLUMNS["path"], "subject": (*COLUMNS["subject"], "group")}
    table = read_table(groups, columns)
    paths = manifest_columns(table, groups.parent)["path"]
    rows = table.rows({"path": paths, "subject": table.column(*columns["subject"])}, list(columns))
    usual = canonical_spellings(row["subject"] for _, row in rows)
    whole: dict[str, set[str]] = defaultdict(set)
    by_ending: dict[str, set[str]] = defaultdict(set)
    for _, row in rows:
        path = unicodedata.normalize("NFC", _posix_path(row["path"]))
        whole[path].add(row["subject"])
        for ending in _endings(path):
            by_ending[ending].add(row["subject"])

    def subject(item: Item) -> str | None:
        # A slice has its volume's subject.
        name = unicodedata.normalize("NFC", re.sub(r"#[0-9]+$", "", item.name))
        shorter = (whole[ending] for ending in _endings(name) if ending in whole)
        found = whole.get(name) or by_ending.get(name) or next(shorter, set())
        return min(found) if len({usual[each] for each in found}) == 1 else None

    grouped = data.of(replace(item, subject=subject(item)) for item in data.items)
    missing = [item.name for item in grouped.items if item.subject is None]
    if missing:
        raise InputError(
            f"{groups.name} gives no single subject for {some(missing, 3)}. "
            "List every image once, by its path within the data set."
        )
    return grouped


def warn_of_repeats(name: str, rows: list[TableRow]) -> None:
    """A repeat can land on both sides of a split, or give one image two labels."""
    choices = "series", "frame", "slices"
    counts = Counter(
        (_posix_path(row["path"]), *(whole_number(row.get(x, "")) for x in choices))
        for _, row in rows
    )
    if repeats := [path for (path, *_), count in counts.items() if count > 1]:
        warn(
            f"{name} lists {counted(len(repeats), 'file')} more than once, and every row is used: "
            f"{some(repeats)}."
        )


def located(folder: Path, name: str) -> Path:
    """macOS stores a name's accents apart from their letters, and a keyboard types them joined."""
    name = _posix_path(name)
    if name.isascii():
        return folder / name
    forms = name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)
    return next(filter(exists, (folder / form for form in forms)), folder / name)


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists raises on a name that is too long


def is_volume(file: File) -> bool:
    """A lone DICOM image is not: it is read through its window, like any picture."""
    if file.is_folder or file.kind in ("nifti", "zip"):
        return True
    return file.kind == "dicom" and list_volumes([file]).stacks[0].slices > 1


def file_items(file: File, whole: Item, row: Mapping[str, str], within: Within) -> list[Item]:
    """``whole``; or for a volume, its slices as one subject's ``name#1``, ``name#2`` and so on.

    Args:
        whole: The row as if it were one image.
        row: May choose ``series``, ``frame`` and ``slices``.
    """
    if not is_volume(file):
        return [whole]
    load = volume_loader(file, row, within)
    count = len(_loaded(load))

    def read(volume: Callable[[], Volume], index: int) -> Image:
        with capture_warnings():  # they were given above
            return _loaded(volume).slices[index]

    def head() -> Volume:
        return isolate_head(_loaded(load))

    return [
        replace(
            whole,
            name=f"{whole.name}#{index + 1}",
            read=partial(read, load, index),
            read_head=partial(read, head, index),
            subject=whole.subject or whole.name,
        )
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


@cached(LRUCache(CACHE_BYTES, lambda volume: volume.values.nbytes), lock=threading.Lock())
def _loaded(load: Callable[[], Volume]) -> Volume:
    return load()


def _check_path(path: Path, name: str, within: Within) -> None:
    if "\0" in name or not is_within(path, within):
        raise InputError(
            f"{name} is outside the folders given at launch. Add its folder with --data."
        )
    if not exists(path):
        raise InputError(f"Cannot read {name}: no such file or directory. Check the path.")


def _refuse(message: str) -> Image:
    raise InputError(message)


def _posix_path(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
