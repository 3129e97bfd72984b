"""HDR and camera raw files are refused by name, and their ordinary relatives are still read."""

import io
import struct

import cv2
import numpy as np
import PIL.Image
import pytest
from PIL import ImageCms

import uncertainty_core as uc
from tests.helpers import FIXTURES, encode
from tests.inputs.test_picture_formats import CAT, DEEP_FILES, tiff, with_chunk
from tests.inputs.test_volume_headers import tiff as tiff_of

RGB = np.asarray(CAT)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
HEIC = (FIXTURES / "sideways-cat.heic").read_bytes()


def with_curve(content, curve):
    before, tag, after = content.partition(b"nclx")
    assert tag
    return before + tag + struct.pack(">HH", 1, curve) + after[4:]


DECLARING = {
    "AVIF": lambda curve: with_curve(encode(CAT, "AVIF", quality=90, speed=10), curve),
    "HEIC": lambda curve: with_curve(HEIC, curve),
    "PNG": lambda curve: with_chunk(encode(CAT), b"cICP", bytes([1, curve, 0, 1])),
    "ICC tag": lambda curve: encode(
        CAT, "JPEG", quality=95, icc_profile=SRGB + b"cicp\0\0\0\0" + bytes([1, curve, 0, 1])
    ),
}


@pytest.mark.parametrize("kind", DECLARING)
def test_the_declared_curve_tells_hdr_from_an_ordinary_picture(kind):
    assert np.abs(uc.read_image(DECLARING[kind](13)).pixels - RGB / 255).mean() < 0.02
    for curve, name in ((16, "PQ"), (18, "HLG")):
        with pytest.raises(uc.InputError, match=rf"HDR picture \({name}\).*sRGB"):
            uc.read_image(DECLARING[kind](curve))


def named_profile(name):
    return SRGB.replace("sRGB built-in".encode("utf-16-be"), name.encode("utf-16-be"))


@pytest.mark.parametrize(
    "source",
    [
        with_chunk(DEEP_FILES["16-bit PNG"], b"cICP", bytes([9, 16, 0, 1])),
        encode(CAT, icc_profile=named_profile("Rec. 2100 HLG")),
        PIL.Image.open(io.BytesIO(DECLARING["AVIF"](16))),
        tiff(RGB / np.float32(40), photometric="rgb", iccprofile=SRGB),
        cv2.imencode(".hdr", RGB / np.float32(40))[1].tobytes(),
        cv2.imencode(".pfm", RGB / np.float32(40))[1].tobytes(),
        b"v/1\x01\x02\0\0\0channels\0",
    ],
    ids=["deep PNG", "profile's name", "in Pillow", "float TIFF", "Radiance", "PFM", "OpenEXR"],
)
def test_other_hdr_pictures_are_named(source):
    with pytest.raises(uc.InputError, match="is an HDR picture"):
        uc.read_image(source)


def test_a_gain_map_does_not_hide_the_picture_under_it():
    xmp = b'<x:xmpmeta hdrgm:Version="1.0"/>'
    jpeg = encode(CAT, "MPO", quality=95, xmp=xmp, save_all=True, append_images=[CAT.convert("L")])
    image = uc.read_image(jpeg)
    assert np.abs(image.pixels - RGB / 255).mean() < 0.02
    assert image.notes == ()

    # The tone-mapped twin of an AVIF or HEIC has a colour box of its own, which is not the base's.
    avif = DECLARING["AVIF"](13) + b"\0\0\0\x1bfree\0\0\0\x13colrnclx\0\x09\0\x10\0\x09\x80"
    assert np.abs(uc.read_image(avif).pixels - RGB / 255).mean() < 0.02


def test_an_animated_avif_is_its_first_picture():
    film = encode(CAT, "AVIF", quality=90, speed=10, save_all=True, append_images=[CAT.rotate(9)])
    assert np.abs(uc.read_image(film).pixels - RGB / 255).mean() < 0.02


def under_a_thumbnail(samples, photometric, *tags):
    thumbnail = {"photometric": "rgb", "subfiletype": 1, "subifds": 1, "extratags": tags}
    plain = {"metadata": None}
    return tiff_of(
        (RGB[::8, ::8], thumbnail | plain), (samples, {"photometric": photometric} | plain)
    )


SENSOR = RGB[..., 0].astype(np.uint16) * 16
RAW_FILES = {
    "DNG": under_a_thumbnail(RGB, "rgb", (50706, "B", 4, (1, 4, 0, 0), True)),
    "NEF or ARW": under_a_thumbnail(SENSOR, "cfa"),
    "small NEF": under_a_thumbnail(RGB, "rgb", (271, "s", 0, "NIKON CORPORATION", True)),
    "PEF": tiff(SENSOR, photometric="cfa"),
    "CR2": b"II*\0\x10\0\0\0CR\x02\0\0\0\0\0",
    "CR3": b"\0\0\0\x18ftypcrx \0\0\0\x01",
    "ORF": b"IIRO\x08\0\0\0",
    "RW2": b"IIU\0\x18\0\0\0",
    "RAF": b"FUJIFILMCCD-RAW 0201",
}


@pytest.mark.parametrize("kind", RAW_FILES)
def test_a_raw_file_is_named_and_its_thumbnail_is_not_taken_for_it(kind):
    for read in (uc.read_image, uc.read_volume):
        with pytest.raises(uc.InputError, match=r"camera raw file.*export it as JPEG"):
            read(RAW_FILES[kind])


def test_a_developed_picture_is_read_though_it_names_a_camera_or_lies_under_a_thumbnail():
    named = tiff(RGB, photometric="rgb", extratags=[(271, "s", 0, "NIKON CORPORATION", True)])
    for content in (named, under_a_thumbnail(RGB, "rgb")):
        assert np.array_equal(uc.read_image(content).pixels, RGB / np.float32(255))
