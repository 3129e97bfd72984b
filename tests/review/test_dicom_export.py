"""The DICOM export, read back with pydicom and highdicom and compared with the source's pixels."""

import io
import logging
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import highdicom as hd
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

import uncertainty_core as uc
from tests.scans import AXIAL, PATIENT, SECRETS, dicom_dataset, group, lopsided, nifti, saved
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.outlines.read import read_outline, resize_outline
from uncertainty_core.review.dicom_export import as_dicom, why_no_dicom
from uncertainty_core.server.uploads import volume_key

REAL = Path(pydicom.__file__).parent / "data" / "test_files"
STUDY = {"StudyInstanceUID": "1.2.4", "FrameOfReferenceUID": "1.2.5"}
ORIENTATIONS = {
    "axial": AXIAL,
    "upside down": (-1, 0, 0, 0, 1, 0),
    "sagittal": (0, 1, 0, 0, 0, -1),
    "coronal": (1, 0, 0, 0, 0, -1),
    "oblique": (0.8, 0.6, 0, -0.168, 0.224, -0.96),
}
PIXELS = np.random.default_rng(0).integers(0, 500, (4, 5, 7)).astype(np.uint16)
PIXELS[1, 3, 2] = MARK = 1000


def images(cosines=AXIAL, heights=(0, 3, 6, 9), **tags):
    """Oblong pixels, in files that are numbered out of order."""
    normal = np.cross(cosines[:3], cosines[3:])
    tags = STUDY | {"ImageOrientationPatient": list(cosines), "PixelSpacing": [1.3, 0.9]} | tags
    return [
        dicom_dataset(
            pixels,
            ImagePositionPatient=(normal * height + (-20, 7, 31)).round(4).tolist(),
            InstanceNumber=number,
            **tags,
        )
        for pixels, height, number in zip(PIXELS, heights, (3, 1, 4, 2), strict=True)
    ]


def volume_of(datasets):
    return uc.read_volume([saved(each) for each in datasets[::-1]])


def exported(volume, **outlines):
    """The brightest voxel as the outline, and the scan's own brightness as a map."""
    mark = resize_outline(volume.values == volume.values.max(), volume.size)
    belief = np.stack([volume.shown(i, (0, MARK)) for i in range(len(volume))])
    content = as_dicom(volume, {"Outline": mark} | outlines, {"belief": belief}, "glioma", "a" * 64)
    return content, mark


def opened(content, name="outlines.dcm"):
    data = zipfile.ZipFile(io.BytesIO(content)).read(name)
    return pydicom.dcmread(io.BytesIO(data)) if name.endswith(".dcm") else data.decode()


def source_of(frame):
    return frame.DerivationImageSequence[0].SourceImageSequence[0]


@pytest.mark.parametrize("heights", [(0, 3, 6, 9), (12, 9, 3, 0)], ids=["even", "with a gap"])
@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_a_marked_voxel_lands_on_its_own_image_row_and_column(orientation, heights):
    sources = images(ORIENTATIONS[orientation], heights)
    volume, uids = volume_of(sources), [each.SOPInstanceUID for each in sources]
    content, mark = exported(
        volume, **{"Possible outline": np.ones((len(volume), *volume.size), bool)}
    )
    segmentation = hd.seg.Segmentation.from_dataset(opened(content))
    found = segmentation.get_pixels_by_source_instance(uids)
    assert np.argwhere(found[..., 0]).tolist() == [[1, 3, 2]]
    assert found[..., 1].all()

    belief = opened(content, "belief.dcm")
    assert np.argwhere(belief.pixel_array == belief.pixel_array.max())[0, 1:].tolist() == [3, 2]
    for dataset in (segmentation, belief):
        shared = dataset.SharedFunctionalGroupsSequence[0]
        assert shared.PixelMeasuresSequence[0].PixelSpacing == [1.3, 0.9]
        cosines = shared.PlaneOrientationSequence[0].ImageOrientationPatient
        assert cosines == list(ORIENTATIONS[orientation])
        for frame in dataset.PerFrameFunctionalGroupsSequence:
            source = sources[uids.index(source_of(frame).ReferencedSOPInstanceUID)]
            position = frame.PlanePositionSequence[0].ImagePositionPatient
            assert position == source.ImagePositionPatient
    assert np.array_equal(read_outline([File("export.zip", content)], volume)[0], mark)


