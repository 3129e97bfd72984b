"""A case's maps for the whole scan, and their export to lay over it in another viewer."""

import gzip
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from uncertainty_core.analysis.explain import explain_many
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.analysis.score import fitted_batches
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import NOTICE
from uncertainty_core.files import zipped
from uncertainty_core.inputs.image import resize
from uncertainty_core.inputs.outlines.read import resize_outline
from uncertainty_core.inputs.volumes.grid import VoxelGrid
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.maps import ALWAYS
from uncertainty_core.maps.uam import Map
from uncertainty_core.progress import Progress, Run, directly, silent
from uncertainty_core.review.case import Case
from uncertainty_core.review.dicom_export import as_dicom
from uncertainty_core.review.lesion_reading import OUTLINES

_LEVELS = 2**15 - 1


def slice_maps(model: Model) -> tuple[str, ...]:
    """The names of the maps that a classifier's slices have."""
    return (*ALWAYS, "conflict") if model.local else ALWAYS


def volume_maps(
    model: Model | None,
    case: Case,
    indices: Sequence[int],
    progress: Progress = silent,
    run: Run = directly,
) -> dict[str, Map]:
    """By name, each ``(slices, H, W)`` on the grid of ``volume.slices``.

    A lesion model has them for every slice. A classifier's are made by FullGrad, for the slices at
    ``indices``, and are 0 wherever it did not look.
    """
    if case.outlined:
        return case.outlined.maps.whole()
    assert model
    volume, names, done = case.volume, slice_maps(model), 0
    whole = {name: np.zeros((len(volume), *volume.size), np.float32) for name in names}
    for batch in fitted_batches(model, (volume.slices[index] for index in indices)):
        for result in run(explain_many, model, batch, Options(maps=names)):
            for name in names:
                whole[name][indices[done]] = result.image.crop.lay(result.maps[name], outside=0)
            done += 1
        progress("Mapping the slices", done / len(indices))
    return whole


def exported_maps(
    model: Model | None, case: Case, progress: Progress = silent, run: Run = directly
) -> dict[str, Map]:
    return for_export(case, volume_maps(model, case, case.reading.by_doubt(), progress, run))


def exported_planes(
    model: Model | None, case: Case, progress: Progress = silent, run: Run = directly
) -> Mapping[str, Iterable[Map]]:
    """As ``exported_maps``, to be read once. A lesion model's slices are made as they are read."""
    if not case.outlined:
        return exported_maps(model, case, progress, run)
    planes = case.outlined.maps.slice_by_slice()
    return {
        x: each for x, each in planes.items() if x != "belief" or not case.reading.has_no_answer
    }


def for_export(case: Case, maps: Mapping[str, Map]) -> dict[str, Map]:
    """Redacted. A case with no answer has no belief, nor has a classifier's slice with none."""
    maps = case.redacted(maps)
    if case.reading.has_no_answer:
        return {name: values for name, values in maps.items() if name != "belief"}
    if case.outlined:
        return dict(maps)
    accepted = case.reading.slices["accepted"].to_numpy()
    return {**maps, "belief": maps["belief"] * accepted[:, None, None]}


def nifti_files(case: Case, maps: Mapping[str, Iterable[Map]]) -> dict[str, bytes]:
    """A ``.nii.gz`` for each outline and map, on the grid of the source."""

    def packed(arrays: Mapping[str, Iterable[NDArray[Any]]]) -> dict[str, bytes]:
        return {_nifti_name(name): as_nifti(case.volume, each) for name, each in arrays.items()}

    files = packed(case.reading.exported_outlines())
    if case.outlined and not case.outlined.has_no_answer:
        files |= packed({"Outline": case.outlined.label_map()})
    return files | packed(maps)


def _nifti_name(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower()) + ".nii.gz"


NIFTI_FILES = tuple(map(_nifti_name, (*OUTLINES, *ALWAYS, "conflict")))


def maps_as_nifti(case: Case, maps: Mapping[str, Iterable[Map]]) -> bytes:
    return zipped(nifti_files(case, maps))


def maps_as_dicom(case: Case, maps: Mapping[str, Map]) -> bytes:
    reading = case.reading
    return as_dicom(
        case.volume, reading.exported_outlines(), maps, reading.model_name, reading.model_digest
    )


def as_nifti(volume: Volume, planes: Iterable[NDArray[Any]]) -> bytes:
    """Gzipped. The header is made afresh: the source's has free text that may name the patient."""
    depth, height, width = volume.values.shape[:3]
    first = next(rest := iter(planes))
    is_labels = first.dtype.kind in "bu"
    slices = np.empty((depth, height, width), np.uint8 if is_labels else np.int16)
    for index, plane in enumerate(chain([first], rest)):
        if is_labels:
            slices[index] = resize_outline(plane[None], (height, width))[0]
        else:
            slices[index] = np.rint(resize(plane, (height, width)) * _LEVELS)
    unplaced = np.diag([-volume.spacing[2], -volume.spacing[1], volume.spacing[0], 1])
    geometry = volume.geometry or VoxelGrid(unplaced, (width, height, depth), space=0)
    image = nibabel.Nifti1Image(geometry.to_source(slices), geometry.affine)
    image.set_sform(geometry.affine, geometry.space)
    qform = geometry.qform or geometry
    image.set_qform(qform.affine, qform.space)
    image.header.set_slope_inter(1 if is_labels else 1 / _LEVELS, 0)
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = NOTICE
    with gzip.GzipFile("", "wb", 3, buffer := io.BytesIO(), mtime=0) as stream:
        image.to_stream(stream)
    return buffer.getvalue()
