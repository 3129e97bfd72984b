"""The same picture, saved in the ways that phones, scanners and microscopes save it."""

import io
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL import ImageCms

import uncertainty_core as uc
from tests.helpers import FIXTURES, SAMPLES, encode
from tests.scans import stacked
from uncertainty_core.inputs.datasets.memory import memory_dataset

PICTURE = np.random.default_rng(0).integers(0, 256, (20, 30, 3), dtype=np.uint8)
CAT = PIL.Image.open(SAMPLES / "cat.png").crop((0, 40, 224, 184)).resize((112, 72))


def tiff(samples, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, samples, **options)
    return buffer.getvalue()


def by_opencv(suffix, rgb):
    return cv2.imencode(suffix, rgb[..., ::-1])[1].tobytes()


def with_chunk(png, kind, content):
    chunk = struct.pack(">I", len(content)) + kind + content
    return png[:33] + chunk + struct.pack(">I", zlib.crc32(chunk[4:])) + png[33:]


def swapped_profile():
    """sRGB with its red and blue primaries exchanged."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


@pytest.mark.parametrize(
    "content",
    [(FIXTURES / "sideways-cat.heic").read_bytes(), encode(CAT, "AVIF", quality=90)],
    ids=["HEIC, turned", "AVIF"],
)
def test_phone_formats_open_upright(content):
    assert np.abs(uc.read_image(content).pixels - np.asarray(CAT) / 255).mean() < 0.02


DEEP, TWELVE = PICTURE.astype(np.uint16) * 257, np.rint(PICTURE / 255 * 4095).astype(np.uint16)
DEEP_FILES = {
    "16-bit PNG": by_opencv(".png", DEEP),
    "12 bits in a PNG": by_opencv(".png", TWELVE),
    "12 bits in an LZW TIFF": by_opencv(".tif", TWELVE),
    "big-endian": tiff(DEEP, byteorder=">", photometric="rgb"),
    "planar": tiff(DEEP.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
    "float32": tiff(PICTURE / np.float32(255), photometric="rgb"),
    "float64 to 255": tiff(PICTURE.astype(float), photometric="rgb", compression="zlib"),
    "BigTIFF": tiff(DEEP, photometric="rgb", bigtiff=True),
}


@pytest.mark.parametrize("kind", DEEP_FILES)
def test_deep_colour_keeps_its_brightness(kind):
    np.testing.assert_allclose(uc.read_image(DEEP_FILES[kind]).pixels, PICTURE / 255, atol=2e-4)


def test_a_tiff_in_which_zero_is_white_is_not_a_negative():
    content = tiff(65535 - DEEP[..., 0], photometric="miniswhite")
    np.testing.assert_allclose(uc.read_image(content).pixels, PICTURE[..., 0] / 255, atol=2e-4)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_pictures_are_turned_as_pillow_turns_plain_ones(orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    expected = uc.read_image(encode(PICTURE, exif=exif)).pixels
    png = with_chunk(DEEP_FILES["16-bit PNG"], b"eXIf", exif.tobytes()[6:])
    turned = tiff(DEEP, photometric="rgb", extratags=[(0x0112, "H", 1, orientation, True)])
    for content in (png, turned):
        np.testing.assert_allclose(uc.read_image(content).pixels, expected, atol=2e-4)


def test_an_embedded_profile_is_applied():
    files = [encode(PICTURE, kind, icc_profile=swapped_profile()) for kind in ("PNG", "TIFF")]
    files.append(tiff(DEEP, photometric="rgb", iccprofile=swapped_profile()))
    for content in files:
        assert np.abs(uc.read_image(content).pixels - PICTURE[..., ::-1] / 255).max() < 0.02


def test_a_multi_page_file_is_its_first_page_or_a_volume_on_one_scale():
    pages = np.stack([TWELVE[..., 0], TWELVE[..., 0] // 4, TWELVE[..., 1]])
    content = tiff(pages, photometric="minisblack")
    image, slices = uc.read_image(content), stacked(uc.read_volume(content))
    assert "Page 1 of 3" in image.notes[0]
    np.testing.assert_allclose(image.pixels, PICTURE[..., 0] / 255, atol=2e-4)
    np.testing.assert_allclose(slices, pages / 4095, atol=0.01)


def test_exported_slices_form_a_volume_in_natural_order(tmp_path):
    for number, name in enumerate(["slice 2.png", "slice 10.PNG", "slice 11"]):
        (tmp_path / name).write_bytes(encode(PICTURE[..., number] // 2))
    expected = PICTURE.transpose(2, 0, 1) // 2 / np.float32(255)
    assert np.array_equal(stacked(uc.read_volume(tmp_path)), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"%PDF-1.7", "is a PDF"),
        (b'<?xml version="1.0"?>\n<svg>', "is an SVG"),
        (b"\0\0\0\x18ftypisom", "is a video"),
        (b"PK\x03\x04", "zip archive, not one image"),
        ((FIXTURES / "sideways-cat.heic").read_bytes()[:900], "cut short"),
        (DEEP_FILES["16-bit PNG"][:900], "cut short"),
        (DEEP_FILES["float32"][:900], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_picture_is_named(content, message):
    with pytest.raises(uc.InputError, match=message):
        uc.read_image(content)


def test_slices_of_two_bit_depths_are_no_volume():
    with pytest.raises(uc.InputError, match="8 bits and others more"):
        uc.read_volume([encode(PICTURE[..., 0]), encode(DEEP[..., 0])])


def test_a_normalised_batch_is_refused_and_not_stretched_image_by_image():
    with pytest.raises(uc.InputError, match="preprocessed=True"):
        memory_dataset((PICTURE[None] / 64 - 2, np.zeros(1)))
