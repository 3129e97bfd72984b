"""A case's maps and outlines as NIfTI or DICOM, to lay over the scan in another viewer.

DICOM is the one export that names the patient. Its maps are Parametric Maps of floats, which to a
viewer are grey images with a window. A fractional Segmentation would need a viewer that knows it,
and calls each map a probability.
"""

import gzip
from collections.abc import Mapping, Sequence
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from uncertainty_core.analysis.explain import explain_many
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.analysis.score import fitted_batches
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import NOTICE
from uncertainty_core.errors import InputError
from uncertainty_core.files import zipped
from uncertainty_core.inputs.image import resize
from uncertainty_core.inputs.isolation import isolated
from uncertainty_core.inputs.outlines.read import resize_outline
from uncertainty_core.inputs.volumes.grid import VoxelGrid
from uncertainty_core.inputs.volumes.volume import SourceSeries, Volume
from uncertainty_core.maps import ALWAYS
from uncertainty_core.maps.uam import Map
from uncertainty_core.progress import Progress, Run, directly, silent
from uncertainty_core.review.case import Case
from uncertainty_core.tasks.segmentation.model import LIKELY, POSSIBLE, SURE, LesionMaps

_ONE = 1000  # the maps are rounded to thousandths, which pack well
_INSTEAD = "Take the NIfTI export instead."
_ABOUT = (
    "These files carry the patient's name, ID and birth date, as the scan does.",
    "Import them where the scan is. Each is a new series in its study.",
    "The maps run from 0 to 1.",
)
OUTLINES = {"Outline": LIKELY, "Sure outline": SURE, "Possible outline": POSSIBLE}
_LEVELS = 2**15 - 1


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

    writer = Writer.on(origin, *about)
    files = {"outlines.dcm": writer.segmentation(outlines)} if outlines else {}
    for number, (name, stored) in enumerate(maps.items(), 1):
        files[f"{name}.dcm"] = writer.parametric_map(
            name, number, np.divide(stored, _ONE, dtype=np.float32)
        )
    files["README.txt"] = "\n".join((writer.notice, *_ABOUT, *writer.notes, "")).encode()
    return zipped(files)


def slice_maps(model: Model) -> tuple[str, ...]:
    """Those that a classifier's slices have."""
    return (*ALWAYS, "conflict") if model.local else ALWAYS


def laid_maps(maps: LesionMaps) -> dict[str, Map]:
    """By name, each ``(slices, H, W)`` on the grid of ``volume.slices``."""
    whole = {name: np.empty((len(maps.belief), *maps.crop.size), np.float32) for name in ALWAYS}
    for index in range(len(maps.belief)):
        for name, values in maps.laid(index).items():
            whole[name][index] = values
    return whole


def attributed_maps(
    model: Model,
    volume: Volume,
    indices: Sequence[int],
    progress: Progress = silent,
    run: Run = directly,
) -> dict[str, Map]:
    """The same for a classifier, by FullGrad. They are 0 wherever the model did not look."""
    names, done = slice_maps(model), 0
    whole = {name: np.zeros((len(volume), *volume.size), np.float32) for name in names}
    for batch in fitted_batches(model, (volume.slices[index] for index in indices)):
        for result in run(explain_many, model, batch, Options(maps=names)):
            assert result.image.crop
            for name in names:
                whole[name][indices[done]] = result.image.crop.lay(result.maps[name], outside=0)
            done += 1
        progress("Mapping the slices", done / len(indices))
    return whole


def exported_maps(
    model: Model, case: Case, progress: Progress = silent, run: Run = directly
) -> dict[str, Map]:
    """With no belief where there is no answer, and no belief map if the case has none."""
    if case.outlined:
        return for_export(case, laid_maps(case.outlined.everywhere))
    return for_export(
        case, attributed_maps(model, case.volume, case.reading.by_doubt(), progress, run)
    )


def for_export(case: Case, maps: Mapping[str, Map]) -> dict[str, Map]:
    maps = case.redacted(maps)
    if case.reading.unfamiliar:
        return {name: values for name, values in maps.items() if name != "belief"}
    accepted = case.reading.slices["accepted"].to_numpy()
    return {**maps, "belief": maps["belief"] * accepted[:, None, None]}


def outlines_of(case: Case) -> dict[str, NDArray[np.bool_]]:
    if not (reading := case.outlined) or reading.unfamiliar:
        return {}
    return {name: reading.maps.outline(level) for name, level in OUTLINES.items()}


def nifti_files(case: Case, maps: Mapping[str, Map]) -> dict[str, bytes]:
    """A ``.nii.gz`` for each outline and map, on the grid of the source."""
    outlines = {name.lower().replace(" ", "-"): each for name, each in outlines_of(case).items()}
    return {f"{name}.nii.gz": as_nifti(case.volume, x) for name, x in {**outlines, **maps}.items()}


def maps_as_nifti(case: Case, maps: Mapping[str, Map]) -> bytes:
    return zipped(nifti_files(case, maps))


def maps_as_dicom(case: Case, maps: Mapping[str, Map]) -> bytes:
    reading = case.reading
    return as_dicom(case.volume, outlines_of(case), maps, reading.model_name, reading.model_digest)


def as_nifti(volume: Volume, values: NDArray[Any]) -> bytes:
    """Gzipped. The header is made afresh: the source's has free text that may name the patient."""
    depth, height, width = volume.values.shape[:3]
    slices: NDArray[Any]
    if values.dtype == bool:
        slices = resize_outline(values, (height, width)).astype(np.uint8)
    else:
        planes = (np.rint(resize(each, (height, width)) * _LEVELS) for each in values)
        slices = np.stack([plane.astype(np.int16) for plane in planes])
    unplaced = np.diag([-volume.spacing[2], -volume.spacing[1], volume.spacing[0], 1])
    geometry = volume.geometry or VoxelGrid(unplaced, (width, height, depth), space=0)
    image = nibabel.Nifti1Image(geometry.to_source(slices), geometry.affine)
    image.set_sform(geometry.affine, geometry.space)
    qform = geometry.qform or geometry
    image.set_qform(qform.affine, qform.space)
    image.header.set_slope_inter(1 if values.dtype == bool else 1 / _LEVELS, 0)
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = NOTICE
    return gzip.compress(image.to_bytes(), 3, mtime=0)
