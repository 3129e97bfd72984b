"""The one way in for a single image."""

import os
from pathlib import Path
from typing import IO, Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from uncertainty_core.errors import InputError, reason
from uncertainty_core.inputs.arrays import from_array
from uncertainty_core.inputs.image import Image
from uncertainty_core.inputs.pictures import decode_picture, from_pillow

ImageSource = Image | str | os.PathLike[str] | bytes | IO[bytes] | PIL.Image.Image | NDArray[Any]


def read_image(source: ImageSource) -> Image:
    """Read a picture as a viewer would show it.

    Args:
        source: A path, a file's bytes, an open binary file, a Pillow image, or an array
            (uint8, or floats in [0, 1]).

    Raises:
        InputError: The source is missing, empty, damaged or not a picture.
    """
    if isinstance(source, Image):
        return source
    if isinstance(source, PIL.Image.Image):
        return from_pillow(source, "The image")
    if isinstance(source, bytes | bytearray | memoryview):
        return decode_picture(bytes(source), "The file")
    if isinstance(source, str | os.PathLike):
        return decode_picture(read_file(Path(source)), Path(source).name)
    if hasattr(source, "__array__"):
        return from_array(np.asarray(source))
    if hasattr(source, "read"):
        return _from_stream(source)
    raise InputError(
        f"A {type(source).__name__} is not an image. "
        "Pass a path, bytes, an open file, a Pillow image or an array."
    )


def read_file(path: Path) -> bytes:
    """A file's content, or an ``InputError`` that says why not."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {reason(error)}. Check the path.") from error


def _from_stream(stream: Any) -> Image:
    name = Path(stream.name).name if isinstance(getattr(stream, "name", None), str) else "The file"
    try:
        # A buffer that was just written, or read once already, stands at its end.
        if getattr(stream, "seekable", lambda: False)():
            stream.seek(0)
        content = stream.read()
    except (OSError, ValueError) as error:
        raise InputError(f'Cannot read {name}: {reason(error)}. Open it with "rb".') from error
    if not isinstance(content, bytes):
        raise InputError(f'{name} was opened as text. Open it with "rb".')
    return decode_picture(content, name)