def test_a_map_has_its_values_and_each_file_is_a_new_series_of_the_patients_study():
    sources = images(PixelSpacing=[1, 1])
    content, _ = exported(volume_of(sources))
    belief, outlines = opened(content, "belief.dcm"), opened(content)
    frames = hd.Image.from_dataset(belief).get_frames(apply_real_world_transform=True)
    uids = [each.SOPInstanceUID for each in sources]
    for values, frame in zip(frames, belief.PerFrameFunctionalGroupsSequence, strict=True):
        source = uids.index(source_of(frame).ReferencedSOPInstanceUID)
        np.testing.assert_allclose(values, PIXELS[source] / MARK, atol=1e-6)
    assert len({belief.SeriesInstanceUID, outlines.SeriesInstanceUID, "1.2.3"}) == 3
    for dataset in (belief, outlines):
        for keyword in (*STUDY, "PatientName", "PatientID", "PatientBirthDate", "StudyDate"):
            assert dataset.get(keyword) == sources[0].get(keyword)
        (series,) = dataset.ReferencedSeriesSequence
        assert series.SeriesInstanceUID == "1.2.3"
        assert {x.ReferencedSOPInstanceUID for x in series.ReferencedInstanceSequence} == {*uids}
        assert "not for diagnosis" in dataset.SeriesDescription


