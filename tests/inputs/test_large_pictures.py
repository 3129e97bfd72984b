"""Pictures that are decoded at reduced size. The limits are lowered, to keep these quick."""

import struct

import numpy as np
import PIL.Image
import pytest

import uncertainty_core as uc
from tests.helpers import SAMPLES, encode
from uncertainty_core.inputs import limits
from uncertainty_core.inputs.datasets.read import read_dataset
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
    assert first.image.crop == second.image.crop
    assert first.over_original(first.maps.belief).shape == whole.size


def test_a_large_input_is_still_never_overwritten(mnist, tmp_path):
    PHOTO.save(tmp_path / "photo.png", compress_level=1)
    for source in ((tmp_path / "photo.png").read_bytes(), uc.read_image(tmp_path / "photo.png")):
        with pytest.raises(uc.InputError, match="made from"):
            uc.explain(mnist, source).export(tmp_path / "photo.png")


@pytest.fixture
def over_the_limit(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_PIXELS", 600_000)
    (path := tmp_path / "cup/photo.jpg").parent.mkdir()
    path.write_bytes(sideways("JPEG"))
    return path


def test_a_jpeg_over_the_limit_is_read_at_a_quarter_of_its_size(over_the_limit):
    expected = np.rot90(PHOTO.resize((300, 200), PIL.Image.Resampling.BOX), -1) / 255
    with pytest.warns(UserWarning, match="801 x 1,203 pixels.*reduced size"):
        images = [uc.read_image(over_the_limit)]
    with PIL.Image.open(over_the_limit) as opened:
        images.append(uc.read_image(opened))
        assert opened.size == PHOTO.size
    images.append(read_dataset(over_the_limit.parents[1]).items[0].read())
    for image in images:
        assert np.abs(image.pixels - expected).mean() < 0.02
        assert image.reduced_from == (1203, 801)
        assert "reduced size" in image.notes[0]


def jpeg_declaring(height, width):
    before, marker, after = encode(PHOTO.resize((16, 16)), "JPEG").partition(b"\xff\xc0")
    return before + marker + after[:3] + struct.pack(">HH", height, width) + after[7:]


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_jpeg_passes_pillows_limit_and_a_larger_one_is_refused(monkeypatch):
    monkeypatch.undo()
    assert read_for_model(jpeg_declaring(12_240, 16_320)).reduced_from == (12_240, 16_320)
    with pytest.raises(uc.InputError, match="over 250 megapixels"):
        uc.read_image(jpeg_declaring(16_000, 16_000))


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
