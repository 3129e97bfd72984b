"""``explain_volume`` and ``doubtmap review``, on the sample heads."""

import zipfile
from dataclasses import replace

import cv2
import nibabel
import numpy as np
import pandas as pd
import pypdf
import pytest

import uncertainty_core as uc
from tests.helpers import SAMPLES
from tests.inputs.test_dicom import FILES
from tests.inputs.test_volumes import reoriented
from tests.scans import SECRETS, head_slab, nifti, series, zipped
from uncertainty_core.errors import DoubtmapWarning
from uncertainty_core.locations import app_root
from uncertainty_core.review.case import Case, priority_of, read_case
from uncertainty_core.review.own_outline import Agreement, OwnOutline
from uncertainty_core.review.sections import PLANES, Section
from uncertainty_core.review.units import unit_of

VOXELS, AFFINE = head_slab()


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.fixture(scope="module")
def truth():
    """Where the painting changed the scan, on the grid of its slices."""
    healthy, ill = (uc.read_volume(SAMPLES / f"colin27{x}.nii.gz").values for x in ("", "-painted"))
    return np.abs(healthy.astype(int) - ill) > 12


@pytest.fixture(scope="module")
def slab(glioma):
    return uc.explain_volume(glioma, nifti(VOXELS, AFFINE))


def test_the_painted_lesion_is_outlined_measured_and_placed(painted, truth):
    reading = painted._case.reading
    assert painted.outline.shape == painted.maps.vacuity.shape == truth.shape
    assert dice(painted.outline, truth) > 0.7
    assert reading.size() == pytest.approx(painted.outline.sum() * 0.003)
    assert reading.size("sure") < reading.size() < reading.size("possible")
    assert "on the patient's left" in reading.summary()
    assert truth[reading.by_doubt()[0]].any()
    assert ((painted.table["lesion"] > 0.5) == painted.outline.any((1, 2))).mean() > 0.96


def test_the_healthy_head_is_accepted_and_is_not_called_healthy(glioma, painted):
    volume = uc.read_volume(SAMPLES / "colin27.nii.gz")
    case = Case(volume, read_case(glioma, volume))
    assert case.reading.accepted > 0.85 * case.reading.in_range
    assert case.reading.answer[0] == "no lesion"
    assert "does not mean healthy" in case.reading.summary()
    assert priority_of(painted._case) < priority_of(case)


def test_the_table_has_what_score_says_of_each_slice(glioma, slab):
    scores = uc.score(glioma, slab._case.volume.slices)
    pd.testing.assert_frame_equal(slab.table[scores.columns], scores, atol=1e-4)


def test_orientation_units_and_field_of_view_do_not_change_the_outline(glioma, slab):
    stored = reoriented(np.pad(VOXELS, [(50, 5), (0, 70), (0, 0)]) * 13, AFFINE, "PIR")
    moved = uc.explain_volume(glioma, stored.to_bytes())
    assert dice(moved.outline[:, 70:, 5:-50], slab.outline) > 0.9


@pytest.mark.parametrize("plane", PLANES)
def test_each_cut_shows_the_outline_where_the_volume_has_it(painted, truth, plane):
    case, axis = painted._case, PLANES.index(plane)
    section = Section(case.volume, plane, int(np.median(np.nonzero(truth)[axis])))
    seen = section.maps(case.reading.maps)["belief"] > 0.5
    assert dice(seen, section.mask(painted.outline)) > 0.95
    changed = section.picture(case.volume.scale) - replace(
        section, volume=uc.read_volume(SAMPLES / "colin27.nii.gz")
    ).picture(case.volume.scale)
    assert dice(changed < -0.06, section.mask(truth)) > 0.8
    if plane != "axial":  # 60 slices of 3 mm, and the lesion is in the upper half
        assert (len(seen), np.nonzero(seen)[0].mean() < 90) == (180, True)


def test_an_own_outline_is_compared_and_a_far_lesion_is_missed_without_doubt(painted):
    own, reading = painted.outline.copy(), painted._case.reading
    assert Agreement.of(reading, OwnOutline.of(own, ())).worst is None
    own[20, 150:160, 50:70] = True
    agreement = Agreement.of(reading, OwnOutline.of(own, ()))
    assert (agreement.missed, agreement.added, agreement.doubted) == (200, 0, 0)
    assert agreement.worst == 20
    assert "misses 0.6 ml" in agreement.words(reading)


def test_pasted_photos_are_vacuous_and_each_is_pointed_to(glioma):
    """Fur is much like tissue in grey, so the higher bar is for the photos together."""
    vacuities = []
    for name in ("cat", "camera", "coffee", "astronaut", "rocket"):
        voxels, affine = head_slab("colin27")
        photo = cv2.imread(str(SAMPLES / f"{name}.png"), cv2.IMREAD_GRAYSCALE)
        voxels[95:135, 60:100, 4] = 0.7 * cv2.resize(photo, (40, 40), interpolation=cv2.INTER_AREA)
        case = uc.explain_volume(glioma, nifti(voxels, affine))
        inside = np.zeros(case.outline.shape, bool)
        inside[4, 217 - 100 : 217 - 60, 181 - 135 : 181 - 95] = True
        vacuities.append(case.maps.vacuity[inside].mean())
        assert vacuities[-1] > 0.25 > 20 * case.maps.vacuity[~inside].mean(), name
        first = case._case.reading.doubts[0]
        assert (first.index, first.map) == (4, "vacuity"), name
    assert np.mean(vacuities) > 0.5


def like_ct():
    """Air at about −1,000, and tissue at about 40."""
    noise = np.random.default_rng(0).normal(0, 8, VOXELS[..., :2].shape)
    return (np.where(VOXELS[..., :2], VOXELS[..., :2] / 2, -1000) + noise).astype(np.int16)


