"""Read an image: source → ``File`` → its kind's decoder → ``Image``."""

import os
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import PIL.Image
from numpy.typing import NDArray

from uncertainty_core.errors import InputError, reason, warn
from uncertainty_core.inputs.arrays import as_array, from_array, from_samples
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.isolation import isolated
from uncertainty_core.inputs.pictures import pages

FileSource = str | os.PathLike[str] | bytes | IO[bytes]
ImageSource = Image | FileSource | PIL.Image.Image | NDArray[Any]


def read_image(source: ImageSource) -> Image:
    """Read a picture or a DICOM image as a viewer would show it; of a volume, the middle slice.

    A JPEG of over 80 megapixels is read at a quarter of its width and height, with a warning.

    Args:
        source: A path, a file's bytes, an open binary file, a Pillow image, or an array
            (uint8, or floats in [0, 1]).

    Raises:
        InputError: The source is missing, empty, damaged, too large or not an image.
    """
    if isinstance(source, Image):
        return source
    if isinstance(source, PIL.Image.Image):
        return pages.from_pillow(source, "The image")
    if is_file(source):
        image = decode_image(File.of(source))
        if image.reduced_from:
            warn(pages.reduction_note(image.reduced_from))
        return image
    if hasattr(source, "__array__"):
        return from_array(as_array(source))
    raise InputError(
        f"A {type(source).__name__} is not an image. "
        "Pass a path, bytes, an open file, a Pillow image or an array."
    )


def read_for_model(source: ImageSource) -> Image:
    """As ``read_image``, but a file of over 16 megapixels is decoded at a fraction of its size."""
    return decode_image(File.of(source), may_reduce=True) if is_file(source) else read_image(source)


def decode_image(file: File, trusted: bool = True, may_reduce: bool = False) -> Image:
    """The image in ``file``. Only a ``trusted`` PNG or JPEG is decoded in this process."""
    file = file.detached()
    if file.is_folder or file.kind == "zip":
        raise InputError(
            f"{file.name} is a {'folder' if file.is_folder else 'zip archive'}, not one image. "
            "Open a series on the MRI review page or with uc.read_volume, or choose one file."
        )
    if file.kind in ("dicom", "nifti"):
        return isolated(file.name, _scan_image, file)
    if trusted and file.kind == "common picture":
        samples, notes, size = pages.first_page(file, may_reduce)
    else:  # a worker sends samples, which are a quarter the size of an image's floats
        samples, notes, size = isolated(file.name, pages.first_page, file, may_reduce)
    return replace(from_samples(samples, file.name, notes), reduced_from=size)


def read_file(path: Path) -> bytes:
    """A file's content, or an ``InputError`` that says why not."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {reason(error)}. Check the path.") from error


def is_file(source: object) -> bool:
    kinds = str, os.PathLike, bytes, bytearray, memoryview
    return isinstance(source, kinds) or hasattr(source, "read")


def _scan_image(file: File) -> Image:
    """Only a worker loads pydicom and nibabel."""
    from uncertainty_core.inputs.dicom.frames import dicom_image
    from uncertainty_core.inputs.volumes.nifti import nifti_image

    return dicom_image(file) if file.kind == "dicom" else nifti_image(file)
