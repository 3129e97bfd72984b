"""Sets stored as arrays: ``.npz`` with Keras or MedMNIST names, and IDX files."""

import math
import re
import shutil
import struct
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.errors import InputError, counted, some, warn
from uncertainty_core.inputs.arrays import from_samples
from uncertainty_core.inputs.datasets.dataset import SPLIT_NAMES, Dataset, Item, Split
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.image import Image
from uncertainty_core.text import text_of

IN_MEMORY_BYTES = 2**26

_ADVICE = "Store each image's class beside it: in y_train for x_train, or in an IDX label file."
_IDX_IMAGES = re.compile(r"images[-._]idx3[-._]ubyte")
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_NPZ_KEYS: list[tuple[str, str, Split | None]] = [
    *((f"x_{word}", f"y_{word}", split) for word, split in SPLIT_NAMES.items()),
    *((f"{word}_images", f"{word}_labels", split) for word, split in SPLIT_NAMES.items()),
    ("x", "y", None),
    ("images", "labels", None),
]


def npz_dataset(files: Mapping[PurePosixPath, File], name: str) -> Dataset:
    """From the members of an ``.npz`` file."""
    members = {path.stem.lower(): path for path in files}
    items, used = [], set()
    for images, labels, split in _NPZ_KEYS:
        if images in members:
            used |= {members[images], members.get(labels)}
            targets = _npy(files[members[labels]]) if labels in members else None
            items += array_items(_npy(files[members[images]]), targets, split, f"{name} ({images})")
    if not items:
        raise InputError(
            f"{name} holds the arrays {some(members)}, but no images under a known name. "
            "Name them x_train and y_train, or train_images and train_labels."
        )
    if unused := [path.stem for path in files if path not in used]:
        warn(
            f"Left out {counted(len(unused), 'array')} of {name}: {some(unused)}. Images and "
            "labels are read under names such as x_train and y_train."
        )
    return Dataset(name, tuple(items), label_advice=_ADVICE)


def is_idx_images(path: PurePosixPath) -> bool:
    return _IDX_IMAGES.search(path.name) is not None


def idx_dataset(
    files: Mapping[PurePosixPath, File], image_files: list[PurePosixPath], name: str
) -> Dataset:
    """From IDX image files, each with the label file that has the matching name."""
    by_name = {str(path).removesuffix(".gz"): path for path in files}
    items = []
    # A download often holds each file twice, packed and unpacked.
    for plain in sorted({str(path).removesuffix(".gz") for path in image_files}, reverse=True):
        path = by_name[plain]
        labels = by_name.get(re.sub(r"images([-._])idx3", r"labels\1idx1", plain))
        split: Split | None = "train" if "train" in path.name else None
        split = "test" if re.search("t10k|test", path.name) else split
        images = _idx(files[path])
        if path.name.startswith("emnist"):  # its authors store every image transposed
            images = images.transpose(0, 2, 1)
        items += array_items(images, _idx(files[labels]) if labels else None, split, path.name)
    return Dataset(name, tuple(items), label_advice=_ADVICE)


def array_items(
    images: NDArray[Any], labels: NDArray[Any] | None, split: Split | None, name: str
) -> list[Item]:
    """Items from ``(N, H, W[, C])`` images and their labels: numbers, names or one-hot rows."""
    channels_fit = images.ndim == 4 and (images.shape[3] <= 4 or images.shape[1] in (1, 3))
    if not (images.ndim == 3 or channels_fit) or images.dtype.kind not in "buif":
        raise InputError(
            f"{name} has shape {images.shape} and type {images.dtype}, which is not a stack of "
            "pictures. Store numbers as N x H x W or N x H x W x 3."
        )
    names = [None] * len(images) if labels is None else _label_names(labels, len(images), name)
    prefix = f"{split}/" if split else ""
    return [
        Item(f"{prefix}{index}", partial(_read, images, index, name), label, split=split)
        for index, label in enumerate(names)
    ]


def _read(images: NDArray[Any], index: int, name: str) -> Image:
    return from_samples(np.asarray(images[index]), f"Image {index} of {name}")


def _label_names(labels: NDArray[Any], count: int, name: str) -> list[str | None]:
    if labels.shape[:1] != (count,):
        raise InputError(f"{name} has {count} images but {labels.size} labels. Give one each.")
    labels = np.asarray(labels).reshape(count, -1) if count else np.empty((0, 1))
    if labels.shape[1] > 1:
        if labels.dtype.kind not in "buif" or not ((labels != 0).sum(1) == 1).all():
            raise InputError(f"{name} has several labels per image. Give each image one class.")
        labels = (labels != 0).argmax(1)
    if labels.dtype.kind == "f":
        if not (labels % 1 == 0).all():
            raise InputError(f"{name} has fractional or missing labels. Give each image a class.")
        labels = labels.astype(np.int64)
    if labels.dtype.kind == "S":
        stored: list[Any] = labels.ravel().tolist()
        texts = {label: text_of(label)[0] for label in set(stored)}
        return [texts[label] or None for label in stored]
    return [label or None for label in labels.ravel().astype(str).tolist()]


def _npy(source: File) -> NDArray[Any]:
    header = np.lib.format
    with source.raw() as file:
        old = header.read_magic(file) == (1, 0)
        read = header.read_array_header_1_0 if old else header.read_array_header_2_0
        shape, fortran, dtype = read(file)
        if dtype.hasobject:
            raise InputError(
                f"{source.name} holds pickled objects, which are never loaded. Save a plain array."
            )
        return _body(file, shape[::-1], dtype).T if fortran else _body(file, shape, dtype)


def _idx(source: File) -> NDArray[Any]:
    with source.open() as file:
        zeros, kind, axes = struct.unpack(">HBB", file.read(4))
        if zeros or kind not in _IDX_TYPES:
            raise InputError(f"{source.name} is not an IDX file. Download it again.")
        return _body(
            file, struct.unpack(f">{axes}I", file.read(4 * axes)), np.dtype(_IDX_TYPES[kind])
        )


def _body(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The rest of ``file`` as an array; a large one is mapped from a nameless temporary file."""
    size = math.prod(shape) * dtype.itemsize
    if size <= IN_MEMORY_BYTES:
        return np.frombuffer(file.read(size), dtype).reshape(shape)
    with tempfile.TemporaryFile() as spool:
        shutil.copyfileobj(file, spool)
        spool.flush()
        return np.memmap(spool, dtype, mode="r", shape=shape)
