"""A case's maps and outlines as whole volumes, to lay over the scan in another viewer."""

import gzip
from collections.abc import Mapping, Sequence
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from uncertainty_core.analysis.explain import explain_many
from uncertainty_core.analysis.lesions import LIKELY, POSSIBLE, SURE, LesionMaps
from uncertainty_core.analysis.observe import fitted_batches
from uncertainty_core.analysis.options import Options
from uncertainty_core.analysis.score import Run, directly
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import NOTICE
from uncertainty_core.files import zipped
from uncertainty_core.inputs.image import resize
from uncertainty_core.inputs.outlines.read import resize_outline
from uncertainty_core.inputs.volumes.grid import VoxelGrid
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.maps import ALWAYS
from uncertainty_core.maps.uam import Map
from uncertainty_core.progress import Progress, silent
from uncertainty_core.review.case import Case
from uncertainty_core.review.dicom_export import as_dicom
from uncertainty_core.review.lesion_reading import LesionReading

OUTLINES = {"Outline": LIKELY, "Sure outline": SURE, "Possible outline": POSSIBLE}
_LEVELS = 2**15 - 1


def slice_maps(model: Model) -> tuple[str, ...]:
    """Those that a classifier's slices have."""
    return (*ALWAYS, "conflict") if model.local else ALWAYS


def laid_maps(maps: LesionMaps) -> dict[str, Map]:
    """By name, each ``(slices, H, W)`` on the grid of ``volume.slices``."""
    whole = {name: np.empty((len(maps.belief), *maps.frame.size), np.float32) for name in ALWAYS}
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
            assert result.image.frame
            for name in names:
                whole[name][indices[done]] = result.image.frame.lay(result.maps[name], outside=0)
            done += 1
        progress("Mapping the slices", done / len(indices))
    return whole


def exported_maps(
    model: Model, case: Case, progress: Progress = silent, run: Run = directly
) -> dict[str, Map]:
    """With no belief where there is no answer, and no belief map if the case has none."""
    reading = case.reading
    if isinstance(reading, LesionReading):
        return for_export(case, laid_maps(reading.everywhere))
    return for_export(case, attributed_maps(model, case.volume, reading.by_doubt(), progress, run))


def for_export(case: Case, maps: Mapping[str, Map]) -> dict[str, Map]:
    maps = case.redacted(maps)
    if case.reading.unfamiliar:
        return {name: values for name, values in maps.items() if name != "belief"}
    accepted = case.reading.slices["accepted"].to_numpy()
    return {**maps, "belief": maps["belief"] * accepted[:, None, None]}


def outlines_of(case: Case) -> dict[str, NDArray[np.bool_]]:
    reading = case.reading
    if not isinstance(reading, LesionReading) or reading.unfamiliar:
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
