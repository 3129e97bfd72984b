"""A case's maps as NIfTI files on the grid of its source, to lay over it in another viewer."""

import gzip
import io
import zipfile
from collections.abc import Mapping

import nibabel
import numpy as np

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.inputs.geometry import Geometry
from uncertainty_core.inputs.volume import Volume
from uncertainty_core.review.case import NOTICE

_LEVELS = 2**15 - 1


def maps_as_nifti(volume: Volume, results: Mapping[int, Findings]) -> bytes:
    """A zip with a ``.nii.gz`` for each map. They are 0 wherever the model did not look.

    Args:
        results: Explanations by slice index.
    """
    buffer, (depth, height, width) = io.BytesIO(), volume.values.shape[:3]
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in next(iter(results.values())).maps:
            slices = np.zeros((depth, height, width), np.int16)
            for index, result in results.items():
                assert result.image.frame
                laid = result.image.frame.lay(result.maps[name], (height, width))
                slices[index] = np.rint(np.nan_to_num(laid) * _LEVELS)
            archive.writestr(f"{name}.nii.gz", gzip.compress(_nifti(volume, slices), 3, mtime=0))
    return buffer.getvalue()


def _nifti(volume: Volume, slices: np.ndarray) -> bytes:
    """The header is made afresh: the source's has free text, which may name the patient."""
    depth, height, width = slices.shape
    unplaced = np.diag([-volume.spacing[2], -volume.spacing[1], volume.spacing[0], 1])
    geometry = volume.geometry or Geometry(unplaced, (width, height, depth), space=0)
    image = nibabel.Nifti1Image(geometry.to_source(slices), geometry.affine)
    image.set_sform(geometry.affine, geometry.space)
    image.set_qform(geometry.affine, geometry.space)
    image.header.set_slope_inter(1 / _LEVELS, 0)
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = NOTICE
    return image.to_bytes()
