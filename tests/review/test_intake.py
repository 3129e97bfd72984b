"""Every file's fate, and every case's source."""

import io

import numpy as np
import PIL.Image
import pytest

import uncertainty_core as uc
from tests.scans import SECRETS, lopsided, nifti, series, zipped
from uncertainty_core.errors import DoubtmapWarning
from uncertainty_core.inputs.volumes.stacks import Stack
from uncertainty_core.server import intake as intakes
from uncertainty_core.server.intake import Intake, source_of
from uncertainty_core.server.uploads import Upload, Uploads

SCAN = nifti(lopsided())


def png(value):
    buffer = io.BytesIO()
    PIL.Image.fromarray(np.full((8, 8), value, np.uint8)).save(buffer, "PNG")
    return buffer.getvalue()


def slices(*values):
    return {f"slices/{number}.png": png(value) for number, value in enumerate(values)}


def dicom_files(**tags):
    return {name.split("/")[1]: content for name, content in series(lopsided(), **tags).items()}


def worked_off(intake):
    for batch in intake.uploads.unopened:
        if batch.contents is None:
            intake.read_headers(batch)
        for index, frame in batch.wanted.items():
            intake.open(batch, index, frame)
    return intake


def dropped(*files, on=None):
    intake = on or Intake(Uploads())
    intake.receive([Upload(*each) for each in files])
    return worked_off(intake)


def sources(intake):
    return list(intake.uploads.sources.values())


def told(intake):
    return [message.text for message in intake.messages]


def test_good_scans_open_beside_bad_files_which_are_all_named_with_the_damaged_first():
    intake = dropped(
        (".DS_Store", b"\0\0\0\1Bud1"),
        *((f"a{number}.txt", b"words") for number in range(7)),
        ("cut.zip", zipped({"a.nii": SCAN})[:-40]),
        ("empty.zip", zipped({})),
        ("good.nii", SCAN),
        ("litter.zip", zipped({".hidden/b.nii": SCAN})),
        ("short.nii", SCAN[:900]),
    )
    assert (sources(intake), intake.uploads.unopened) == (["good.nii"], ())
    assert told(intake)[0].startswith("cut.zip is cut short")
    for name in (
        ".DS_Store",
        "a6.txt",
        "empty.zip",
        "litter.zip/.hidden/b.nii",
        "short.nii is cut",
    ):
        assert sum(name in text for text in told(intake)) == 1


def test_slices_beside_a_scan_are_a_case_on_the_page_and_a_warning_in_the_library():
    content = zipped({"head.nii": SCAN} | slices(1, 2, 3))
    assert sources(dropped(("a.zip", content))) == [
        "a.zip/head.nii",
        "a.zip/slices/0.png to 2.png (3 files)",
    ]
    with pytest.warns(DoubtmapWarning, match="pictures or masks beside the scan.*series=1"):
        assert len(uc.read_volume(content).slices) == 6
    assert len(uc.read_volume(content, series=1).slices) == 3


def test_two_zips_of_slices_are_two_cases_even_if_all_their_names_are_the_same():
    intake = dropped(("a.zip", zipped(slices(1, 2))), ("a.zip", zipped(slices(3, 4))))
    assert [len(volume) for volume in intake.uploads.volumes.values()] == [2, 2]
    assert len(set(sources(intake))) == 2


def test_two_patients_series_differ_by_title_and_wait_through_another_upload():
    other = dicom_files(SeriesInstanceUID="1.9", PatientID="another")
    intake = dropped(*dicom_files().items(), *((f"{name}b", x) for name, x in other.items()))
    dropped(("later.nii", nifti(lopsided()[::-1])), on=intake)
    (batch,) = intake.uploads.unopened
    first, second = source_of(batch, 0), source_of(batch, 1)
    assert ("patient 1 of 2" in first, "patient 2 of 2" in second) == (True, True)
    assert not [word for word in SECRETS if word in (first + second).lower()]
    intake.decide(batch, [0, 1], {1: 0})
    assert sources(worked_off(intake)) == ["later.nii", second]
    assert (told(intake), intake.uploads.unopened) == ([f"Not chosen: {first}."], ())


def test_what_does_not_fit_in_one_choice_is_offered_in_the_next(monkeypatch):
    monkeypatch.setattr(intakes, "MAX_OFFERED", 2)
    intake = dropped(*((f"{number}.nii", nifti(lopsided() + number)) for number in range(3)))
    (batch,) = intake.uploads.unopened
    intake.decide(batch, [0, 1], {0: 0})
    assert (worked_off(intake).uploads.unopened, batch.undecided) == ((batch,), [2])


def test_a_second_copy_of_an_image_is_named():
    files = dicom_files()
    intake = dropped(*files.items(), ("copy", files["IM3"]))
    assert "repeats of other images" in told(intake)[0]


def test_the_same_voxels_in_another_place_are_another_case_and_a_copy_is_not():
    moved = np.eye(4)
    moved[0, 3] = 30
    intake = dropped(("a.nii", SCAN), ("b.nii", nifti(lopsided(), moved)), ("c.nii", SCAN))
    assert [each.geometry.affine[0, 3] for each in intake.uploads.volumes.values()] == [0, 30]
    assert told(intake)[0].startswith("b.nii has the voxels of a.nii")
    assert told(intake)[1] == "c.nii is open already, as a.nii."


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (zipped({"[Content_Types].xml": "", "word/document.xml": "", "logo": png(1)}), "a Word"),
        (zipped({"mimetype": "", "Thumbnails/thumbnail.png": png(1)}), "an office"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "an office"),
        (b"{\\rtf1", "an office"),
    ],
    ids=["docx", "odt", "doc", "rtf"],
)
def test_a_document_is_called_one_wherever_it_comes_in(content, what):
    intake = dropped(("letter", content), ("a.zip", zipped({"letter": content})))
    assert [text.partition(" document")[0] for text in told(intake)] == [
        f"a.zip/letter is {what}",
        f"letter is {what}",
    ]
    for read in (uc.read_image, uc.read_volume):
        with pytest.raises(uc.InputError, match=f"is {what} document"):
            read(content)


def test_the_series_that_the_lesion_model_reads_is_suggested_before_a_larger_one():
    found = {"t1 localizer": 3, "t2_tse_tra": 30, "AX T1 POST": 24, "t2_FLAIR": 20}
    stacks = [Stack(title, slices, patient=1) for title, slices in found.items()]
    assert [intakes.suggested(stacks[:count]) for count in (2, 3, 4)] == [{1}, {2}, {2, 3}]
