"""What a header says of padding, channels and slice count holds for a volume, in DICOM and TIFF."""

import io

import numpy as np
import PIL.Image
import pytest
import tifffile
from pydicom import uid

import uncertainty_core as uc
from tests.scans import AXIAL, dicom, dicom_dataset, group, lopsided, saved, series, stacked

TISSUE = lopsided((3, 8, 10)) + 100
HYPER = np.random.default_rng(0).integers(0, 250, (2, 5, 3, 6, 8), np.uint8)  # TZCYX
STACK = HYPER[0, :, 0]


def padded(values, photometric, padding, limit=None):
    files = []
    for z, pixels in enumerate(values):
        place = {"ImagePositionPatient": [0, 0, z], "ImageOrientationPatient": list(AXIAL)}
        dataset = dicom_dataset(pixels, photometric, PixelSpacing=[1, 1], **place)
        dataset.update({"RescaleSlope": 2, "RescaleIntercept": -50})
        dataset.add_new("PixelPaddingValue", "SS" if padding < 0 else "US", padding)
        if limit:
            dataset.add_new("PixelPaddingRangeLimit", "SS", limit)
        files.append(saved(dataset))
    return files


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize(
    ("border", "declared"),
    [
        ([-2000, -2000], [-2000]),
        ([30000, 30000], [30000]),
        ([-3000, -2500], [-2000, -3000]),
        ([-2000, -2000], [63536]),
    ],
    ids=["low", "high", "range", "unsigned by mistake"],
)
def test_padding_is_black_and_sets_no_scale(border, declared, photometric):
    values = np.concatenate([TISSUE, np.full((3, 8, 2), border, np.int16)], axis=2)
    files, plain = padded(values, photometric, *declared), padded(TISSUE, photometric, *declared)
    for read in (lambda x: stacked(uc.read_volume(x)), lambda x: uc.read_image(x[0]).pixels):
        np.testing.assert_allclose(read(files)[..., :10], read(plain), atol=1e-5)
        assert not read(files)[..., 10:].any()


def test_dark_padding_keeps_its_values_and_so_the_digest():
    values = np.pad(TISSUE, [(0, 0), (1, 1), (1, 1)], constant_values=-2000)
    assert np.array_equal(
        uc.read_volume(padded(values, "MONOCHROME2", -2000)).values, 2 * values - 50
    )


def test_only_the_slices_that_are_monochrome1_are_inverted():
    ramp = np.int16([[0, 10, 40]])
    files = [dicom(ramp, InstanceNumber=1), dicom(40 - ramp, "MONOCHROME1", InstanceNumber=2)]
    assert np.array_equal(uc.read_volume(files).values, [ramp, ramp])


def test_a_dark_frame_of_a_deep_palette_stays_dark():
    dataset = dicom_dataset(np.uint8([[[0, 0]], [[0, 1]]]), "PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [2, 0, 16])
        entries = np.uint16([200, 65535]).tobytes()
        dataset.add_new(f"{colour}PaletteColorLookupTableData", "OW", entries)
    slices = stacked(uc.read_volume(saved(dataset)))
    np.testing.assert_allclose(slices[..., 0], [[[0, 0]], [[0, 1]]], atol=0.01)


@pytest.mark.parametrize(
    "tags", [{"PresentationLUTShape": "INVERSE"}, {"PhotometricInterpretation": "MONOCHROME2"}]
)
def test_three_samples_are_the_same_colours_in_a_volume_as_in_an_image(tags):
    content = dicom(HYPER[0, 0].transpose(1, 2, 0), "RGB", **tags)
    assert np.array_equal(stacked(uc.read_volume(content))[0], uc.read_image(content).pixels)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_wrong_number_of_frames_is_noted_or_refused(compressed):
    dataset = dicom_dataset(TISSUE)
    if compressed:
        dataset.compress(uid.RLELossless)
    dataset.NumberOfFrames = 2
    for read in (uc.read_volume, uc.read_image):
        assert "holds 3 frames and declares 2" in read(saved(dataset)).notes[-1]
    dataset.NumberOfFrames = 4
    with pytest.raises(uc.InputError, match="does not match its header"):
        uc.read_volume(saved(dataset))


def test_frames_that_the_header_does_not_describe_are_refused():
    groups = [group(PlanePositionSequence={"ImagePositionPatient": [0, 0, z]}) for z in range(2)]
    with pytest.raises(uc.InputError, match="describes 2 of its 3 frames"):
        uc.read_volume(dicom(TISSUE, PerFrameFunctionalGroupsSequence=groups))


@pytest.mark.parametrize(("echoes", "count"), [(1, 6), (2, 6), (2, 12)])
def test_a_slice_missing_at_the_end_is_noted_if_the_header_counts_them(echoes, count):
    whole = [
        [*series(lopsided(), ImagesInAcquisition=count, EchoNumbers=n).values()]
        for n in range(echoes)
    ]
    for kept in (6, 5):
        notes = uc.read_volume([file for echo in whole for file in echo[:kept]]).notes
        assert (f"counts {count} images" in " ".join(notes)) == (kept == 5)


def tiff(*stacks, **options):
    """A file from pairs of samples and how to write them."""
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer, **options) as writer:
        for samples, how in stacks:
            writer.write(samples, **{"photometric": "minisblack"} | how)
    return buffer.getvalue()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ("kind", "axes"), [({"imagej": True}, "TZCYX"), ({"ome": True}, "TCZYX"), ({}, "ZTCYX")]
)
def test_the_channels_and_time_points_of_a_hyperstack_are_frames(kind, axes, dtype):
    stored = HYPER.astype(dtype).transpose(["TZCYX".index(axis) for axis in axes])
    content = tiff((stored, {"metadata": {"axes": axes}}), **kind)
    for frame, (t, c) in enumerate(np.ndindex(2, 3)):
        volume = uc.read_volume(content, frame=frame)
        assert np.array_equal(volume.values, HYPER[t, :, c])
        assert f"time point {t + 1}, channel {c + 1}" in volume.notes[0]


