"""Single DICOM images, against the standard's formulas."""

import contextlib
import io
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from pydicom.dataset import Dataset

import uncertainty_core as uc
from tests.scans import dicom, dicom_dataset, group, saved

FILES = Path(pydicom.__file__).parent / "data" / "test_files"
STORED = np.arange(-600, 600, 5, dtype=np.int16).reshape(12, 20)
RESCALE = {"RescaleSlope": 2, "RescaleIntercept": -100}
WINDOW = {"WindowCenter": 40, "WindowWidth": 400}


def by_the_standard(values, centre=40, width=400):
    return np.clip((values - (centre - 0.5)) / (width - 1) + 0.5, 0, 1)


def assert_shows(content, expected, atol=1e-5):
    np.testing.assert_allclose(uc.read_image(content).pixels, expected, atol=atol)


@given(st.integers(1, 9), st.integers(-1024, 50), st.integers(-300, 300), st.integers(2, 3000))
def test_signed_pixels_are_rescaled_and_then_windowed(slope, intercept, centre, width):
    rescale = {"RescaleSlope": slope, "RescaleIntercept": intercept}
    content = dicom(STORED, **rescale, WindowCenter=[centre, 9], WindowWidth=[width, 9])
    assert_shows(content, by_the_standard(STORED * slope + intercept, centre, width))


@pytest.mark.parametrize("also", [{}, {"PresentationLUTShape": "INVERSE"}])
def test_monochrome1_is_inverted_once_after_the_window(also):
    content = dicom(STORED, "MONOCHROME1", **RESCALE, **WINDOW, **also)
    assert_shows(content, 1 - by_the_standard(2 * STORED - 100))


@pytest.mark.parametrize("window", [{}, {"WindowCenter": 0, "WindowWidth": 0}])
def test_without_a_window_the_values_span_the_scale_and_padding_does_not_count(window):
    padded = STORED.copy()
    padded[5, 5] = -3000
    dataset = dicom_dataset(padded, **window)
    dataset.add_new("PixelPaddingValue", "SS", -3000)
    assert_shows(saved(dataset), ((padded + 600) / 1195).clip(0))


def test_a_sigmoid_window_and_a_lookup_table_are_followed():
    content = dicom(STORED, **WINDOW, VOILUTFunction="SIGMOID")
    assert_shows(content, 1 / (1 + np.exp(-4 * (STORED - 40) / 400)))
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [3, 0, 8])
    table.add_new("LUTData", "US", [0, 204, 255])
    assert_shows(dicom(np.uint16([[0, 1], [2, 9]]), VOILUTSequence=[table]), [[0, 0.8], [1, 1]])


def test_an_enhanced_file_is_read_through_its_functional_groups():
    rescales = [{"RescaleSlope": slope, "RescaleIntercept": -100} for slope in (1, 2, 3)]
    content = dicom(
        np.stack([STORED] * 3),
        SharedFunctionalGroupsSequence=[group(FrameVOILUTSequence=WINDOW)],
        PerFrameFunctionalGroupsSequence=[
            group(PixelValueTransformationSequence=each) for each in rescales
        ],
    )
    assert_shows(content, by_the_standard(2 * STORED - 100))
    assert "Frame 2 of 3" in uc.read_image(content).notes[0]


@pytest.mark.parametrize(
    "name", ["RLE", "bigendian", "expb", "implicit", "jp2klossless", "jpeg_ls_lossless", "padded"]
)
def test_every_lossless_encoding_gives_the_same_pixels(name):
    plain = uc.read_image(FILES / "MR_small.dcm")
    assert uc.read_image(FILES / f"MR_small_{name}.dcm").digest == plain.digest


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("SC_rgb_jpeg_gdcm", 1e-6),  # lossless JPEG
        ("SC_rgb_rle_16bit", 0.002),
        ("SC_rgb_jpeg_dcmtk", 0.01),  # baseline JPEG, in YBR
        ("SC_ybr_full_422_uncompressed", 0.01),
    ],
)
def test_colour_comes_out_as_rgb(name, error):
    expected = pydicom.dcmread(FILES / "SC_rgb_rle.dcm").pixel_array / 255
    assert np.abs(uc.read_image(FILES / f"{name}.dcm").pixels - expected).mean() < error


def test_a_palette_is_looked_up():
    dataset = dicom_dataset(np.uint8([[0, 1]]), "PALETTE COLOR")
    for colour, entries in {"Red": [65535, 0], "Green": [0, 13107], "Blue": [0, 65535]}.items():
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [2, 0, 16])
        dataset.add_new(f"{colour}PaletteColorLookupTableData", "OW", np.uint16(entries).tobytes())
    assert_shows(saved(dataset), [[[1, 0, 0], [0, 0.2, 1]]])


def test_deflate_and_a_missing_preamble_or_file_header_change_nothing():
    dataset = dicom_dataset(STORED, **WINDOW)
    whole = saved(dataset)
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    files = [whole[132:], whole[128:], saved(dataset)]
    del dataset.file_meta
    dataset.preamble = None
    for implicit in (True, False):
        dataset.save_as(buffer := io.BytesIO(), implicit_vr=implicit, little_endian=True)
        files.append(buffer)
    for content in files:
        assert_shows(content, by_the_standard(STORED))


def test_oblong_pixels_are_drawn_in_proportion():
    assert uc.read_image(dicom(STORED, PixelSpacing=[2, 1])).pixels.shape == (24, 20)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("test-SR.dcm", "is a structured report"),
        ("dicomdirtests/DICOMDIR", "is a DICOMDIR"),
        ("rtplan.dcm", "radiotherapy plan"),
        ("MR_truncated.dcm", "cut short"),
        ("JPGExtended.dcm", "cannot decode"),
    ],
)
@pytest.mark.parametrize("read", [uc.read_image, uc.read_volume])
def test_a_file_without_a_usable_image_says_what_it_is(read, name, message):
    with pytest.raises(uc.InputError, match=message):
        read(FILES / name)


@given(
    st.sampled_from(sorted(FILES.glob("MR_small*"))), st.integers(0, 2400), st.binary(max_size=6)
)
def test_a_damaged_file_opens_or_gets_an_input_error(path, place, damage):
    content = bytearray(path.read_bytes())
    content[place : place + len(damage) if damage else None] = damage
    with contextlib.suppress(uc.InputError):
        pixels = uc.read_image(content).pixels
        assert 0 <= pixels.min() <= pixels.max() <= 1


@pytest.mark.filterwarnings("ignore")
def test_every_test_file_of_pydicom_and_nibabel_opens_or_gets_a_clear_error():
    folders = [FILES, *Path(nibabel.__file__).parent.glob("**/tests/data")]
    opened, refusals = 0, []
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        for read in (uc.read_image, lambda path: uc.read_volume(path).slices[-1]):
            try:
                pixels = read(path).pixels
            except uc.InputError as error:
                refusals.append((path.name, str(error)))
            else:
                opened += 1
                assert pixels.dtype == np.float32
                assert 0 <= pixels.min() <= pixels.max() <= 1, path
    assert opened > 200
    assert all(name in message and "crashed" not in message for name, message in refusals)
