"""NIfTI files and DICOM series."""

import itertools

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.orientations import axcodes2ornt

import uncertainty_core as uc
from tests.inputs.test_dicom import FILES
from tests.scans import AXIAL, dicom, group, lopsided, nifti, series, stacked, zipped
from uncertainty_core.errors import DoubtmapWarning

RAS = lopsided()
EXPECTED = stacked(uc.read_volume(nifti(RAS)))
ORIENTATIONS = [
    codes
    for axes in itertools.permutations(["RL", "AP", "SI"])
    for codes in itertools.product(*axes)
]


def reoriented(voxels, affine, codes):
    turn = nibabel.orientations.ornt_transform(axcodes2ornt("RAS"), axcodes2ornt(codes))
    return nibabel.Nifti1Image(voxels, affine).as_reoriented(turn)


def test_slices_run_upwards_with_anterior_at_the_top_and_the_patients_right_on_the_left():
    assert EXPECTED.shape == (6, 14, 10)
    scaled = (RAS - np.percentile(RAS, 0.1)) / np.ptp(np.percentile(RAS, [0.1, 99.9]))
    np.testing.assert_allclose(EXPECTED, scaled[::-1, ::-1].T.clip(0, 1), atol=2e-3)


@given(st.sampled_from(ORIENTATIONS))
def test_every_orientation_gives_the_same_slices_and_the_same_digest(codes):
    volume = uc.read_volume(reoriented(RAS, np.eye(4), codes).to_bytes())
    assert np.array_equal(stacked(volume), EXPECTED)
    assert volume.digest == uc.read_volume(nifti(RAS)).digest


@pytest.mark.parametrize("sagittal", [False, True])
def test_a_series_equals_the_nifti_whatever_its_names_windows_and_packing(sagittal, tmp_path):
    files = series(
        RAS + 1000,
        sagittal=sagittal,
        RescaleSlope=1,
        RescaleIntercept=-1000,
        WindowCenter=5,
        WindowWidth=9,
    )
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    litter = {"__MACOSX/._IM1": b"x", ".DS_Store": b"x"}
    for source in (tmp_path, zipped(files | litter), [*files.values()], [*files.values()] * 2):
        volume = uc.read_volume(source)
        assert np.array_equal(stacked(volume), EXPECTED)
        assert volume.digest == uc.read_volume(nifti(RAS)).digest
        assert (volume.window, volume.notes) == ((0.5, 8.5), ())


def test_a_monochrome1_series_is_inverted():
    files = series(2000 - RAS, PhotometricInterpretation="MONOCHROME1")
    np.testing.assert_allclose(stacked(uc.read_volume(zipped(files))), EXPECTED, atol=1e-6)


def test_an_enhanced_multi_frame_file_is_ordered_and_rescaled_frame_by_frame():
    order = [3, 0, 5, 1, 4, 2]
    content = dicom(
        np.stack([RAS[::-1, ::-1, z].T + np.int16(7 * z) for z in order]),
        SharedFunctionalGroupsSequence=[
            group(
                PlaneOrientationSequence={"ImageOrientationPatient": list(AXIAL)},
                PixelMeasuresSequence={"PixelSpacing": [1, 1]},
            )
        ],
        PerFrameFunctionalGroupsSequence=[
            group(
                PlanePositionSequence={"ImagePositionPatient": [0, 0, z]},
                PixelValueTransformationSequence={"RescaleSlope": 1, "RescaleIntercept": -7 * z},
            )
            for z in order
        ],
    )
    assert np.array_equal(stacked(uc.read_volume(content)), EXPECTED)


@pytest.mark.parametrize(
    "content",
    [
        nifti(RAS, packed=True),
        nifti(RAS, kind=nibabel.Nifti2Image, packed=True),
        nifti(RAS[..., None, None]),
        nifti(RAS.astype(np.complex64)),
        nifti(RAS / 7000),
        nifti(-RAS, scl_slope=-0.5, scl_inter=30),
        nibabel.Nifti1Image(RAS, np.eye(4), nibabel.Nifti1Header(endianness=">")).to_bytes(),
    ],
    ids=["gzip", "NIfTI-2", "singleton axes", "complex", "tiny floats", "scaled", "big-endian"],
)
def test_other_ways_to_store_a_nifti_give_the_same_slices(content):
    np.testing.assert_allclose(stacked(uc.read_volume(content)), EXPECTED, atol=1e-5)


