"""Photos with label masks: a manifest, and beside it a ``classes.txt`` that names the values."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal, Self, cast, get_args

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import ImageOps

from uncertainty_core.errors import InputError, capture_warnings, counted, some, warn
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.datasets import manifest
from uncertainty_core.inputs.datasets.dataset import Dataset, Item, merged_subjects
from uncertainty_core.inputs.datasets.outlined import MASK
from uncertainty_core.inputs.datasets.read import is_archive, is_table
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.folders import open_folder
from uncertainty_core.inputs.outlines.masks import is_lossy
from uncertainty_core.inputs.read import decode_image
from uncertainty_core.inputs.spelling import normalise_text
from uncertainty_core.inputs.tables.read import Table, parse_table
from uncertainty_core.progress import Progress, silent
from uncertainty_core.text import text_of

CLASSES = "classes.txt"
MAX_CLASSES = 2000
UNLABELLED = -1
NO_LABEL_VALUES = (255, 65535, -1)  # in a file, unless there are so many classes
HEADINGS = {"path": manifest.COLUMNS["path"], "mask": MASK}

LabelMask = NDArray[np.int16]
Extent = Literal["all", "things", "some"]
"""What a mask labels. Under ``"things"``, the rest is known to be none of the things."""


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    """An image, and a way to read its mask.

    Attributes:
        digest: The start of its pixels' digest, by which a model knows its training photos.
        classes: Those in its mask.
    """

    item: Item
    read_labels: Callable[[], LabelMask]
    extent: Extent
    digest: str
    classes: frozenset[int]


@dataclass(frozen=True, eq=False)
class LabelledPhotos:
    name: str
    classes: tuple[str, ...]
    photos: tuple[LabelledPhoto, ...]

    def __len__(self) -> int:
        return len(self.photos)

    def of(self, photos: Iterable[LabelledPhoto]) -> Self:
        return replace(self, photos=tuple(photos))

    @property
    def images(self) -> Dataset:
        return Dataset(self.name, tuple(photo.item for photo in self.photos))

    @property
    def things(self) -> list[int]:
        """The classes of the masks that label things alone."""
        return sorted({k for x in self.photos if x.extent == "things" for k in x.classes})


@dataclass(frozen=True)
class _MaskManifest:
    """A manifest, its list of classes, and the way from one of its paths to a file."""

    name: str
    table: Table
    classes: File
    locate: Callable[[str], File]


def has_label_masks(path: Path) -> bool:
    """Whether it is a manifest of masks beside a ``classes.txt``, or a folder or archive of one."""
    with capture_warnings(), suppress(InputError):  # they are given when it is read
        return bool(_manifests(path))
    return False


def read_label_masks(path: Path, progress: Progress = silent) -> LabelledPhotos:
    """Each photo and mask is read once now, so that a bad one is named before any training."""
    source, *others = _manifests(path)
    table = source.table
    if others:
        names = some(each.table.name for each in (source, *others))
        raise InputError(f"{path.name} has several manifests of masks: {names}. Name one.")
    classes = _class_names(source.classes)
    columns = {name: table.column(*headings) for name, headings in HEADINGS.items()}
    columns |= {name: table.column(*manifest.COLUMNS[name]) for name in ("subject", "split")}
    columns["labelled"] = table.column("labelled", "labeled")
    manifest.warn_of_unused_columns(table, columns)
    rows = table.rows(columns, required=list(HEADINGS))
    manifest.warn_of_repeats(table.name, rows)
    subjects = merged_subjects(table.name, [row["subject"] for _, row in rows if "subject" in row])
    photos, problems = [], []
    for done, (line, row) in enumerate(rows):
        progress("Reading photos and masks", done / len(rows))
        if (extent := row.get("labelled", "all").lower()) not in get_args(Extent):
            raise InputError(
                f'{table.name}, row {line}, has "{row["labelled"]}" under labelled. '
                "Write all, things or some."
            )
        subject, split = subjects.get(row.get("subject", "")), manifest.split_of(table, (line, row))
        try:
            read = partial(decode_image, source.locate(row["path"]))
            labels = partial(decode_labels, source.locate(row["mask"]), len(classes))
            item = Item(row["path"], read, None, subject, split)
            photos.append(labelled_photo(item, labels, cast(Extent, extent)))
        except InputError as error:
            problems.append(f"{table.name}, row {line}: {error}")
    if len(problems) >= len(photos):
        cause = problems[0] if problems else "List each photo with its mask."
        raise InputError(f"{counted(len(photos), 'row')} of {len(rows):,} can be used. {cause}")
    for problem in problems:
        warn(f"Skipped: {problem}")
    return LabelledPhotos(source.name, classes, tuple(photos))


def labelled_photo(
    item: Item, read_labels: Callable[[], LabelMask], extent: Extent
) -> LabelledPhoto:
    image, labels = item.read(), read_labels()
    if labels.shape != image.size:
        raise InputError(
            "The mask has {1} x {0} pixels, and its photo has {3} x {2}. Save each mask at its "
            "photo's size.".format(*labels.shape, *image.size)
        )
    classes = frozenset(np.unique(labels).tolist()) - {UNLABELLED}
    return LabelledPhoto(item, read_labels, extent, image.digest[:8], classes)


def decode_labels(file: File, classes: int) -> LabelMask:
    """The grey values or palette indices, each a line of ``classes.txt`` from 0."""
    advice = f"Save it as a grey or palette PNG of line numbers in {CLASSES}, counted from 0."
    if is_lossy(file):
        raise InputError(f"{file.name} is compressed with loss, which changes labels. {advice}")
    with file.open() as stream:
        picture = PIL.Image.open(stream)
        limits.check_volume(file.name, 1, picture.height, picture.width)
        values = np.atleast_3d(np.asarray(ImageOps.exif_transpose(picture)))
    if np.ptp(values[..., :3].astype(np.int32), axis=2).any() and values.shape[2] > 2:
        raise InputError(f"{file.name} has colours, which name no class. {advice}")
    labels = values[..., 0].astype(np.int32)
    is_class = (labels >= 0) & (labels < classes)
    if (strays := ~is_class & ~np.isin(labels, NO_LABEL_VALUES)).any():
        raise InputError(
            f"{file.name} has the value {labels[strays][0]}, but there are {classes} classes. "
            f"{advice} 255 means unlabelled."
        )
    return np.where(is_class, labels, UNLABELLED).astype(np.int16)


def _class_names(file: File) -> tuple[str, ...]:
    lines = text_of(_content(file))[0].rstrip().splitlines()
    names = tuple(map(normalise_text, lines))
    if "" in names:
        raise InputError(
            f"Line {names.index('') + 1} of {CLASSES} is empty, so it is unclear which values the "
            "later names have. Remove it, or name that class."
        )
    if not 2 <= len(names) <= MAX_CLASSES:
        raise InputError(
            f"{CLASSES} has {counted(len(names), 'line')}. List from 2 to {MAX_CLASSES:,} classes, "
            "one on each line, with the background among them."
        )
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{CLASSES} lists {some(twice)} more than once. Give each its own name.")
    return names


def _manifests(path: Path) -> list[_MaskManifest]:
    if is_archive(path):
        files = open_folder(File.of(path)).by_path()
        lists = [each for each in files if each.name.lower() == CLASSES]
        name = path.name.partition(".")[0]
    elif path.is_dir() or (is_table(path) and path.is_file()):
        folder = path if path.is_dir() else path.parent
        files = {PurePosixPath(x.name): File.of(x) for x in folder.iterdir() if is_table(x)}
        lists = [each for each in files if each.name.lower() == CLASSES]
        name = folder.resolve().name
    else:
        return []
    if len(lists) != 1:
        return []
    (listed,) = lists

    def locate(cell: str) -> File:
        if not is_archive(path):
            return File(cell, manifest.located(folder, cell).absolute())
        if (inside := listed.parent / cell.replace("\\", "/")) not in files:
            raise InputError(f"{path.name} holds no {cell}. Check the path.")
        return files[inside]

    tables = []
    for own, file in files.items():
        is_meant = own.name == path.name or not is_table(path)
        if is_meant and own != listed and own.parent == listed.parent and is_table(Path(own)):
            with suppress(InputError):  # a table of something else
                tables.append(parse_table(own.name, _content(file), HEADINGS))
    return [_MaskManifest(name, table, files[listed], locate) for table in tables]


def _content(file: File) -> bytes:
    with file.open() as stream:
        return stream.read(limits.MAX_MEMBER_BYTES)
