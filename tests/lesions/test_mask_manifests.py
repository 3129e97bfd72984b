"""The masks of a manifest, taken together."""

import numpy as np
import pytest

import uncertainty_core as uc
from tests.helpers import encode
from tests.inputs.test_mask_values import imsave
from tests.inputs.test_outlines import SCAN, STUDY, segmentation
from tests.lesions.test_training import phantom, read
from tests.scans import nifti, series

PIXELS, SPOTS = phantom(0)


def manifest(folder, masks):
    rows = ["path,mask,subject,slice"]
    for number, (pixels, mask) in enumerate(zip(PIXELS, masks, strict=True)):
        (folder / f"{number}.png").write_bytes(encode(pixels))
        (folder / f"{number}-mask").write_bytes(mask)
        rows.append(f"{number}.png,{number}-mask,S,{number}")
    (folder / "scans.csv").write_text("\n".join(rows))
    return folder / "scans.csv"


@pytest.mark.parametrize("colours", ["viridis", "jet", "binary"])
def test_a_mask_of_one_colour_is_empty_if_that_is_the_others_background(tmp_path, colours):
    (scan,), notes = read(manifest(tmp_path, [imsave(spot, cmap=colours) for spot in SPOTS]))
    np.testing.assert_array_equal(scan.outline(), SPOTS)
    assert notes.count("background is not black") == 1


def test_a_full_mask_among_others_is_named_by_its_row(tmp_path):
    masks = [encode(spot) for spot in (*SPOTS[:5], np.ones_like(SPOTS[0]))]
    (scan,), notes = read(manifest(tmp_path, masks))
    np.testing.assert_array_equal(scan.outline(), SPOTS[:5])
    assert "scans.csv, row 7: 5-mask is all of one colour" in notes


def test_nothing_is_trained_on_what_is_left_of_masks_that_are_mostly_refused(tmp_path):
    masks = [encode(PIXELS[0])] * 4 + [encode(spot) for spot in SPOTS[4:]]
    with pytest.raises(uc.InputError, match=r"Most masks .* 4 rows \(2, 3, 4, 5\)"):
        read(manifest(tmp_path, masks))


def test_a_picture_may_have_a_label_volume_of_one_slice(tmp_path):
    masks = [nifti(np.where(PIXELS[0], spot, -1).astype(np.int16).T) for spot in SPOTS]
    (scan,), _ = read(manifest(tmp_path, masks))
    np.testing.assert_array_equal(scan.outline(), SPOTS)


@pytest.mark.parametrize("sagittal", [False, True])
def test_a_lone_dicom_image_gets_its_own_plane_of_a_segmentation(tmp_path, sagittal):
    files = series(SCAN, sagittal=sagittal, **STUDY)
    (tmp_path / "seg.dcm").write_bytes(segmentation(files))
    (tmp_path / "a.dcm").write_bytes(list(files.values())[1])
    (tmp_path / "scans.csv").write_text("path,mask\na.dcm,seg.dcm")
    (scan,), _ = read(tmp_path / "scans.csv")
    np.testing.assert_array_equal(scan.outline(), scan.volume.values > 128)
