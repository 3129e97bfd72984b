"""Colour management: convert to sRGB, and refuse HDR, which the decoders leave flat and grey.

Each format declares an HDR curve by the code points of ITU-T H.273 (CICP). A gain map does no
harm: the picture under it is an ordinary one.
"""

import io
import re
from contextlib import suppress
from typing import IO

import numpy as np
import PIL.Image
from PIL import ImageCms

from uncertainty_core.errors import InputError
from uncertainty_core.inputs import formats
from uncertainty_core.inputs.arrays import from_samples
from uncertainty_core.inputs.image import Samples, to_bytes

CURVES = {8: "linear light", 16: "PQ", 18: "HLG"}


def deep_to_srgb(samples: Samples, profile: bytes | None, name: str) -> Samples:
    """Deep colour under its profile. Pillow manages only 8 bits, which is all that is shown."""
    if not profile or samples.ndim == 2:
        return samples
    if samples.dtype.kind == "f" and np.nanmax(samples) > 1:  # under a profile, 1 is white
        _refuse(name, "floats brighter than white")
    return to_srgb(PIL.Image.fromarray(to_bytes(from_samples(samples, "").pixels)), profile, name)


def plain_mode(picture: PIL.Image.Image) -> str:
    colours = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    return f"{colours}A" if picture.has_transparency_data else colours


def to_srgb(picture: PIL.Image.Image, profile: bytes | None, name: str) -> Samples:
    mode = plain_mode(picture)
    grey = mode.startswith("L")
    plain = picture if picture.mode == mode else picture.convert(mode)
    if profile:
        _check_hdr_profile(profile, name)
        source = picture if picture.mode == "CMYK" else plain.convert(mode.removesuffix("A"))
        try:
            managed = ImageCms.profileToProfile(
                source, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
        except ImageCms.PyCMSError:
            managed = None  # viewers ignore a broken profile too
        if managed is not None:
            managed = managed.getchannel("G") if grey else managed
            if mode.endswith("A"):
                managed.putalpha(plain.getchannel("A"))
            plain = managed
    return np.asarray(plain)


def check_hdr_header(stream: IO[bytes], name: str) -> None:
    """Of a PNG, HEIF or AVIF file. Pillow does not pass their CICP on."""
    stream.seek(0)
    head = stream.read(8)
    if head.startswith(b"\x89PNG"):
        _refuse(name, CURVES.get(_png_curve(stream)))
    elif head.endswith(b"ftyp"):
        _refuse(name, CURVES.get(_heif_curve(stream)))


def _check_hdr_profile(profile: bytes, name: str) -> None:
    """An ICC profile has a tag for it since version 4.4. Earlier ones say it in their names."""
    if tag := re.search(rb"cicp\0\0\0\0.([\x10\x12])", profile, re.DOTALL):
        _refuse(name, CURVES[tag[1][0]])
    with suppress(ImageCms.PyCMSError):
        title = ImageCms.getProfileDescription(io.BytesIO(profile))
        if found := re.search(r"(?:2020|2100|P3).*(PQ|HLG)", title):
            _refuse(name, found[1])


def _refuse(name: str, curve: str | None) -> None:
    if curve:
        raise InputError(f"{name} is {formats.hdr(curve)}")


def _png_curve(stream: IO[bytes]) -> int:
    while (head := stream.read(8))[4:] not in (b"", b"IDAT"):
        if head[4:] == b"cICP":
            return int.from_bytes(stream.read(2)[1:])
        stream.seek(int.from_bytes(head[:4]) + 4, io.SEEK_CUR)
    return 0


def _heif_curve(stream: IO[bytes]) -> int:
    import pi_heif

    stream.seek(0)
    main_picture = pi_heif.open_heif(stream).info.get("nclx_profile", {})
    return int(main_picture.get("transfer_characteristics", 0))
