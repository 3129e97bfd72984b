"""However a TIFF stores its planes, a volume has each of its slices, in the header's order."""

import io
import struct

import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

import uncertainty_core as uc
from tests.inputs.test_volume_headers import HYPER, STACK, tiff

WRITERS = {
    "ImageJ": ({"imagej": True}, {}),
    "ImageJ, one header": ({"imagej": True}, {"truncate": True}),
    "ImageJ, big-endian": ({"imagej": True, "byteorder": ">"}, {"truncate": True}),
    "OME, LZW": ({"ome": True}, {"compression": "lzw"}),
    "tifffile, one header": ({}, {"truncate": True}),
}


@settings(max_examples=40)
@given(
    st.sampled_from(list(WRITERS)),
    st.tuples(st.integers(1, 2), st.integers(2, 5), st.integers(1, 3)),
    st.sampled_from([np.uint8, np.uint16, np.float32]),
)
def test_each_frame_of_a_hyperstack_is_whole(writer, sizes, dtype):
    (times, slices, channels), (kind, how) = sizes, WRITERS[writer]
    stored = HYPER[:times, :slices, :channels].astype(dtype)
    content = tiff((stored, {"metadata": {"axes": "TZCYX"}} | how), **kind)
    for frame, (t, c) in enumerate(np.ndindex(times, channels)):
        volume = uc.read_volume(content, frame=frame)
        assert np.array_equal(volume.values, stored[t, :, c])
        assert "missing" not in " ".join(volume.notes)


@pytest.mark.parametrize("imagej", [True, False])
def test_a_stack_under_one_header_that_is_cut_short_is_not_taken_for_its_first_slice(imagej):
    content = tiff((STACK, {"truncate": True, "metadata": {"axes": "ZYX"}}), imagej=imagej)
    with pytest.raises(uc.InputError, match="breaks off after 4 images"):
        uc.read_volume(content[:-9])


COLOURED = np.moveaxis(HYPER[0], 1, -1)
PALETTE = np.random.default_rng(0).integers(0, 256, (3, 256), np.uint16)
STORED = {
    "RGB under one header": (COLOURED, {"photometric": "rgb", "truncate": True}, COLOURED),
    "a palette under one header": (
        STACK,
        {"photometric": "palette", "colormap": PALETTE * 257, "truncate": True},
        PALETTE.T[STACK],
    ),
    "three slices as colours": (
        STACK[:3],
        {"photometric": "rgb", "planarconfig": "separate", "metadata": {"axes": "ZYX"}},
        STACK[:3],
    ),
    "slices last": (np.moveaxis(STACK, 0, -1), {"metadata": {"axes": "YXZ"}}, STACK),
    "slices within a page": (STACK, {"volumetric": True, "tile": (16, 16, 16)}, STACK),
    "axes of other names": (STACK, {"metadata": {"axes": "DHW"}}, STACK),
}


@pytest.mark.parametrize("kind", STORED)
def test_slices_need_not_have_a_page_each(kind):
    stored, how, expected = STORED[kind]
    content = tiff((stored, how))
    assert np.array_equal(uc.read_volume(content).values, expected)
    np.testing.assert_allclose(uc.read_image(content).pixels, expected[0] / 255, atol=1e-6)


def test_colours_that_a_header_calls_channels_are_still_colours():
    how = {"photometric": "rgb", "planarconfig": "separate", "metadata": {"axes": "CYX"}}
    content = tiff((HYPER[0, 0], how))
    np.testing.assert_allclose(uc.read_image(content).pixels, COLOURED[0] / 255, atol=1e-6)
    assert "If they are slices" in uc.read_volume(content).notes[0]


def test_slices_under_the_first_page_are_read_and_a_pyramids_levels_are_not():
    plain = {"metadata": None}
    below = [(plane, plain) for plane in (*STACK[1:], STACK[0, ::2, ::2])]
    content = tiff((STACK[0], plain | {"subifds": 5}), *below)
    assert np.array_equal(uc.read_volume(content).values, STACK)


def test_channels_that_are_interleaved_by_scanimage_are_frames():
    settings = b"SI.hChannels.channelSave = [1;2;3]\nSI.hStackManager.framesPerSlice = 1\n\0"
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer, bigtiff=True) as writer:
        writer.filehandle.write(struct.pack("<4I", 117637889, 3, len(settings), 0) + settings)
        for plane in HYPER[0].reshape(-1, 6, 8):
            writer.write(plane, software="SI.", metadata=None)
    assert np.array_equal(uc.read_volume(buffer, frame=1).values, HYPER[0, :, 1])


def ome(planes, places, own="a"):
    """``places`` has the file, page, slice and channel of each plane in a set of files."""
    data = "".join(
        f'<TiffData IFD="{page}" FirstZ="{z}" FirstC="{c}"><UUID FileName="{file}.tif">{file}'
        "</UUID></TiffData>"
        for file, page, z, c in places
    )
    *_, slices, channels = (len(set(each)) for each in zip(*places, strict=True))
    header = (
        f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{own}"><Image>'
        f'<Pixels DimensionOrder="XYCZT" SizeX="8" SizeY="6" SizeZ="{slices}" SizeC="{channels}" '
        f'SizeT="1">{data}</Pixels></Image></OME>'
    )
    return tiff((planes, {"description": header, "metadata": None}))


def test_an_ome_header_puts_the_pages_in_order():
    order = [3, 0, 4, 1, 2]
    content = ome(STACK[order], [("a", page, z, 0) for page, z in enumerate(order)])
    assert np.array_equal(uc.read_volume(content).values, STACK)


def test_one_file_of_an_ome_set_gives_the_whole_stacks_that_it_has():
    places = [("abc"[c], z, z, c) for z, c in np.ndindex(5, 3)]
    volume = uc.read_volume(ome(HYPER[0, :, 1], places, own="b"))
    assert np.array_equal(volume.values, HYPER[0, :, 1])
    assert "counts 15 images, against 5" in volume.notes[0]


@pytest.mark.parametrize("channels", [1, 2])
def test_an_ome_set_with_a_file_for_each_plane_is_never_a_mix_of_channels(channels):
    places = [(f"{z}-{c}", 0, z, c) for z, c in np.ndindex(5, channels)]
    files = [ome(HYPER[0, z, c], places, own=file) for file, _, z, c in places]
    if channels == 1:
        assert np.array_equal(uc.read_volume(files).values, STACK)
    else:
        with pytest.raises(uc.InputError, match="the rest is in other files"):
            uc.read_volume(files)


@pytest.mark.parametrize("header", ['{"shape": [5, 6, 8]}', "ImageJ=1.53\nimages=5\nslices=5"])
def test_slices_that_kept_the_header_of_their_stack_are_not_read_past_their_ends(header):
    def saved(first, *rest):
        others = [PIL.Image.fromarray(plane) for plane in rest]
        PIL.Image.fromarray(first).save(
            buffer := io.BytesIO(), "TIFF", description=header, save_all=True, append_images=others
        )
        return buffer.getvalue()

    for source in ([saved(plane) for plane in STACK], saved(*STACK)):
        assert np.array_equal(uc.read_volume(source).values, STACK)
    assert "counts 5 images, against 1" in uc.read_volume(saved(STACK[0])).notes[0]
