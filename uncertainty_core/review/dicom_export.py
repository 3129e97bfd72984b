"""Outlines and maps as DICOM, which is the one export that names the patient.

The maps are Parametric Maps of floats, which to a viewer are grey images with a window. A
fractional Segmentation would need a viewer that knows it, and calls each map a probability.

A worker process imports this module, so torch stays out of its top-level imports.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.errors import InputError
from uncertainty_core.files import zipped
from uncertainty_core.inputs.image import resize
from uncertainty_core.inputs.isolation import isolated
from uncertainty_core.inputs.outlines.read import resize_outline
from uncertainty_core.inputs.volumes.volume import SourceSeries, Volume

_ONE = 1000  # the maps are rounded to thousandths, which pack well
_INSTEAD = "Take the NIfTI export instead."
_ABOUT = (
    "These files carry the patient's name, ID and birth date, as the scan does.",
    "Import them where the scan is. Each is a new series in its study.",
    "The maps run from 0 to 1.",
)


def why_no_dicom(volume: Volume) -> str | None:
    """Why ``as_dicom`` would refuse ``volume``, if it would."""
    if volume._origin is None:
        return f"The scan did not come as DICOM, so there is no series to refer to. {_INSTEAD}"
    if volume._origin.obstacle:
        return f"{volume._origin.obstacle} {_INSTEAD}"
    if volume.geometry is None:
        return f"The scan's headers give no distinct positions or no pixel size. {_INSTEAD}"
    return None


def as_dicom(
    volume: Volume,
    outlines: Mapping[str, NDArray[np.bool_]],
    maps: Mapping[str, NDArray[np.float32]],
    model_name: str,
    model_digest: str,
) -> bytes:
    """A zip with ``outlines.dcm`` if there are any, a ``.dcm`` for each map, and ``README.txt``.

    Args:
        outlines: By segment label, each ``(len(volume), *volume.size)``. They may overlap.
        maps: By name, of the same shape, in [0, 1]. NaN is written as 0.

    Raises:
        InputError: For the reason that ``why_no_dicom`` gives.
    """
    from uncertainty_core.bundles.spec import NOTICE

    if why := why_no_dicom(volume):
        raise InputError(why)
    shape, size = (len(volume), *volume.size), (volume.values.shape[1], volume.values.shape[2])
    for name, array in (*outlines.items(), *maps.items()):
        if array.shape != shape:
            raise ValueError(f"{name} has shape {array.shape}. Give it the slices' shape, {shape}.")
    segments = {name: _planes(volume, resize_outline(x, size)) for name, x in outlines.items()}
    stored = {name: _planes(volume, _stored(x, size)) for name, x in maps.items()}
    about = model_name, model_digest, NOTICE
    # pydicom and highdicom log the values that they dislike, and a worker's log goes nowhere.
    return isolated("The scan's header", _zip, volume._origin, segments, stored, about)


def _stored(values: NDArray[np.float32], size: tuple[int, int]) -> NDArray[np.uint16]:
    slices = (resize(np.nan_to_num(each).astype(np.float32).clip(0, 1), size) for each in values)
    return np.stack([np.rint(each * _ONE).astype(np.uint16) for each in slices])


def _planes(volume: Volume, slices: NDArray[Any]) -> NDArray[Any]:
    """From axial slices to the series' own planes, rows and columns."""
    assert volume.geometry
    return np.ascontiguousarray(volume.geometry.to_source(slices).T)


def _zip(
    origin: SourceSeries,
    outlines: Mapping[str, NDArray[np.bool_]],
    maps: Mapping[str, NDArray[np.uint16]],
    about: tuple[str, str, str],
) -> bytes:
    from uncertainty_core.inputs.dicom.derived import Writer  # only a worker loads highdicom

    writer = Writer(origin, *about)
    files = {"outlines.dcm": writer.segmentation(outlines)} if outlines else {}
    for number, (name, stored) in enumerate(maps.items(), 1):
        files[f"{name}.dcm"] = writer.parametric_map(
            name, number, np.divide(stored, _ONE, dtype=np.float32)
        )
    files["README.txt"] = "\n".join((writer.notice, *_ABOUT, *writer.notes, "")).encode()
    return zipped(files)