def test_one_echo_of_an_enhanced_file_refers_to_its_own_frames():
    order = [(2, 1), (0, 0), (3, 1), (1, 0), (0, 1), (3, 0), (1, 1), (2, 0)]  # plane and echo
    source = dicom_dataset(
        np.stack([PIXELS[plane] * echo for plane, echo in order]),
        SOPClassUID=uid.EnhancedMRImageStorage,
        SharedFunctionalGroupsSequence=[group(PixelMeasuresSequence={"PixelSpacing": [1, 1]})],
        PerFrameFunctionalGroupsSequence=[
            group(
                PlanePositionSequence={"ImagePositionPatient": [2 * plane, 0, 0]},
                PlaneOrientationSequence={"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]},
                MREchoSequence={"EffectiveEchoTime": 10 + 80 * echo},
            )
            for plane, echo in order
        ],
        **STUDY,
    )
    segmentation = opened(exported(uc.read_volume(saved(source), frame=1))[0])
    ((marked, *pixel),) = np.argwhere(segmentation.pixel_array).tolist()
    frame = segmentation.PerFrameFunctionalGroupsSequence[marked]
    assert source_of(frame).ReferencedSOPClassUID == uid.EnhancedMRImageStorage
    assert source_of(frame).ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert source_of(frame).ReferencedFrameNumber == order.index((1, 1)) + 1
    assert pixel == [3, 2]
    assert len(segmentation.SourceImageSequence) == 1


@pytest.mark.parametrize("name", ["MR_small.dcm", "MR_small_bigendian.dcm", "CT_small.dcm"])
def test_a_real_image_is_outlined_at_its_brightest_pixel(name):
    source = pydicom.dcmread(REAL / name)
    segmentation = opened(exported(uc.read_volume(REAL / name))[0])
    assert np.array_equal(segmentation.pixel_array, source.pixel_array == source.pixel_array.max())
    assert segmentation.FrameOfReferenceUID == source.FrameOfReferenceUID


def test_no_lesion_is_an_empty_segmentation_and_no_outlines_is_none():
    volume = volume_of(images())
    nothing = np.zeros((len(volume), *volume.size), bool)
    content = as_dicom(volume, {"Outline": nothing, "Sure outline": nothing}, {}, "glioma", "a")
    assert not opened(content).pixel_array.any()
    assert not read_outline([File("export.zip", content)], volume)[0].any()
    content = as_dicom(volume, {}, {"vacuity": nothing + np.float32("nan")}, "é\\" * 50, "a")
    assert zipfile.ZipFile(io.BytesIO(content)).namelist() == ["vacuity.dcm", "README.txt"]


@pytest.mark.filterwarnings("ignore:::pydicom")
@pytest.mark.parametrize(
    ("raw", "expected", "note"),
    [
        ({"StudyDate": b"*** ", "StudyTime": b"*** "}, {"StudyDate": ""}, "Study Time is not"),
        ({"PatientBirthDate": b"00000000"}, {"PatientBirthDate": ""}, "Birth Date is not"),
        ({"StudyDate": b"2019.08.23", "StudyTime": b"10:30:00"}, {"StudyTime": "103000"}, ""),
        ({"PatientSex": b"male", "PatientAge": b"old "}, {"PatientSex": ""}, "Sex is not"),
        ({"PatientName": b"", "PatientID": b"a\\b "}, {"PatientID": "a"}, ""),
        ({"AccessionNumber": b"7" * 30}, {"AccessionNumber": "7" * 30}, ""),
        ({"StudyInstanceUID": b"1.02.3"}, {"StudyInstanceUID": "1.02.3"}, ""),
        ({"StudyInstanceUID": b"", "SeriesInstanceUID": b"*** "}, {}, "Study Instance UID, so"),
        ({"FrameOfReferenceUID": b""}, {}, "Frame of Reference UID, so one was made up"),
        ({"SOPInstanceUID": b"*** "}, {}, "only their positions"),
        ({"SOPInstanceUID": b"1.22"}, {}, ""),
        ({"SliceThickness": b"*** ", "ImageOrientationPatient": b"1\\0\\0\\.01\\.99\\0 "}, {}, ""),
        ({"PatientName": b"M\xfcller"}, {"PatientName": "Müller"}, ""),
    ],
)
def test_a_dirty_header_is_exported_and_nothing_is_logged(raw, expected, note, caplog, capfd):
    files = []
    for source in images():
        dataset, buffer = pydicom.dcmread(io.BytesIO(saved(source))), io.BytesIO()
        for keyword, value in raw.items():
            vr = pydicom.datadict.dictionary_VR(keyword)
            dataset[keyword] = RawDataElement(Tag(keyword), vr, len(value), value, 0, False, True)
        dataset.save_as(buffer)
        files.append(buffer.getvalue())
    caplog.clear()
    with caplog.at_level(logging.DEBUG):
        volume = uc.read_volume(files)
        content, mark = exported(volume)
    assert (caplog.text, *capfd.readouterr()) == ("", "", "")
    assert {keyword: opened(content).get(keyword) for keyword in expected} == expected
    assert note in opened(content, "README.txt")
    assert np.array_equal(read_outline([File("export.zip", content)], volume)[0], mark)


def test_a_name_in_another_character_set_is_kept():
    name = "Yamada^Tarou=山田^太郎"
    sources = images(SpecificCharacterSet=["", "ISO 2022 IR 87"], PatientName=name)
    assert opened(exported(volume_of(sources))[0]).PatientName == name


def test_a_scan_that_cannot_be_referred_to_is_refused_by_its_cause():
    mosaic = dicom_dataset(np.ones((8, 8), np.uint16), ImageType=["MOSAIC"])
    mosaic.private_block(0x19, "SIEMENS MR HEADER", create=True).add_new(0x0A, "US", 4)
    for cause, volume in {
        "did not come as DICOM": uc.read_volume(nifti(lopsided())),
        "no distinct positions": volume_of(images(heights=(0, 0, 0, 0))),
        "mosaic": volume_of([mosaic]),
        "more than one patient": volume_of(images()[:2] + images(PatientID="other")[2:]),
        "differ in pixel size": volume_of(images()[:2] + images(PixelSpacing=[2, 2])[2:]),
    }.items():
        assert cause in why_no_dicom(volume)
        with pytest.raises(uc.InputError, match=cause):
            as_dicom(volume, {}, {}, "glioma", "a")


@pytest.mark.parametrize("keyword", ["PatientID", "PatientName", "SeriesInstanceUID", *STUDY])
def test_equal_voxels_of_another_patient_or_series_get_another_key(keyword):
    sources = images()
    first, again = volume_of(sources), volume_of(sources)
    for source in sources:
        setattr(source, keyword, "1.9")
    other = volume_of(sources)
    assert volume_key(first) == volume_key(again) != volume_key(other)
    assert first.digest == other.digest


def test_the_patient_is_only_in_the_dicom_files_and_holding_a_volume_loads_no_pydicom():
    volume = volume_of(images())
    content, _ = exported(volume)
    names = zipfile.ZipFile(io.BytesIO(content)).namelist()
    shown = f"{volume} {vars(volume)} {vars(volume._origin)['images']} {names}"
    shown += opened(content, "README.txt")
    assert not any(secret in shown.lower() for secret in SECRETS)
    kept = pickle.dumps(volume)
    assert PATIENT["InstitutionName"].encode() not in kept
    code = "import pickle, sys; pickle.load(sys.stdin.buffer); sys.exit('pydicom' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], input=kept, check=True)
