"""The ways in for one image and for one volume. A file is told by its content, never its name."""

import operator
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import PIL.Image
from numpy.typing import NDArray

from uncertainty_core.errors import InputError, reason, warn
from uncertainty_core.inputs import pictures, stacks
from uncertainty_core.inputs.arrays import as_array, from_array, from_samples
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.isolation import isolated
from uncertainty_core.inputs.source import DAMAGED, FORMATS, UNKNOWN, File
from uncertainty_core.inputs.stacks import Contents
from uncertainty_core.inputs.trees import Within
from uncertainty_core.inputs.volume import Volume

FileSource = str | os.PathLike[str] | bytes | IO[bytes]
ImageSource = Image | FileSource | PIL.Image.Image | NDArray[Any]

MAX_LISTED = 12


def read_image(source: ImageSource) -> Image:
    """Read a picture or a DICOM image as a viewer would show it; of a volume, the middle slice.

    Args:
        source: A path, a file's bytes, an open binary file, a Pillow image, or an array
            (uint8, or floats in [0, 1]).

    Raises:
        InputError: The source is missing, empty, damaged, too large or not an image.
    """
    if isinstance(source, Image):
        return source
    if isinstance(source, PIL.Image.Image):
        return pictures.from_pillow(source, "The image")
    if _is_file(source):
        return decode_image(File.of(source))
    if hasattr(source, "__array__"):
        return from_array(as_array(source))
    raise InputError(
        f"A {type(source).__name__} is not an image. "
        "Pass a path, bytes, an open file, a Pillow image or an array."
    )


def read_for_model(source: ImageSource) -> Image:
    """As ``read_image``, but a file of over 16 megapixels is decoded at a fraction of its size."""
    return (
        decode_image(File.of(source), may_reduce=True) if _is_file(source) else read_image(source)
    )


def read_volume(
    source: FileSource | Iterable[FileSource], *, series: int | str | None = None, frame: int = 0
) -> Volume:
    """Read a scan. Its ``slices`` are axial, inferior to superior, where its geometry is known.

    Args:
        source: A NIfTI file, a multi-frame DICOM or picture file, or the files of a DICOM series
            or of exported slices: as a folder, a zip or a list.
        series: Which to read if there are several: its index in the error's list, or its UID.
        frame: Which to read of a 4-D scan.

    Raises:
        InputError: The source holds no volume or several, or is damaged or too large.
    """
    sources = [source] if _is_file(source) or not isinstance(source, Iterable) else list(source)
    if not sources or not all(map(_is_file, sources)):
        raise InputError("A volume is read from files. Pass a path, bytes, or a list of those.")
    return choose_volume([File.of(each) for each in sources], series, frame)


def decode_image(file: File, trusted: bool = True, may_reduce: bool = False) -> Image:
    """The image in ``file``. Only a ``trusted`` PNG or JPEG is decoded in this process."""
    if file.is_folder or file.kind == "zip":
        raise InputError(
            f"{file.name} is a {'folder' if file.is_folder else 'zip archive'}, not one image. "
            "Open a series on the MRI review page or with uc.read_volume, or choose one file."
        )
    if file.kind == "dicom":
        return isolated(file.name, _dicom_image, file)
    if file.kind == "nifti":
        volume = choose_volume([file], None, 0)
        middle = (len(volume) - 1) // 2
        note = (f"Slice {middle + 1} of {len(volume)} is shown.",) if len(volume) > 1 else ()
        return replace(volume.slices[middle], notes=(*note, *volume.notes))
    if trusted and file.kind == "common picture":
        samples, notes, size = pictures.first_page(file, may_reduce)
    else:
        samples, notes, size = isolated(file.name, pictures.first_page, file, may_reduce)
    return replace(from_samples(samples, file.name, notes), reduced_from=size)


def survey(files: Sequence[File], within: Within = None) -> Contents:
    """What ``files`` hold, by their headers. Among the skipped, damaged scans come first."""
    contents = isolated(_name(files), stacks.list_stacks, files, within)
    skipped = sorted(contents.skipped, key=lambda why: (DAMAGED not in why, UNKNOWN in why))
    return replace(contents, skipped=tuple(skipped))


def list_volumes(files: Sequence[File], within: Within = None) -> Contents:
    """The ``survey``, with at least one volume, or there is an error."""
    contents = survey(files, within)
    if not contents.stacks:
        causes = " ".join(contents.skipped[:2]) or f"{_name(files)} is empty. Give {FORMATS}."
        raise InputError(causes if contents.skipped[1:] == () else f"No image was found. {causes}")
    return contents


def load_volume(files: Sequence[File], index: int, frame: int, within: Within = None) -> Volume:
    """One frame of the volume that ``list_volumes`` has at ``index``."""
    return isolated(_name(files), stacks.load_stack, files, index, frame, within)


def choose_volume(
    files: Sequence[File], series: int | str | None, frame: int, within: Within = None
) -> Volume:
    """The volume that ``series`` and ``frame`` name, or the only one."""
    contents = list_volumes(files, within)
    found = [
        index
        for index, stack in enumerate(contents.stacks)
        if (not stack.beside_scans if series is None else series in (index, str(index), stack.uid))
    ]
    if len(found) != 1:
        listed = "; ".join(f"{i}: {each}" for i, each in enumerate(contents.stacks[:MAX_LISTED]))
        count = len(contents.stacks)
        problem = f"holds {count} series" if found else f"has no series {series}"
        raise InputError(
            f"{_name(files)} {problem}. Choose one by its index, as in series=0 "
            f"({listed}{'; …' * (count > MAX_LISTED)})."
        )
    frames = contents.stacks[found[0]].frames
    if not (hasattr(frame, "__index__") and 0 <= operator.index(frame) < frames):
        raise InputError(f"{_name(files)} has no frame {frame}. Choose from 0 to {frames - 1}.")
    if contents.skipped:
        warn(f"Skipped {len(contents.skipped)} of the files. The first: {contents.skipped[0]}")
    beside = [index for index, stack in enumerate(contents.stacks) if stack.beside_scans]
    if beside and series is None:
        warn(
            f"Skipped the pictures beside the scan, starting with {contents.stacks[beside[0]]}. "
            f"Read those with series={beside[0]}."
        )
    return load_volume(files, found[0], operator.index(frame), within)


def read_file(path: Path) -> bytes:
    """A file's content, or an ``InputError`` that says why not."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {reason(error)}. Check the path.") from error


def _is_file(source: object) -> bool:
    kinds = str, os.PathLike, bytes, bytearray, memoryview
    return isinstance(source, kinds) or hasattr(source, "read")


def _name(files: Sequence[File]) -> str:
    return files[0].name if len(files) == 1 else f"The set of {len(files):,} files"


def _dicom_image(file: File) -> Image:
    from uncertainty_core.inputs.dicom.frames import dicom_image  # only a worker loads pydicom

    return dicom_image(file)
