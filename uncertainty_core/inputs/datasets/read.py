"""Read a data set, in whichever form it comes."""

import os
import re
import tarfile
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from uncertainty_core.errors import InputError, capture_warnings, warn
from uncertainty_core.inputs.datasets import named
from uncertainty_core.inputs.datasets.alzheimer import recover_subjects
from uncertainty_core.inputs.datasets.arrays import idx_dataset, is_idx_images, npz_dataset
from uncertainty_core.inputs.datasets.dataset import Dataset, Item, merged_labels
from uncertainty_core.inputs.datasets.image_folder import image_folder_items
from uncertainty_core.inputs.datasets.manifest import file_items, read_manifest, with_subjects
from uncertainty_core.inputs.datasets.memory import memory_dataset
from uncertainty_core.inputs.file import File, reading
from uncertainty_core.inputs.folders import Folder, Within, is_system_file, is_within, open_folder
from uncertainty_core.inputs.read import decode_image
from uncertainty_core.inputs.tables import workbook
from uncertainty_core.progress import Progress, silent

DataSource = Dataset | str | os.PathLike[str] | Iterable[Any]

_PACKED = (".npz", ".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
FORMS = "a folder of images, its zip or tar archive, an .npz file, IDX files or a CSV manifest"


def read_dataset(
    source: DataSource,
    *,
    groups: Path | None = None,
    download: bool = False,
    within: Within = None,
    progress: Progress = silent,
) -> Dataset:
    """List a data set's images. None is decoded until it is used.

    Args:
        source: A path; a public set's name; or images in memory, with or without labels.
        groups: A CSV file of path and subject.
        download: Whether a set given by name may be fetched.
        within: Folders that links and manifests may not lead out of.
    """
    with capture_warnings() as notes:
        data = _list_dataset(source, download, within, progress)
        if not data.items:
            raise InputError(
                " ".join([f"No images were found in {data.name}.", *notes[-2:], f"Give {FORMS}."])
            )
        data = merged_labels(with_subjects(data, groups) if groups else data)
    for note in notes:
        warn(note)
    return replace(data, notes=tuple(dict.fromkeys([*data.notes, *notes])))


def _list_dataset(
    source: DataSource, download: bool, within: Within, progress: Progress
) -> Dataset:
    if not isinstance(source, str | os.PathLike):
        return source if isinstance(source, Dataset) else memory_dataset(source)
    if (path := Path(source).expanduser()).exists():
        name = path.resolve().name
        with reading(name):
            data = _from_path(path, within)
        stem = name if path.is_dir() else re.sub(r"(\.tar)?\.\w+$", "", name)
        return recover_subjects(replace(data, name=stem))
    if public := named.source_name(str(source)):
        if download and not named.is_downloaded(public):
            named.download(public, progress)
        return named.named_dataset(public)
    names = ", ".join(named.SOURCES)
    raise InputError(f"{source} does not exist. Give {FORMS}, or one of {names}.")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".tab", ".txt", *workbook.SUFFIXES)


def is_archive(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith(_PACKED)


def datasets_in(folder: Path) -> list[Path]:
    """The members of a folder that is a collection of data sets; none if it is one set itself."""
    if not folder.is_dir():
        return []
    entries = sorted(
        x for x in folder.iterdir() if not is_system_file(x.name) and is_within(x, [folder])
    )
    folders = [entry for entry in entries if entry.is_dir()]
    with_splits = [x for x in folders if (x / "train").is_dir() or (x / "test").is_dir()]
    if with_splits != folders:
        return []  # class or split folders
    packed = [x for x in entries if is_archive(x)]
    return sorted(with_splits + packed)


def _from_path(path: Path, within: Within) -> Dataset:
    file = File.of(path)
    if path.is_dir():
        return _from_folder(open_folder(file, within))
    if is_idx_images(PurePosixPath(path.name)):
        beside = {PurePosixPath(x.name): File.of(x) for x in path.parent.iterdir()}
        return idx_dataset(beside, [PurePosixPath(path.name)], path.name)
    if is_table(path):
        return read_manifest(path, within)
    if file.kind_if_any not in (None, "zip") and not path.name.lower().endswith(_PACKED):
        item = Item(file.name, partial(decode_image, file))
        return Dataset(path.name, tuple(file_items(file, item, {}, within)))
    if tarfile.is_tarfile(path) or zipfile.is_zipfile(path):
        return _from_folder(open_folder(file))
    if path.name.lower().endswith(_PACKED):
        raise InputError(f"{path.name} is cut short, or is not an archive. Copy it again.")
    raise InputError(f"{path.name} is neither a picture nor a data set. Give {FORMS}.")


def _from_folder(folder: Folder) -> Dataset:
    files, name = folder.by_path(), folder.name
    if files and all(path.suffix == ".npy" for path in files):
        return npz_dataset(files, name)
    if idx_files := [path for path in files if is_idx_images(path)]:
        return idx_dataset(files, idx_files, name)
    return Dataset(name, tuple(image_folder_items(files, folder.subfolders)))
