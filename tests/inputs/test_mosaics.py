"""Siemens mosaics, against nibabel's reading of real ones."""

import gzip
import io
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from pydicom import uid

import uncertainty_core as uc
from tests.scans import AXIAL, dicom_dataset, saved

pytestmark = pytest.mark.filterwarnings("ignore:The DICOM readers")

REAL = Path(nibabel.__file__).parent / "nicom" / "tests" / "data"
SLICES = np.arange(1, 7 * 4 * 6 + 1, dtype=np.uint16).reshape(7, 4, 6)


def mosaic(slices=SLICES, count=7, **tags):
    tiles = np.concatenate([slices, np.zeros_like(slices[:2])]).reshape(3, 3, 4, 6)
    dataset = dicom_dataset(
        tiles.swapaxes(1, 2).reshape(12, 18),
        ImageType=["ORIGINAL", "PRIMARY", "M", "MOSAIC"],
        ImageOrientationPatient=list(AXIAL),
        ImagePositionPatient=[-18, -6, 5],
        PixelSpacing=[1, 2],
        SpacingBetweenSlices=3,
    )
    dataset.update(tags)
    if count:
        dataset.private_block(0x19, "SIEMENS MR HEADER", create=True).add_new(0x0A, "US", count)
    return dataset


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("name", ["siemens_dwi_1000.dcm.gz", "csa_slice_norm.dcm"])
def test_a_real_mosaic_has_the_voxels_and_the_place_that_nibabel_finds(name, mirrored):
    from nibabel.nicom.dicomwrappers import wrapper_from_data

    content = (REAL / name).read_bytes()
    dataset = pydicom.dcmread(io.BytesIO(gzip.decompress(content) if "gz" in name else content))
    noise = np.random.default_rng(0).integers(0, 4000, (dataset.Rows, dataset.Columns), np.uint16)
    dataset.add_new("PixelData", "OW", noise.tobytes())  # theirs are blanked
    if mirrored:  # so that the slices run against the cross product of the directions
        dataset.ImageOrientationPatient[0] = -1
    theirs, volume = wrapper_from_data(dataset), uc.read_volume(saved(dataset))
    affine = np.diag([-1, -1, 1, 1]) @ theirs.affine
    expected = nibabel.as_closest_canonical(nibabel.Nifti1Image(theirs.get_data(), affine))
    voxels = volume.geometry.to_source(volume.values)
    found = nibabel.as_closest_canonical(nibabel.Nifti1Image(voxels, volume.geometry.affine))
    assert np.array_equal(found.dataobj, expected.dataobj)
    np.testing.assert_allclose(found.affine, expected.affine, atol=1e-3)
    assert "assumed" not in " ".join(volume.notes)


def test_real_mosaics_of_two_b_values_are_two_frames():
    volume = uc.read_volume(sorted(REAL.glob("siemens_dwi_*"), reverse=True), frame=1)
    assert volume.values.shape == (48, 128, 128)
    assert "frames 0 to 1: b-value 1000" in volume.notes[0]


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_without_a_csa_header_the_private_count_serves_and_the_direction_is_noted(syntax):
    dataset = mosaic()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.private_block(0x29, "SIEMENS CSA HEADER", create=True).add_new(0x10, "OB", b"wiped!")
    volume = uc.read_volume(saved(dataset))
    assert np.array_equal(volume.values, SLICES)
    assert volume.spacing == (3, 1, 2)
    assert volume.geometry.affine[:3, 3].tolist() == [6, 2, 5]  # the same centre as the whole
    assert "usual way is assumed" in volume.notes[1]


def test_each_mosaic_is_a_time_point_even_if_the_head_moved_or_a_file_came_twice():
    files = [
        saved(mosaic(SLICES + 200 * t, InstanceNumber=t, ImagePositionPatient=[0, 0, t / 4]))
        for t in (2, 0, 1)
    ]
    for t in range(3):
        assert np.array_equal(uc.read_volume([*files, files[1]], frame=t).values, SLICES + 200 * t)


def test_slices_whose_b_value_is_only_in_the_csa_header_are_told_apart_by_it():
    files = []
    for z, b in [(0, 0), (0, 1000), (1, 1000), (1, 0)]:
        place = {"ImagePositionPatient": [0, 0, z], "ImageOrientationPatient": list(AXIAL)}
        dataset = dicom_dataset(SLICES[0] * 0 + b, AcquisitionMatrix=[6, 0, 0, 4], **place)
        block = dataset.private_block(0x29, "SIEMENS CSA HEADER", create=True)
        block.add_new(0x10, "OB", (REAL / f"csa2_b{b}.bin").read_bytes())
        files.append(saved(dataset))
    assert uc.read_volume(files, frame=1).values[:, 0, 0].tolist() == [1000, 1000]


def test_one_image_of_a_mosaic_is_its_middle_slice():
    image = uc.read_image(saved(mosaic(PixelSpacing=[1, 1])))
    np.testing.assert_allclose(image.pixels, (SLICES[3] - SLICES[3].min()) / 23, atol=1e-6)
    assert image.notes == ("Slice 4 of 7 in a Siemens mosaic is shown.",)


@pytest.mark.parametrize(("count", "cause"), [(0, "lost its slice count"), (20, "do not divide")])
def test_a_mosaic_that_cannot_be_unpacked_is_named_as_one(count, cause):
    content = saved(mosaic(count=count))
    with pytest.raises(uc.InputError, match=f"Siemens mosaic .*{cause}"):
        uc.read_volume(content)
    assert "shown whole" in uc.read_image(content).notes[0]


def test_a_slice_that_was_cut_out_of_a_mosaic_is_not_cut_again():
    dataset = mosaic(ImageType=["DERIVED", "PRIMARY"], AcquisitionMatrix=[18, 0, 0, 12])
    assert uc.read_volume(saved(dataset)).values.shape == (1, 12, 18)
