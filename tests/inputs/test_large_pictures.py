"""Pictures that are decoded at reduced size. The limits are lowered, to keep these quick."""

import numpy as np
import PIL.Image
import pytest

import uncertainty_core as uc
from tests.helpers import SAMPLES, encode
from uncertainty_core.inputs.pictures import pages as pictures
from uncertainty_core.inputs.read import read_for_model

PHOTO = PIL.Image.open(SAMPLES / "coffee.png").convert("RGB").resize((1203, 801))


@pytest.fixture(autouse=True)
def lower_limits(monkeypatch):
    monkeypatch.setattr(pictures, "LARGE_PIXELS", 500_000)
    monkeypatch.setattr(pictures, "REDUCED_PIXELS", 50_000)


def sideways(kind):
    exif = PIL.Image.Exif()
    exif[0x112] = 6
    return encode(PHOTO, kind, exif=exif)


def translucent():
    picture = PHOTO.copy()
    picture.putalpha(PHOTO.getchannel("R"))
    return encode(picture, compress_level=1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: encode(PHOTO, "JPEG"),
        lambda: sideways("JPEG"),
        lambda: sideways("PNG"),
        lambda: encode(PHOTO.convert("CMYK"), "JPEG"),
        lambda: encode(PHOTO.convert("P"), transparency=0),
        lambda: encode(PHOTO.convert("1")),
        translucent,
    ],
)
def test_a_model_sees_nearly_the_same_and_maps_lie_on_the_whole_picture(make, mnist):
    file = make()
    whole, reduced = uc.read_image(file), read_for_model(file)
    assert sorted(whole.size) == [801, 1203]
    assert reduced.pixels.size < whole.pixels.size / 10
    first, second = (uc.explain(mnist, each) for each in (file, whole))
    assert np.abs(first.image.pixels - second.image.pixels).mean() < 0.005
    assert first.image.frame == second.image.frame
    assert first.over_original(first.maps.belief).shape == whole.size


def test_a_large_input_is_still_never_overwritten(mnist, tmp_path):
    PHOTO.save(tmp_path / "photo.png", compress_level=1)
    for source in ((tmp_path / "photo.png").read_bytes(), uc.read_image(tmp_path / "photo.png")):
        with pytest.raises(uc.InputError, match="made from"):
            uc.explain(mnist, source).export(tmp_path / "photo.png")


def test_the_middle_plane_of_a_scan_is_that_of_the_whole_in_any_storage_order():
    import nibabel

    from uncertainty_core.inputs.file import File
    from uncertainty_core.inputs.volumes.nifti import middle_plane

    voxels = np.random.default_rng(0).integers(0, 999, (7, 9, 11), np.int16)
    for order, cut in (([0, 1, 2], lambda x: x[5]), ([1, 2, 0], lambda x: x[::-1, :, 5])):
        file = nibabel.Nifti1Image(voxels, np.eye(4)[:, [*order, 3]]).to_bytes()
        np.testing.assert_array_equal(
            middle_plane(File("scan.nii", file)).values[0], cut(uc.read_volume(file).values)
        )
