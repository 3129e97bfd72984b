"""A case is judged whole, however its head was stored, and beside its patient's other series."""

import numpy as np
import pandas as pd
import PIL.Image
import pypdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import uncertainty_core as uc
from tests.helpers import SAMPLES
from tests.scans import head_slab, nifti, series, zipped
from uncertainty_core.analysis.score import score_dataset
from uncertainty_core.errors import capture_warnings
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.inputs.volumes.head import find_head
from uncertainty_core.inputs.volumes.names import series_keys
from uncertainty_core.review.studies import Filing, by_patient
from uncertainty_core.tasks.classification.recalibrate import recalibrate
from uncertainty_core.tasks.segmentation.inference import bridge_gaps
from uncertainty_core.tasks.segmentation.outlines import Outline, finding_of

VOXELS, AFFINE = head_slab(slices=slice(0, 60, 2))
HEALTHY = head_slab("colin27", slice(0, 60, 2))[0]
_CLOSED = ndimage.binary_closing(VOXELS > 20, np.ones((7, 7, 1)))
INSIDE = np.stack([ndimage.binary_fill_holes(plane) for plane in _CLOSED.T]).T


@pytest.fixture(scope="module")
def usual(glioma):
    return uc.explain_volume(glioma, nifti(VOXELS, AFFINE))


def with_shoulders():
    tall = np.pad(VOXELS, ((100, 100), (0, 0), (8, 0)))
    x, y = np.indices(tall.shape[:2])
    for index, width in enumerate([180] * 5 + [55] * 3):
        tall[:, :, index] = 70 * (np.hypot((x - 190) / width, (y - 90) / 70) < 1)
    return tall


STORED = {
    "z-scored in its mask": lambda: (
        INSIDE * (VOXELS - VOXELS[INSIDE].mean()) / VOXELS[INSIDE].std()
    ),
    "z-scored whole": lambda: (VOXELS - VOXELS.mean()) / VOXELS.std(),
    "padded low": lambda: np.pad(VOXELS, ((30, 30), (9, 9), (2, 0)), constant_values=-1024),
    "padded high": lambda: np.where(INSIDE, VOXELS, 32767),
    "noisy air": lambda: np.where(
        INSIDE, VOXELS, np.random.default_rng(0).uniform(0, 170, VOXELS.shape)
    ),
    "shoulders": with_shoulders,
}


@pytest.mark.parametrize("form", STORED)
def test_a_head_has_the_same_finding_however_it_is_stored(glioma, usual, form):
    case = uc.explain_volume(glioma, nifti(STORED[form]().astype(np.float32), AFFINE))
    assert (case.finding, usual.finding, len(case.lesions)) == ("lesion", "lesion", 1)
    assert case.lesions["size"][0] == pytest.approx(usual.lesions["size"][0], rel=0.15)


def test_scanning_and_calibrating_see_the_head_that_a_review_sees(glioma, tmp_path):
    padded = STORED["padded high"]().astype(np.float32)
    for name, voxels in {"a": padded, "b": padded[::-1]}.items():
        (tmp_path / f"{name}.nii").write_bytes(nifti(voxels, AFFINE))
    (tmp_path / "scans.csv").write_text("path\na.nii\nb.nii")
    scans = read_dataset(tmp_path / "scans.csv")

    reviewed = uc.explain_volume(glioma, tmp_path / "a.nii").table
    scanned = score_dataset(glioma, scans)[1].table(glioma.spec)[: len(reviewed)]
    np.testing.assert_allclose(scanned["ood_score"], reviewed["ood_score"], rtol=1e-3)
    with capture_warnings():
        calibrated = recalibrate(glioma, scans)
    assert uc.explain_volume(calibrated, tmp_path / "a.nii").finding == "lesion"


