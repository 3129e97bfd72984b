"""``doubtmap train`` on manifests with masks."""

import numpy as np
import PIL.Image
import pytest

import uncertainty_core as uc
from tests.inputs.test_volumes import reoriented
from tests.scans import nifti, shape_scan
from uncertainty_core.errors import capture_warnings
from uncertainty_core.inputs.datasets.outlined import has_masks, read_outlined
from uncertainty_core.training.recipe import Recipe
from uncertainty_core.training.split import divide_scans


def phantom(seed, slices=6):
    """Grey discs, the later ones with a bright spot; and where that is."""
    random, (y, x) = np.random.default_rng(seed), np.indices((64, 64))
    row, column = random.integers(22, 42, 2)
    spot = (np.hypot(y - row, x - column) < 8) & (np.arange(slices) >= slices / 2)[:, None, None]
    disc = (np.hypot(y - 32, x - 32) < 27) * random.normal(90, 6, (slices, 64, 64))
    return (disc + 110 * spot).astype(np.uint8), spot


def write_pictures(folder, subjects=6):
    rows = []
    for subject in range(subjects):
        for number, (pixels, spot) in enumerate(zip(*phantom(subject), strict=True)):
            name, mask = f"{subject}-{number}.png", f"{subject}-{number}-mask.png"
            PIL.Image.fromarray(pixels).save(folder / name)
            PIL.Image.fromarray(spot.astype(np.uint8)).save(folder / mask)  # 0 and 1
            rows.append(f"{name};{mask if spot.any() else ''};S{subject};{number}")
    (folder / "scans.csv").write_text("\n".join(["Path;Mask;Patient;Slice", *reversed(rows)]))
    return folder / "scans.csv"


def edited(manifest, old, new):
    manifest.write_text(manifest.read_text().replace(old, new))
    return manifest


def read(manifest):
    with capture_warnings() as notes:
        return read_outlined(manifest), " ".join(notes)


def test_a_model_trained_from_masks_outlines_a_new_scan(run, tmp_path):
    options = "--no-pretrained", "--epochs", 16, "--out", tmp_path / "spots"
    code, printed, _ = run("train", write_pictures(tmp_path), *options)
    assert (code, "Dice per scan" in printed, "not for diagnosis" in printed) == (0, True, True)
    pixels, spot = phantom(99)
    seen = uc.explain_volume(uc.load_model(tmp_path / "spots"), nifti(shape_scan(pixels))).outline
    assert 2 * (seen & spot).sum() / (seen.sum() + spot.sum()) > 0.75

    code, _, said = run("calibrate", tmp_path / "spots", tmp_path / "scans.csv", "--force")
    assert code == 0, said


def test_pictures_form_volumes_in_the_order_of_their_slice_numbers(tmp_path):
    scans, notes = read(write_pictures(tmp_path, 2))
    (scan,) = [each for each in scans if each.subject == "S1"]
    np.testing.assert_array_equal(scan.volume.values, phantom(1)[0])
    np.testing.assert_array_equal(scan.outline(), phantom(1)[1])
    assert "6 rows of scans.csv with no mask" in notes


def test_a_volumes_mask_may_be_stored_in_another_orientation(tmp_path):
    pixels, spot = phantom(3)
    (tmp_path / "a.nii").write_bytes(nifti(shape_scan(pixels)))
    (tmp_path / "m.nii").write_bytes(reoriented(shape_scan(spot), np.eye(4), "PIR").to_bytes())
    (tmp_path / "scans.csv").write_text("path,mask,slices\na.nii,m.nii,2 to 5")
    (scan,), _ = read(tmp_path / "scans.csv")
    np.testing.assert_array_equal(scan.outline(), spot[1:5])


@pytest.mark.parametrize(
    ("mask", "words"),
    [("gone.png", "gone.png"), ("small.png", "8 x 8 pixels"), ("0-4.png", "0-4.png")],
    ids=["missing", "another size", "a scan"],
)
def test_a_slice_whose_mask_is_no_use_is_named_and_never_taken_for_clean(tmp_path, mask, words):
    PIL.Image.new("L", (8, 8)).save(tmp_path / "small.png")
    (scan,), notes = read(edited(write_pictures(tmp_path, 1), "0-4-mask.png", mask))
    assert (len(scan.volume), len(scan.masks)) == (5, 2)
    assert words in notes.partition("Skipped")[2]


@pytest.mark.parametrize(
    ("old", "new", "options", "words"),
    [
        ("S1", "S0", [], "column called sequence"),
        ("S1;0", ";0", [], "no subject"),
        ("-mask.png", "-gone.png", [], "No mask"),
        ("", "", [], "at least three"),
        ("", "", ["--method", "red"], "no option method"),
    ],
)
def test_what_cannot_be_trained_is_refused_by_its_cause(run, tmp_path, old, new, options, words):
    manifest = edited(write_pictures(tmp_path, 2), old, new)
    code, _, said = run("train", manifest, "--out", tmp_path / "model", *options)
    assert (code, words in said) == (2, True), said


def test_no_subject_is_in_two_parts_and_a_lone_lesion_is_trained_on(tmp_path):
    scans, _ = read(write_pictures(tmp_path, 10))
    for scan in scans[1:]:
        scan.masks.clear()
    for seed in range(10):
        parts = divide_scans(scans, "scans", Recipe(seed=seed))
        assert list(map(len, vars(parts).values())) == [6, 2, 2]
        assert scans[0] in parts.train


def test_a_column_that_says_who_wears_a_mask_is_no_outline(tmp_path):
    (tmp_path / "faces.csv").write_text("path,label,mask\na.png,x,yes\nb.png,y,no")
    assert not has_masks(tmp_path / "faces.csv")
