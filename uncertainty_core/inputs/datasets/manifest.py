"""CSV files that list images: manifests, and the subject lists of ``--groups``."""

import posixpath
import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.datasets.dataset import SPLIT_NAMES, Dataset, Item, some
from uncertainty_core.inputs.datasets.volumes import is_volume, slice_items
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.read import decode_image
from uncertainty_core.inputs.source import File
from uncertainty_core.inputs.tables import read_table
from uncertainty_core.inputs.trees import Within, is_within

COLUMNS: dict[str, tuple[str, ...]] = {
    "path": (
        "path",
        "filepath",
        "file_path",
        "image_path",
        "file",
        "filename",
        "file_name",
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


def manifest_items(manifest: Path, within: Within = None, label: str = "") -> list[Item]:
    """Items from a table with a path, and any of label, subject and split. Paths start at it.

    A row that is a volume is one subject, and gives an item for each slice. ``label`` names
    another column to take the labels from.
    """
    items = []
    columns = COLUMNS | ({"label": (label,)} if label else {})
    for line, row in read_table(manifest, columns, required=["path"]):
        split = row.get("split", "").lower()
        if split and split not in SPLIT_NAMES:
            raise InputError(
                f'{manifest.name}, row {line}, has the split "{row["split"]}". '
                "Write train, val or test."
            )
        name = _tidy(row["path"])
        file = File(name, (manifest.parent / name).absolute())
        read = partial(decode_image, file)
        item = Item(name, read, row.get("label"), row.get("subject"), SPLIT_NAMES.get(split))
        try:
            _check_is_within(manifest.parent / name, name, within)
            items += slice_items(file, item, row, within) if is_volume(file) else [item]
        except InputError as error:  # it is named and skipped when the set is read, like any image
            items.append(replace(item, read=partial(_refuse, str(error))))
    return items


def with_subjects(data: Dataset, groups: Path) -> Dataset:
    """``data`` with each image's subject taken from a table of path and subject.

    A row's path and an image's may start at different folders, as long as one ends in the other.
    """
    # Only here does "group" mean a subject. In a manifest it is more likely a diagnosis.
    columns = COLUMNS | {"subject": (*COLUMNS["subject"], "group")}
    rows = read_table(groups, columns, required=["path", "subject"])
    whole: dict[str, set[str]] = defaultdict(set)
    by_ending: dict[str, set[str]] = defaultdict(set)
    for _, row in rows:
        whole[_tidy(row["path"])].add(row["subject"])
        for ending in _endings(_tidy(row["path"])):
            by_ending[ending].add(row["subject"])

    def subject(item: Item) -> str | None:
        name = re.sub(r"#[0-9]+$", "", item.name)  # a slice has its volume's subject
        shorter = (whole[ending] for ending in _endings(name) if ending in whole)
        found = whole.get(name) or by_ending.get(name) or next(shorter, set())
        return next(iter(found)) if len(found) == 1 else None

    grouped = data.of(replace(item, subject=subject(item)) for item in data.items)
    missing = [item.name for item in grouped.items if item.subject is None]
    if missing:
        raise InputError(
            f"{groups.name} gives no single subject for {some(missing, 3)}. "
            "List every image once, by its path within the data set."
        )
    return grouped


def _check_is_within(path: Path, name: str, within: Within) -> None:
    if "\0" in name or not is_within(path, within):
        raise InputError(f"{name} is outside the folders given with --data. Add its folder.")


def _refuse(message: str) -> Image:
    raise InputError(message)


def _tidy(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