@pytest.mark.parametrize("flaw", ["noise", "blank"])
def test_a_spoilt_slice_through_a_lesion_widens_its_range_and_leaves_no_hole(glioma, usual, flaw):
    index, voxels = int(usual.outline.sum((1, 2)).argmax()), VOXELS.copy()
    voxels[..., index] = np.random.default_rng(0).integers(0, 200, VOXELS.shape[:2]) * (
        flaw == "noise"
    )
    case = uc.explain_volume(glioma, nifti(voxels, AFFINE))
    ((_, own),), ((_, before),) = case.lesions.iterrows(), usual.lesions.iterrows()
    assert not case.table["accepted"][index]
    assert case.outline[index].sum() > 0.7 * usual.outline[index].sum()
    assert own["size"] == pytest.approx(before["size"], rel=0.12)
    assert own["sure_size"] < 0.9 * before["sure_size"]


@given(st.integers(0, 999), st.floats(1, 12))
def test_bridging_leaves_masses_that_sum_to_at_most_one_and_nothing_sure(seed, step):
    random = np.random.default_rng(seed)
    masses, familiar = random.dirichlet([0.2] * 3, (9, 4, 4)), random.random(9) < 0.6
    belief, vacuity = masses[..., 0].copy(), masses[..., 1].copy()
    bridge_gaps(belief, vacuity, familiar, step)
    assert (belief + vacuity).max() <= 1 + 1e-9
    assert (belief[~familiar] < 0.9).all()
    np.testing.assert_array_equal(belief[familiar], masses[familiar][..., 0])


def test_a_speck_is_not_another_lesion_and_a_small_sure_core_is_only_possible():
    grades = np.zeros((6, 40, 40), np.uint8)
    grades[1:5, :15, :15], grades[2, 5:11, 5:11], grades[0, 30:32, 30:32] = 2, 3, 3
    (lesion,) = Outline.of("lesion", grades, least_apart=30).lesions
    assert (lesion.sure, lesion.size, finding_of([lesion])) == (40, 904, "possible lesion")
    grades[3:5, 30:35, 20:25] = 3
    assert [x.size for x in Outline.of("lesion", grades, least_apart=30).lesions] == [900, 54]


@pytest.mark.parametrize("slices", [slice(20, 26), slice(0, 17)])
def test_part_of_a_brain_gets_no_plain_all_clear(glioma, slices):
    case = uc.explain_volume(glioma, nifti(HEALTHY[..., slices], AFFINE))
    assert (case.finding, "covers only part of the brain" in case.verdict) == ("none seen", True)
    assert "cover" not in uc.explain_volume(glioma, nifti(HEALTHY, AFFINE)).verdict


def test_a_case_opens_on_its_lesion(usual):
    reading = usual._case.reading
    assert usual.outline[(reading.opening.index, *reading.opening.centre)]


@pytest.mark.parametrize(
    "affine", [AFFINE / [1000, 1000, 1000, 1], AFFINE * [9, 9, 1, 1], np.eye(4)]
)
def test_a_spacing_that_no_head_has_gives_voxels_until_one_is_typed(glioma, usual, affine):
    scan = uc.read_volume(nifti(VOXELS, affine))
    assert uc.explain_volume(glioma, scan).lesions["unit"].tolist() == ["voxels"]
    typed = uc.explain_volume(glioma, scan, spacing=(6, 1, 1)).lesions
    assert typed["size"][0] == pytest.approx(usual.lesions["size"][0], rel=0.05)


def test_a_thin_slab_keeps_its_true_spacing(glioma):
    fine = ndimage.zoom(head_slab(slices=slice(30, 38))[0], (1, 1, 3), order=1)
    assert uc.explain_volume(glioma, nifti(fine)).lesions["unit"].tolist() == ["ml"]