def inverted_brain():
    """Bright fluid and dark white matter inside the same skull, as on T2."""
    voxels, affine = head_slab("colin27", slice(28, 36, 2))
    x, y = np.indices(voxels.shape[:2])
    inside = np.hypot((x - 90) / 66, (y - 108) / 85)[..., None] < 1
    return nifti(np.where(inside, 300 - 2.1 * voxels, voxels).astype(np.int16), affine)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (lambda: zipped(series(VOXELS[..., :2], Modality="CT")), "another modality"),
        (lambda: nifti(like_ct(), AFFINE), "another modality"),
        (lambda: SAMPLES / "cat.png", "not a scan"),
        (lambda: FILES / "MR_small.dcm", "not a head"),
        (inverted_brain, "unknown sequence"),
        (lambda: nifti(np.zeros((64, 64, 3), np.int16)), "nothing in range"),
    ],
)
def test_no_answer_names_its_cause_and_its_place_in_the_manual(glioma, source, cause, tmp_path):
    with pytest.warns(DoubtmapWarning, match="No answer"):
        case = uc.explain_volume(glioma, source())
    reading = case._case.reading
    assert (reading.no_answer.cause, reading.answer, len(case.lesions)) == (cause, None, 0)
    assert (case.finding, case.outline.any()) == ("no answer", False)
    manual = (app_root() / "docs" / "mri-review.md").read_text(encoding="utf-8")
    assert f"### {cause.capitalize()}\n" in manual
    with pytest.raises(uc.InputError, match="no outline"):
        case.export(tmp_path / "outline.nii.gz")


def test_a_placeholder_spacing_gives_voxels_and_says_why(glioma):
    case = uc.explain_volume(glioma, nifti(VOXELS[..., 2:5]))._case
    assert "voxels" in case.reading.headline()
    assert "3 mm tall" in case.notes[-1]


def test_the_papers_model_says_that_a_whole_head_is_why_it_cannot_answer():
    model = uc.load_model("alzheimer")
    with pytest.warns(DoubtmapWarning, match="whole head"):
        uc.explain(model, SAMPLES / "head.png")
    with pytest.warns(DoubtmapWarning, match="whole head"):
        case = uc.explain_volume(model, nifti(VOXELS[..., :2], AFFINE))
    assert (case.outline, case.maps.dissonance.shape) == (None, (2, 217, 181))


def test_exports_hold_the_outline_on_the_scans_grid_and_spare_the_scan(slab, tmp_path):
    scan = tmp_path / "scan.nii.gz"
    scan.write_bytes(nifti(VOXELS, AFFINE, packed=True))
    with pytest.raises(uc.InputError, match="made from"):
        slab.export(scan)
    for name in ("outline.nii.gz", "maps.zip", "table.csv", "arrays.npz", "report.pdf"):
        slab.export(tmp_path / name)
    outline = nibabel.load(tmp_path / "outline.nii.gz")
    np.testing.assert_allclose(outline.affine, AFFINE)
    np.testing.assert_array_equal(outline.get_fdata().T[:, ::-1, ::-1], slab.outline)
    assert "possible-outline.nii.gz" in zipfile.ZipFile(tmp_path / "maps.zip").namelist()
    assert pd.read_csv(tmp_path / "table.csv")["slice"].tolist() == list(range(1, 9))
    np.testing.assert_array_equal(np.load(tmp_path / "arrays.npz")["vacuity"], slab.maps.vacuity)
    text = " ".join(pypdf.PdfReader(tmp_path / "report.pdf").pages[0].extract_text().split())
    for words in (slab.verdict, "Where to look twice", "not for diagnosis"):
        assert words in text


def test_review_reads_a_folder_of_cases_past_a_damaged_one(run, tmp_path):
    folder, out = tmp_path / "cases", tmp_path / "cases" / "out"
    for name, content in series(VOXELS[..., 2:5], (1, 1, 6), StudyDate="***").items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / "healthy.nii").write_bytes(nifti(*head_slab("colin27", slice(36, 38))))
    (folder / "cut.nii").write_bytes(nifti(VOXELS)[:9000])
    (folder / "notes.txt").write_text("To do")
    code, printed, said = run("review", folder, "--model", "glioma", "--out", out, "--dicom")
    assert (code, len(printed.splitlines())) == (2, 2)
    for words in ("cut.nii is cut short", "notes.txt", "gets no DICOM", "patient's name"):
        assert words in said
    table = pd.read_csv(out / "worklist.csv")
    assert table["answer"].tolist() == ["lesion", "no lesion"]
    assert (out / table["report"][0]).is_file()
    (identified,) = out.glob("*dicom.zip")
    assert "outlines.dcm" in zipfile.ZipFile(identified).namelist()
    plain = " ".join(
        [*(x.name for x in out.iterdir()), *(x.read_text() for x in out.glob("*.csv"))]
    )
    assert not [word for word in SECRETS if word in plain.lower()]


def test_slices_far_apart_give_no_millilitres():
    volume = uc.read_volume(nifti(VOXELS[:, :, :3], np.diag([1, 1, 52, 1])))
    assert (unit_of(volume).name, unit_of(volume).note[:26]) == (
        "voxels",
        "The slices are 52 mm apart",
    )


def test_the_longest_run_of_unfamiliar_slices_is_named(painted):
    reading = painted._case.reading
    accepted = ~np.isin(np.arange(len(reading.slices)), [5, 34, 35, 36])
    reading = replace(reading, slices=reading.slices.assign(in_range=True, accepted=accepted))
    assert "Unfamiliar: slices 35 to 37, and 1 more" in [x.words for x in reading.doubts]
