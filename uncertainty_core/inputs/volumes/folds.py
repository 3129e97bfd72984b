"""A segmentation model's saved output, read plane by plane: five folds would not fit in memory."""

import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from uncertainty_core.errors import InputError, some
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.volumes import nifti
from uncertainty_core.inputs.volumes.grid import VoxelGrid

MAX_CLASSES = 256
MAX_VALUES = 4 * 10**9  # of one fold, in all its classes
ARRAYS = ("probabilities.npy", "softmax.npy")  # nnU-Net's, in its versions 2 and 1
FORMATS = "nnU-Net's .npz, or NIfTI with probabilities or labels"

Planes = Iterator[NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Fold:
    """One file. Its voxels are in the order z, y, x: SimpleITK's, and the reverse of nibabel's.

    Attributes:
        channels: For a mask, its highest label and one.
        planes: The ``(y, x)`` probabilities of the first channel from z = 0 on, then of the next.
        labels: A mask's voxels, in place of those.
    """

    name: str
    shape: tuple[int, ...]
    channels: int
    planes: Callable[[], Planes]
    geometry: VoxelGrid | None = None
    labels: NDArray[np.uint8] | None = None

    def in_channels(self, count: int) -> Planes:
        """As ``planes``. A mask has as many as are asked for, and with one it is the foreground."""
        if self.labels is None:
            return self.planes()
        if count == 1:
            return (plane > 0 for plane in self.labels)
        return (plane == label for label in range(count) for plane in self.labels)


def open_fold(file: File) -> Fold:
    if file.name.lower().endswith(".pkl") or file.is_folder:
        raise InputError(f"{file.name} is not one case's prediction. Give {FORMATS}.")
    with file.open() as stream:
        is_npz = stream.read(2) == b"PK"
    if not is_npz and file.kind_if_any != "nifti":
        raise InputError(f"{file.name} is no prediction that Doubtmap reads. Give {FORMATS}.")
    fold = _npz_fold(file) if is_npz else _nifti_fold(file)
    limits.check_volume(file.name, *fold.shape)
    if fold.channels > MAX_CLASSES or fold.channels * np.prod(fold.shape) > MAX_VALUES:
        raise InputError(
            f"{file.name} has {fold.channels:,} classes. The limits are {MAX_CLASSES}, and "
            f"{MAX_VALUES // 10**9} billion values. Save the classes first, or give a mask."
        )
    return fold


def class_names(file: File) -> list[str]:
    """From nnU-Net's ``dataset.json``, whose labels are numbers, or for regions lists of them."""
    with file.open() as stream:
        labels = json.load(stream)["labels"]
        if all(key.isdigit() for key in labels):  # version 1 has them the other way round
            labels = {name: int(number) for number, name in labels.items()}
        labels.pop("ignore", None)
        has_regions = any(isinstance(each, list) for each in labels.values())
        return [
            str(x)
            for x in (labels if has_regions else sorted(labels, key=lambda x: int(labels[x])))
        ]


@contextmanager
def _array_in(file: File) -> Iterator[tuple[IO[bytes], tuple[int, ...], bool, np.dtype[Any]]]:
    """Its stream after the header, its shape, whether it is in Fortran's order, and its type."""
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        names = archive.namelist()
        found = [name for name in ARRAYS if name in names] or names
        if len(found) != 1 or not found[0].endswith(".npy"):
            raise InputError(
                f'{file.name} has no array "probabilities", but {some(names, 3) or "nothing"}. '
                "Have nnU-Net save its probabilities."
            )
        with archive.open(found[0]) as member:
            is_old = npy.read_magic(member) == (1, 0)
            header = (npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(member)
            yield member, *header


def _npz_fold(file: File) -> Fold:
    with _array_in(file) as (_, shape, _, dtype):
        if len(shape) != 4 or min(shape) < 1 or dtype.kind not in "fbiu":
            raise InputError(
                f"{file.name} holds {dtype} of shape {shape}. Save probabilities as nnU-Net "
                "does: classes, then z, y and x."
            )

    def planes() -> Planes:
        with _array_in(file) as (member, _, is_transposed, _):
            if is_transposed:  # so no plane is in one piece
                limits.check_bytes(file.name, dtype.itemsize * int(np.prod(shape)))
                whole = np.frombuffer(member.read(), dtype).reshape(shape, order="F")
                yield from (plane for channel in whole for plane in channel)
            else:
                yield from _read_planes(member, dtype, shape[0] * shape[1], shape[2:])

    return Fold(file.name, shape[1:], shape[0], planes)


def _nifti_fold(file: File) -> Fold:
    with file.open() as stream:
        header = nifti.read_header(stream, file.name)
    sides, channels = nifti.shape_in(header)
    shape, geometry = sides[::-1], nifti.geometry_in(header, sides)
    slope, intercept = header.get_slope_inter()

    def planes() -> Planes:
        with file.open() as stream:
            stream.seek(max(header.get_data_offset(), header.single_vox_offset))
            stored = _read_planes(stream, header.get_data_dtype(), channels * shape[0], shape[1:])
            is_scaled = slope is not None and (slope, intercept) != (1, 0)
            yield from (x * np.float32(slope) + intercept if is_scaled else x for x in stored)

    if header.get_data_dtype().kind not in "fiu":
        raise InputError(f"{file.name} holds colours or complex numbers. Give {FORMATS}.")
    if channels > 1 or not all(np.array_equal(x, np.rint(x)) for x in planes()):
        return Fold(file.name, shape, channels, planes, geometry)
    labels = np.stack([_labels(plane, file.name) for plane in planes()])
    if labels.max() == 255 and np.isin(labels, (0, 255)).all():  # white on black
        labels //= 255
    return Fold(file.name, shape, max(2, int(labels.max()) + 1), planes, geometry, labels)


def _labels(plane: NDArray[Any], name: str) -> NDArray[np.uint8]:
    if plane.min() < 0 or plane.max() >= MAX_CLASSES:
        raise InputError(
            f"{name} has values from {plane.min():g} to {plane.max():g} on one slice, as a scan "
            f"does. Give {FORMATS} from 0 to {MAX_CLASSES - 1}."
        )
    return plane.astype(np.uint8)


def _read_planes(
    stream: IO[bytes], dtype: np.dtype[Any], count: int, size: tuple[int, ...]
) -> Planes:
    for _ in range(count):
        yield np.frombuffer(stream.read(dtype.itemsize * size[0] * size[1]), dtype).reshape(size)
    stream.read(1)  # at its end, an archive checks its sum