@pytest.mark.parametrize(
    ("names", "count"),
    [
        (["ada_1.png", "ada_2.png", "bo_1.png", "bo_2.png"], 2),
        (["CS_41_1.tif", "CS_41_2.tif", "CS_41_1_mask.tif", "CS_42_1.tif", "CS_42_2.tif"], 3),
        (["1_p7.png", "2_p7.png", "3_p7.png", "1_p8.png", "2_p8.png", "3_p8.png"], 2),
        (["img.png", "IMG (1).png", "img (2).png"], 1),
        (["s1_z2.5.png", "s2_z7.5.png", "s3_z12.5.png"], 1),
    ],
)
def test_pictures_are_one_series_if_their_names_differ_only_in_the_slice(names, count):
    assert len(set(series_keys(names))) == count


def test_masks_among_slices_are_not_stacked_with_them(tmp_path):
    for index in range(3):
        PIL.Image.fromarray(VOXELS[..., index].astype(np.uint8)).save(tmp_path / f"{index}.png")
        PIL.Image.new("L", VOXELS.shape[1::-1]).save(tmp_path / f"{index}_mask.png")
    with pytest.warns(UserWarning, match="masks beside"):
        assert len(uc.read_volume(tmp_path)) == 3


@pytest.mark.parametrize(
    ("tags", "patients"),
    [
        ({}, 1),
        ({"PatientID": "ANON001"}, 2),
        ({"PatientBirthDate": ""}, 2),
        ({"PatientIdentityRemoved": "YES"}, 2),
    ],
)
def test_anonymised_people_who_share_an_id_are_not_one_patient(tags, patients):
    studies = (series(VOXELS[:9, :9, :2], StudyInstanceUID=f"1.2.3.{n}", **tags) for n in (1, 1, 2))
    filings = {str(n): Filing.of(uc.read_volume(zipped(x)), str(n)) for n, x in enumerate(studies)}
    grouped = by_patient(filings)
    assert (len(grouped), grouped[0][0]) == (patients, ["0", "1"])


def test_review_groups_a_patient_compares_a_mask_and_resumes(run, usual, tmp_path):
    scans = {"a/2/t1.nii": HEALTHY, "a/10/t1.nii": VOXELS, "a/10/top.nii": VOXELS[..., 21:25]}
    scans["a/10/t1_seg.nii"] = usual.outline[:, ::-1, ::-1].T.astype(np.uint8)
    for name, voxels in scans.items():
        (path := tmp_path / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(nifti(voxels, AFFINE))
    out = tmp_path / "out"
    command = "review", tmp_path / "scans", "--model", "glioma", "--by-folder", "--out", out
    assert run(*command)[0] == 0
    table = pd.read_csv(out / "worklist.csv")
    assert table["answer"].tolist() == ["lesion", "no lesion"]
    text = " ".join(pypdf.PdfReader(out / table["report"][0]).pages[0].extract_text().split())
    for words in (
        "Second opinions",
        "growth is larger than the doubt",
        "the same as yours",
        ", T1",
    ):
        assert words in text

    times = {path: path.stat().st_mtime_ns for path in out.glob("case-*")}
    (tmp_path / "scans" / "b").mkdir()
    (tmp_path / "scans" / "b" / "photo.png").write_bytes((SAMPLES / "cat.png").read_bytes())
    assert run(*command)[1].count("from before") == 2
    assert times == {path: path.stat().st_mtime_ns for path in times}
    after = pd.read_csv(out / "worklist.csv", dtype={"code": str})
    assert (after["size"][:2].tolist(), len(after)) == (table["size"].tolist(), 3)
    (out / after["report"][2]).unlink()
    assert run(*command)[1].count("from before") == 2
    assert (out / after["report"][2]).is_file()


def test_text_in_a_corner_changes_neither_the_heads_box_nor_its_brightness():
    plain = np.pad(VOXELS.T / VOXELS.max(), ((0, 0), (40, 0), (0, 0))).astype(np.float32)
    written = plain.copy()
    written[:, 2:10, 4:50] = 0.9
    assert find_head(list(written)) == find_head(list(plain))
