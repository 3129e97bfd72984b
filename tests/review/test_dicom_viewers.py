"""The DICOM export as other software reads it: in file order, by dcmqi, and by a validator."""

import io
import shutil
import subprocess
import sysconfig
import zipfile

import nibabel
import numpy as np
import pydicom
import pytest

import uncertainty_core as uc
from tests.helpers import skip_outside_ci
from tests.review.test_dicom_export import ORIENTATIONS, STUDY
from tests.scans import dicom
from uncertainty_core.review.dicom_export import as_dicom

PLANES = np.random.default_rng(0).integers(0, 500, (5, 6, 7)).astype(np.uint16)
PLANES[1, 3, 2] = PLANES[3, 0, 5] = 1000
ORIGIN, SPACING, STEP = (-20, 7, 31), 4, 4  # cubes, so that the slices are the voxels


def tool(name):
    path = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    return path or skip_outside_ci(f"needs {name}, from dcmqi or Debian's dicom3tools")


def export(folder, cosines, heights=(0, 1, 2, 3, 4)):
    """Writes the files, and returns where each voxel of ``PLANES`` is, in LPS millimetres."""
    row, column = np.reshape(cosines, (2, 3))
    corners = ORIGIN + np.outer(heights, STEP * np.cross(row, column))
    tags = STUDY | {"ImageOrientationPatient": list(cosines), "PixelSpacing": [SPACING] * 2}
    files = [
        dicom(
            PLANES[k],
            ImagePositionPatient=corners[k].round(4).tolist(),
            InstanceNumber=number,
            SliceThickness=3,  # less than the step
            **tags,
        )
        for number, k in enumerate((3, 0, 4, 2, 1))
    ]
    volume = uc.read_volume(files)
    outline = volume.values == 1000
    outlines = {"Outline": outline, "Sure outline": outline & False, "Possible outline": ~outline}
    content = as_dicom(volume, outlines, {"belief": volume.values / 1000}, "glioma", "a" * 64)
    zipfile.ZipFile(io.BytesIO(content)).extractall(folder)
    k, y, x = np.indices(PLANES.shape)
    return corners[k] + SPACING * (x[..., None] * row + y[..., None] * column)


@pytest.fixture(scope="module", params=ORIENTATIONS)
def exported(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    return folder, export(folder, ORIENTATIONS[request.param])


def by_dcmqi(converter, file, output, places, tolerance=0.01):
    """The values that the converted volume has at ``places``."""
    options = "--inputDICOM", file, "--outputDirectory", file.parent, "--outputType", "nii"
    subprocess.run([tool(converter), *options], check=True, capture_output=True)
    image = nibabel.load(file.parent / output)
    indices = nibabel.affines.apply_affine(np.linalg.inv(image.affine), places * (-1, -1, 1))
    np.testing.assert_allclose(indices, indices.round().clip(0), atol=tolerance)
    return image.get_fdata()[tuple(np.moveaxis(indices.round().astype(int), -1, 0))]


def test_frame_k_is_the_kth_plane_along_the_normal(exported):
    folder, _ = exported
    np.testing.assert_allclose(pydicom.dcmread(folder / "belief.dcm").pixel_array, PLANES / 1000)
    segments = pydicom.dcmread(folder / "outlines.dcm").pixel_array.reshape(3, *PLANES.shape)
    np.testing.assert_array_equal(segments, [PLANES == 1000, 0 * PLANES, PLANES < 1000])


def test_dcmqi_puts_each_voxel_where_the_scan_has_it(exported):
    folder, places = exported
    belief = by_dcmqi("paramap2itkimage", folder / "belief.dcm", "pmap.nii.gz", places)
    np.testing.assert_allclose(belief, PLANES / 1000)
    outline = by_dcmqi("segimage2itkimage", folder / "outlines.dcm", "1.nii.gz", places)
    np.testing.assert_array_equal(outline > 0, PLANES == 1000)


def test_dcmqi_keeps_the_step_of_a_series_with_rounded_positions_or_a_missing_slice(tmp_path):
    places = export(tmp_path, ORIENTATIONS["sagittal"], (0, 1.02, 2, 2.98, 4))
    belief = by_dcmqi("paramap2itkimage", tmp_path / "belief.dcm", "pmap.nii.gz", places, 0.03)
    np.testing.assert_allclose(belief, PLANES / 1000)
    places = export(tmp_path, ORIENTATIONS["axial"], (0, 2, 3, 4, 5))
    outline = by_dcmqi("segimage2itkimage", tmp_path / "outlines.dcm", "1.nii.gz", places)
    np.testing.assert_array_equal(outline > 0, PLANES == 1000)


@pytest.mark.parametrize("name", ["belief.dcm", "outlines.dcm"])
def test_the_validator_finds_no_error(exported, name):
    done = subprocess.run([tool("dciodvfy"), exported[0] / name], capture_output=True, text=True)
    assert {"ParametricMap", "Segmentation"} & set(done.stderr.splitlines())
    assert not [line for line in done.stderr.splitlines() if "Error" in line]