@pytest.mark.parametrize(("count", "shape"), [(3, (1, 6, 8)), (30, (30, 6, 8))])
def test_a_lone_axis_of_channels_is_taken_for_slices_only_if_it_is_long(count, shape):
    content = tiff((HYPER.reshape(-1, 6, 8)[:count], {"metadata": {"axes": "CYX"}}), imagej=True)
    volume = uc.read_volume(content)
    assert volume.values.shape == shape
    assert "channel" in volume.notes[0]


@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_grey_samples_are_channels_and_not_transparency(planar):
    stored = HYPER[0, :, :2] if planar == "separate" else np.moveaxis(HYPER[0, :, :2], 1, -1)
    content = tiff((stored, {"planarconfig": planar, "extrasamples": ["unspecified"]}))
    assert np.array_equal(uc.read_volume(content, frame=1).values, HYPER[0, :, 1])
    np.testing.assert_allclose(uc.read_image(content).pixels, STACK[0] / 255, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("preview", [STACK[0, ::2, ::2], STACK[0] // 2], ids=["small", "full size"])
def test_a_preview_is_no_slice(preview, dtype):
    pages = [(plane.astype(dtype), {}) for plane in STACK]
    content = tiff((preview, {"subfiletype": 1}), *pages)
    volume = uc.read_volume(content)
    assert np.array_equal(volume.values, STACK)
    assert "1 page marked as a preview" in volume.notes[0]
    assert uc.read_image(content).digest == uc.read_image(tiff(*pages)).digest


def test_exported_slices_with_a_preview_each_are_one_volume():
    files = [tiff((plane, {}), (plane[::2, ::2], {"subfiletype": 1})) for plane in STACK]
    assert np.array_equal(uc.read_volume(files).values, STACK)


@pytest.mark.parametrize(("second", "ome"), [(HYPER[1, :, 1], True), (STACK[:1, :3], False)])
def test_several_stacks_in_a_file_are_a_choice(second, ome):
    content = tiff(*((each, {"metadata": {"axes": "ZYX"}}) for each in (STACK, second)), ome=ome)
    with pytest.raises(uc.InputError, match=r"2 series.*stack 1, 8 x 6, 5 slices"):
        uc.read_volume(content)
    assert np.array_equal(uc.read_volume(content, series=1).values, second)


def test_a_stack_that_was_written_in_pieces_is_one_volume():
    assert np.array_equal(uc.read_volume(tiff((STACK[:2], {}), (STACK[2:], {}))).values, STACK)


def test_pages_that_fall_short_of_the_header_are_noted_or_refused():
    def described(text):
        return tiff((STACK, {"description": f"ImageJ=1.53\nimages=6\n{text}", "metadata": None}))

    assert "counts 6 images, against 5" in uc.read_volume(described("slices=6")).notes[0]
    with pytest.raises(uc.InputError, match="describes 6 images and has 5 pages"):
        uc.read_volume(described("slices=3\nchannels=2"))
    content = tiff(*((plane.astype(np.uint16), {}) for plane in STACK))
    with pytest.raises(uc.InputError, match="breaks off after page 3"):
        uc.read_volume(content[: tifffile.TiffFile(io.BytesIO(content)).pages[3].offset])


def test_an_ome_header_that_cannot_be_followed_is_refused():
    content = tiff((HYPER[0], {"metadata": {"axes": "ZCYX"}}), ome=True)
    garbled = content.replace(b"<Pixels", b"<Pixel<")
    with pytest.raises(uc.InputError, match="header is garbled"):
        uc.read_volume(garbled)
    assert uc.read_image(garbled).digest == uc.read_image(content).digest


def test_pages_in_which_zero_is_white_are_inverted_on_one_scale():
    values = (TISSUE - TISSUE.min()).astype(np.uint16)
    content = tiff((4000 - values, {"photometric": "miniswhite"}))
    assert np.array_equal(uc.read_volume(content).values, values)


def test_deep_pages_with_transparency_share_one_scale():
    grey = np.uint16([np.full((6, 8), 200), np.full((6, 8), 4000)])
    stored = np.stack([grey, np.full_like(grey, 65535)], axis=-1)
    content = tiff((stored, {"extrasamples": ["unassalpha"]}))
    np.testing.assert_allclose(stacked(uc.read_volume(content)), grey / 4095, atol=0.01)


def test_each_page_has_its_own_palette():
    pages = [PIL.Image.new("P", (4, 4)) for _ in range(2)]
    for page, colour in zip(pages, ([255, 0, 0], [0, 0, 255]), strict=True):
        page.putpalette(colour)
    pages[0].save(buffer := io.BytesIO(), "TIFF", save_all=True, append_images=pages[1:])
    assert uc.read_volume(buffer).values[:, 0, 0].tolist() == [[255, 0, 0], [0, 0, 255]]
