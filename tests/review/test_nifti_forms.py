"""A scan whose qform and sform differ, as after a registration that changed only one."""

import gzip

import nibabel
import numpy as np
import pytest
from nibabel.affines import from_matvec

import uncertainty_core as uc
from tests.inputs.test_outlines import AFFINE, LESION, SCAN, assert_found, read
from tests.scans import nifti
from uncertainty_core.review.map_volumes import as_nifti

SHIFTED = from_matvec(np.eye(3), [2, -1, 3]) @ AFFINE  # by whole voxels
TURNED = from_matvec(nibabel.eulerangles.euler2mat(0.3) * [[-1], [1], [1]], [1.3, 0, 2]) @ AFFINE
CROP = from_matvec(np.eye(3), [1, 8, 1])
NONE = None, 0


def placed(voxels, qform, sform):
    image = nibabel.Nifti1Image(voxels, None)
    image.set_qform(*qform)
    image.set_sform(*sform)
    return image.to_bytes()


@pytest.fixture(scope="module", params=[SHIFTED, TURNED], ids=["shifted", "turned and mirrored"])
def registered(request):
    return uc.read_volume(placed(SCAN, (AFFINE, 1), (request.param, 2))), request.param


def test_an_outline_may_follow_either_form_or_both(registered):
    volume, sform = registered
    for forms in [((AFFINE, 1), NONE), (NONE, (AFFINE, 2)), ((sform, 1), (sform, 1))]:
        assert_found(placed(LESION, *forms), volume)
    assert_found(placed(LESION, (AFFINE, 1), (sform, 2)), volume)


def test_a_cropped_outline_follows_the_form_that_it_was_cut_from(registered):
    volume, sform = registered
    by_qform, by_sform = (AFFINE @ CROP, 1), (sform @ CROP, 2)
    for forms in [(by_qform, by_qform), (NONE, by_sform), (by_qform, by_sform)]:
        assert_found(placed(LESION[1:5, 8:12, 1:4], *forms), volume, "resampled")


def test_an_outline_that_could_follow_either_form_is_refused():
    volume = uc.read_volume(placed(SCAN, (AFFINE, 1), (SHIFTED, 1)))
    with pytest.raises(uc.InputError, match="qform and sform differ"):
        read(placed(LESION[1:5, 8:12, 1:4], (AFFINE @ CROP, 1), NONE), volume)


def test_an_outline_in_a_templates_space_is_not_laid_on_a_scan_in_the_scanners():
    with pytest.raises(uc.InputError, match="template's space"):
        read(placed(LESION, NONE, (TURNED, 4)), uc.read_volume(nifti(SCAN, AFFINE)))


def test_an_outlines_own_qform_counts_only_where_it_is_the_scans_grid():
    volume = uc.read_volume(nifti(SCAN, AFFINE))
    assert_found(placed(LESION, (AFFINE, 1), (TURNED, 4)), volume, "qform is the scan's grid")
    stale = placed(LESION[1:5, 8:12, 1:4], (AFFINE, 1), (AFFINE @ CROP, 2))
    assert_found(stale, volume, "resampled")


@pytest.mark.parametrize("kind", [bool, np.float32])
def test_an_export_has_both_forms_with_their_codes(registered, kind):
    volume, sform = registered
    content = as_nifti(volume, (volume.values > 4000).astype(kind))
    image = nibabel.Nifti1Image.from_bytes(gzip.decompress(content))
    np.testing.assert_allclose(image.get_fdata(), LESION, atol=1e-4)
    np.testing.assert_allclose(image.get_qform(), AFFINE, atol=1e-4)
    np.testing.assert_allclose(image.get_sform(), sform, atol=1e-4)
    assert (image.header["qform_code"], image.header["sform_code"]) == (1, 2)


def test_a_broken_qform_leaves_the_sform():
    header = nibabel.Nifti1Image(SCAN, AFFINE).header
    header["qform_code"], header["quatern_b"], header["vox_offset"] = 1, 5, 352
    volume = uc.read_volume(header.binaryblock + bytes(4) + SCAN.tobytes("F"))
    assert volume.digest == uc.read_volume(nifti(SCAN, AFFINE)).digest
