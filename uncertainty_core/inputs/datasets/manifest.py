"""Tables that list images: manifests, and the subject lists of ``--groups``."""

import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from uncertainty_core.errors import InputError, counted, some, warn
from uncertainty_core.inputs.datasets.dataset import SPLIT_NAMES, Dataset, Item, Split
from uncertainty_core.inputs.datasets.labels import merged_labels
from uncertainty_core.inputs.datasets.volumes import is_volume, slice_items
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.folders import Within, is_within
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.read import decode_image
from uncertainty_core.inputs.spelling import canonical_spellings, whole_number
from uncertainty_core.inputs.tables.numbers import is_number
from uncertainty_core.inputs.tables.read import Table, TableRow, plain, read_table

COLUMNS: dict[str, tuple[str, ...]] = {
    "path": (
        "path",
        "filepath",
        "image_path",
        "file",
        "filename",
        "image",
        "volume",
        "scan",
    ),
    "label": ("label", "class"),
    "subject": ("subject", "subject_id", "patient", "patient_id"),
    "split": ("split",),
    "series": ("series",),
    "frame": ("frame",),
    "slices": ("slices",),
}
LIKE_LABEL = ("labels", "class_name", "class_label", "diagnosis", "dx", "category", "target")
"""Taken for the label if there is no other, and only one of these."""
SAMPLE = 20

_FILE_NAME = re.compile(r".\.[A-Za-z][A-Za-z0-9]{1,4}$")


def read_manifest(manifest: Path, within: Within = None) -> Dataset:
    """From a table with a path, and any of label, subject and split. Paths start at it."""
    table = read_table(manifest, {"path": COLUMNS["path"]})
    places = manifest_places(table, manifest.parent)
    alike = [place for heading in LIKE_LABEL if (place := table.place(heading)) is not None]
    if places["label"] is None and len(alike) == 1:
        places["label"] = alike[0]
        warn(f'Took the column "{table.header[alike[0]]}" of {table.name} for the labels.')
    unused = name_unused_columns(table, places)
    advice = "Give each row its class in a column called label."
    if places["label"] is None and unused:
        advice = f"Rename the column that has the classes to label: {some(unused)}."
    table.rows({"label": places["label"]})  # refuses errors; a regressor's #N/A is only a gap
    items = manifest_items(table, places, manifest.parent, within)
    return merged_labels(Dataset(manifest.stem, tuple(items), label_advice=advice), typed=True)


def name_unused_columns(table: Table, places: dict[str, int | None]) -> list[str]:
    unused = [own for place, own in enumerate(table.header) if own and place not in places.values()]
    if unused:
        warn(f"Did not use {counted(len(unused), 'column')} of {table.name}: {some(unused)}.")
    return unused


def manifest_places(table: Table, folder: Path) -> dict[str, int | None]:
    places = {name: table.place(*headings) for name, headings in COLUMNS.items()}
    paths = path_place(table, folder)
    return places if paths is None else places | {"path": paths}


def path_place(table: Table, folder: Path) -> int | None:
    """The column that names files. A heading is not enough: a volume may be in litres."""
    for heading in COLUMNS["path"]:
        for place in (x for x, own in enumerate(table.header) if plain(own) == plain(heading)):
            cells = [cell for cell in table.cells(place) if cell][:SAMPLE]
            files = [x for x in cells if names_a_file(folder, x)]
            if len(files) > len(cells) / 2:
                return table.place(table.header[place])
    return None


def names_a_file(folder: Path, cell: str) -> bool:
    return bool(_FILE_NAME.search(cell)) or exists(located(folder, cell))


def manifest_items(
    table: Table, places: dict[str, int | None], folder: Path, within: Within = None
) -> list[Item]:
    """A row that is a volume is one subject, and gives an item for each slice."""
    items, rows = [], table.rows(places, required=["path"], unchecked=["path", "label"])
    for line, row in rows:
        name = _tidy(row["path"])
        file = File(name, (path := located(folder, name)).absolute())
        split = split_of(table, (line, row))
        item = Item(name, partial(decode_image, file), row.get("label"), row.get("subject"), split)
        try:
            _check_path(path, name, within)
            items += slice_items(file, item, row, within) if is_volume(file) else [item]
        except InputError as error:  # it is named and skipped when the set is read, like any image
            items.append(replace(item, read=partial(_refuse, str(error))))
    if rows and not any(exists(located(folder, row["path"])) for _, row in rows):
        heading, first = table.header[places["path"] or 0], rows[0][1]["path"]
        advice = "Give paths that start at its folder."
        if is_number(first):
            advice = "To train on a table of numbers, give --target COLUMN."
        raise InputError(
            f'{table.name} names no file that exists in its column "{heading}", which starts with '
            f'"{first[:80]}". {advice}'
        )
    name_repeats(table.name, rows)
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
    paths = manifest_places(table, groups.parent)["path"]
    rows = table.rows({"path": paths, "subject": table.place(*columns["subject"])}, list(columns))
    usual = canonical_spellings(row["subject"] for _, row in rows)
    whole: dict[str, set[str]] = defaultdict(set)
    by_ending: dict[str, set[str]] = defaultdict(set)
    for _, row in rows:
        path = unicodedata.normalize("NFC", _tidy(row["path"]))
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


def name_repeats(name: str, rows: list[TableRow]) -> None:
    """A repeat can land on both sides of a split, or give one image two labels."""
    counts = Counter(
        (_tidy(row["path"]), *(whole_number(row.get(x, "")) for x in ("series", "frame", "slices")))
        for _, row in rows
    )
    if repeats := [path for (path, *_), count in counts.items() if count > 1]:
        warn(
            f"{name} lists {counted(len(repeats), 'file')} more than once, and every row is used: "
            f"{some(repeats)}."
        )


def located(folder: Path, name: str) -> Path:
    """macOS stores a name's accents apart from their letters, and a keyboard types them joined."""
    name = _tidy(name)
    if name.isascii():
        return folder / name
    forms = name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)
    return next(filter(exists, (folder / form for form in forms)), folder / name)


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists raises on a name that is too long


def _check_path(path: Path, name: str, within: Within) -> None:
    if "\0" in name or not is_within(path, within):
        raise InputError(f"{name} is outside the folders given with --data. Add its folder.")
    if not exists(path):
        raise InputError(f"Cannot read {name}: no such file or directory. Check the path.")


def _refuse(message: str) -> Image:
    raise InputError(message)


def _tidy(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
