import contextlib
import io
import struct
import zlib

import numpy as np
import PIL.Image
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import uncertainty_core as uc
from tests.helpers import encode

PICTURE = np.random.default_rng(0).integers(0, 256, (20, 30, 3), dtype=np.uint8)
GREY = PICTURE[..., 0].copy()
KINDS = ["PNG", "JPEG", "WEBP", "BMP", "TIFF"]


@given(
    array_shapes(min_dims=2, max_dims=2, max_side=9).flatmap(lambda s: arrays(np.uint8, (*s, 3))),
    st.sampled_from(["PNG", "WEBP", "BMP", "TIFF"]),
)
def test_every_lossless_format_gives_the_same_pixels(pixels, kind):
    image = uc.read_image(encode(pixels, kind, lossless=True))
    assert image.pixels.dtype == np.float32
    assert np.array_equal(image.pixels, pixels / np.float32(255))


def test_every_kind_of_source_gives_the_same_image(tmp_path):
    path = tmp_path / "wrongly named é.JPG"
    path.write_bytes(encode(PICTURE))
    just_written = io.BytesIO()
    just_written.write(path.read_bytes())
    with path.open("rb") as file:
        sources = [
            path,
            str(path),
            path.read_bytes(),
            file,
            just_written,
            PIL.Image.fromarray(PICTURE),
        ]
        sources += [PICTURE, PICTURE / np.float32(255), torch.tensor(PICTURE).permute(2, 0, 1)]
        assert len({uc.read_image(source).digest for source in sources}) == 1


def test_the_callers_array_is_neither_locked_nor_shared():
    array = np.zeros((4, 4), np.float32)
    image = uc.read_image(array)
    array[0, 0] = 1
    assert not image.pixels.any()


def test_a_sideways_photo_is_turned_upright():
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    image = uc.read_image(encode(np.rot90(PICTURE).copy(), exif=exif))
    assert image.digest == uc.read_image(PICTURE).digest


@pytest.mark.parametrize(
    ("samples", "kind"),
    [
        (GREY.astype(np.uint16) * 257, "PNG"),
        (np.rint(GREY / 255 * 4095).astype(np.uint16), "TIFF"),
        (GREY / np.float32(255), "TIFF"),
    ],
    ids=["16 bits", "12 bits in 16", "float"],
)
def test_deep_pictures_do_not_clip(samples, kind):
    np.testing.assert_allclose(uc.read_image(encode(samples, kind)).pixels, GREY / 255, atol=2e-4)


@pytest.mark.parametrize("mode", ["1", "P", "CMYK", "LA", "RGBA"])
def test_other_modes_look_as_they_do_in_pillow(mode):
    picture = PIL.Image.fromarray(PICTURE).convert(mode)
    pixels = np.atleast_3d(uc.read_image(encode(picture, "TIFF")).pixels)
    assert np.abs(pixels - np.asarray(picture.convert("RGB")) / 255).max() < 1e-6


@pytest.mark.parametrize("ink", [0, 255])
def test_a_mark_on_a_transparent_ground_does_not_vanish(ink):
    rgba = np.full((8, 8, 4), ink, np.uint8)
    rgba[..., 3] = 255 * np.eye(8)
    image = uc.read_image(encode(rgba))
    assert abs(image.pixels[0, 0, 0] - image.pixels[0, 1, 0]) == 1
    assert "Transparent" in image.notes[0]


@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_file_is_called_that(kind):
    content = encode(PICTURE, kind)
    with pytest.raises(uc.InputError, match="cut short"):
        uc.read_image(content[: len(content) // 2])


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(KINDS), st.integers(0, 150), st.binary(min_size=1, max_size=4))
def test_a_damaged_file_opens_or_gets_an_input_error(kind, place, damage):
    content = bytearray(encode(PICTURE, kind))
    content[place : place + len(damage)] = damage
    with contextlib.suppress(uc.InputError):
        pixels = uc.read_image(content).pixels
        assert 0 <= pixels.min() <= pixels.max() <= 1


def test_a_huge_picture_is_refused_from_its_header():
    content = bytearray(encode(GREY))
    content[16:24] = struct.pack(">II", 30_000, 30_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(uc.InputError, match="megapixels"):
        uc.read_image(content)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "is empty"),
        (b"Dear diary", "not a picture"),
        ("no-such-file.png", "no such file"),
        (io.StringIO("text"), "opened as text"),
        (None, "not an image"),
        (np.full((4, 4), 200.0), "Scale them"),
        (np.full((4, 4), np.nan), "NaN"),
        (np.ones((4, 4), np.int64), "int64"),
        (np.zeros((2, 5, 5, 3), np.uint8), "shape"),
        (np.zeros((0, 5), np.uint8), "shape"),
    ],
)
def test_bad_sources_name_their_cause(source, message):
    with pytest.raises(uc.InputError, match=message):
        uc.read_image(source)