def test_nan_is_dark_and_a_hot_voxel_does_not_set_the_scale():
    voxels = lopsided((30, 30, 10)).astype(np.float32)
    clean = stacked(uc.read_volume(nifti(voxels)))
    voxels[5, 5, 5], voxels[6, 6, 6], voxels[7, 7, 7] = np.nan, np.inf, 1e9
    volume = uc.read_volume(nifti(voxels))
    assert volume.slices[5].pixels[-6, -6] == 0
    assert np.median(np.abs(stacked(volume) - clean)) < 0.01
    assert "2 voxels" in volume.notes[0]


def test_unequal_voxels_are_drawn_in_proportion_in_either_format():
    from_nifti = stacked(uc.read_volume(nifti(RAS, np.diag([3, 1, 5, 1]))))
    assert from_nifti.shape == (6, 14, 30)
    assert np.array_equal(stacked(uc.read_volume(zipped(series(RAS, (3, 1, 5))))), from_nifti)


def test_a_frame_of_a_4d_scan_is_chosen_in_either_format():
    echoes = [series(RAS[::-1], EchoNumbers=1), series(RAS, EchoNumbers=2)]
    for source in (nifti(np.stack([RAS[::-1], RAS], -1)), [x for e in echoes for x in e.values()]):
        assert np.array_equal(stacked(uc.read_volume(source, frame=1)), EXPECTED)
        assert np.array_equal(stacked(uc.read_volume(source)), EXPECTED[..., ::-1])
        with pytest.raises(uc.InputError, match="from 0 to 1"):
            uc.read_volume(source, frame=2)


def test_a_mix_of_series_is_a_choice_that_does_not_name_the_patient():
    t1 = series(RAS, SeriesNumber=7, SeriesDescription="T1 MPRAGE")
    other = series(RAS[::-1], SeriesInstanceUID="1.2.4", SeriesDescription="T2 plantedsurname")
    files = [*t1.values(), *other.values()]
    with pytest.raises(uc.InputError, match=r"2 series.*1: MR series 7 T1 MPRAGE") as caught:
        uc.read_volume(files)
    assert "planted" not in str(caught.value)
    for choice in (1, "1.2.3"):
        assert np.array_equal(stacked(uc.read_volume(files, series=choice)), EXPECTED)


def test_a_report_in_a_series_is_left_out_and_a_gap_is_noted_and_a_cut_file_is_an_error():
    files = series(RAS)
    with pytest.warns(DoubtmapWarning, match="structured report"):
        assert len(uc.read_volume([*files.values(), FILES / "test-SR.dcm"]).slices) == 6
    middle = list(files)[2]
    assert "missing" in uc.read_volume([x for n, x in files.items() if n != middle]).notes[0]
    with pytest.raises(uc.InputError, match=f"{middle} is cut short"):
        uc.read_volume(zipped(files | {middle: files[middle][:-50]}))


def test_a_lone_sagittal_slice_stays_one_upright_slice():
    volume = uc.read_volume(nifti(RAS[4:5]))
    (pixels,) = stacked(volume)
    assert pixels.shape == (6, 14)
    assert pixels[0, 0] == 1
    assert not volume.is_axial


def test_read_image_gives_the_middle_slice():
    assert np.array_equal(uc.read_image(nifti(RAS)).pixels, EXPECTED[2])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (nifti(RAS)[:700], "cut short"),
        (nifti(RAS, packed=True)[:-200], "cut short"),
        (zipped(series(RAS))[:-300], "cut short"),
        (zipped({}), "is empty"),
        (zipped({"notes.txt": b"text"}), "notes.txt is not a picture"),
        ([], "read from files"),
        (RAS, "read from files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_volumes_name_their_cause(source, message):
    with pytest.raises(uc.InputError, match=message):
        uc.read_volume(source)


@given(st.integers(0, 351), st.binary(min_size=1, max_size=4))
def test_a_damaged_nifti_opens_or_gets_an_input_error(place, damage):
    content = bytearray(nifti(RAS))
    content[place : place + len(damage)] = damage
    try:
        pixels = uc.read_volume(content).slices[0].pixels
    except uc.InputError:
        return
    assert 0 <= pixels.min() <= pixels.max() <= 1
