"""Reviewing another model's saved output, against the formulas written out in NumPy."""

import io
import json
import zipfile

import nibabel
import numpy as np
import pandas as pd
import pypdf
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import uncertainty_core as uc
from tests.inputs.test_volumes import reoriented
from tests.scans import nifti, series, zipped
from uncertainty_core.evidence.opinion import dissonance

SHAPE, AFFINE = (40, 32, 12), np.diag([0.5, 0.5, 4.0, 1])  # 1 µl a voxel
CLASSES = ["background", "liver", "tumour"]
SCAN = np.random.default_rng(0).normal(40, 300, SHAPE).astype(np.int16).clip(-1000)


def folds(count=3):
    """Each is ``(K, x, y, z)``. The last one draws the liver a row longer."""
    made = []
    for number in range(count):
        labels = np.zeros(SHAPE, int)
        labels[4 : 20 + (number == 2), 3:13, 2:8], labels[28:34, 20:26, 8:11] = 1, 2
        made.append((np.eye(3)[labels] * 0.97 + 0.01).transpose(3, 0, 1, 2).astype(np.float32))
    return made


def npz(fold, name="probabilities"):
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **{name: np.ascontiguousarray(fold.transpose(0, 3, 2, 1))})
    return buffer.getvalue()


def shown(ras):
    return ras.T[:, ::-1, ::-1]


def reviewed(sources, scan=None, **options):
    return uc.explain_volume(uc.read_prediction(sources, **options), scan or nifti(SCAN, AFFINE))


@settings(max_examples=12)
@given(st.integers(1, 4), st.integers(2, 5), st.integers(0, 99))
def test_belief_is_what_all_folds_grant_and_the_outline_follows_their_mean(count, classes, seed):
    shares = np.random.default_rng(seed).dirichlet([0.4] * classes, (count, *SHAPE))
    shares = np.moveaxis(shares, -1, 1).astype(np.float32)
    case, least = reviewed([npz(each) for each in shares]), shares.min(0).astype(float)
    vacuity = (1 - least.sum(0)).clip(1e-9)
    rivalry = dissonance(torch.tensor(np.moveaxis(least * classes / vacuity, 0, -1))).numpy()
    np.testing.assert_allclose(case.maps.vacuity, shown(vacuity), atol=1e-4)
    np.testing.assert_allclose(case.maps.belief, shown(least[1:].sum(0)), atol=1e-4)
    np.testing.assert_allclose(case.maps.dissonance, shown(rivalry), atol=2e-3)
    assert (case.outline == shown(shares.mean(0).argmax(0) > 0)).mean() > 0.999
    assert case.lesions["size"].sum() == pytest.approx(case.outline.sum() / 1000)


def test_sizes_are_by_class_and_the_range_holds_where_the_folds_differ():
    case = reviewed([npz(each) for each in folds()], classes=CLASSES)
    expected = [["liver", 0.96, 0.96, 1.02, "ml"], ["tumour", 0.108, 0.108, 0.108, "ml"]]
    pd.testing.assert_frame_equal(case.lesions, pd.DataFrame(expected, columns=[*case.lesions]))
    assert (case.finding, case.verdict.count("“")) == ("lesion", 2)
    assert "The folds disagree on slice 3" in [each.words for each in case._case.reading.doubts]
    assert "brain" not in case._case.reading.summary()


def forms():
    fold, fortran = folds(1)[0], io.BytesIO()
    cropped = fold.copy()
    cropped[:, 36:] = 0
    np.savez(fortran, probabilities=np.asfortranarray(fold.transpose(0, 3, 2, 1)))
    return {
        "version 1": npz(fold.astype(np.float16), "softmax"),
        "zeros outside the crop": npz(cropped),
        "Fortran's order": fortran.getvalue(),
        "NIfTI": nifti(np.moveaxis(fold, 0, -1), AFFINE, packed=True),
        "mask": nifti(fold.argmax(0).astype(np.uint8), AFFINE),
        "turned mask": reoriented(fold.argmax(0).astype(np.float32), AFFINE, "PIR").to_bytes(),
        "regions": npz(fold[1:]),
    }


@pytest.mark.parametrize("form", forms())
def test_every_form_of_one_fold_gives_the_same_outlines_and_no_vacuity(form):
    case = reviewed(forms()[form], classes=CLASSES)
    np.testing.assert_array_equal(case.outline, shown(folds(1)[0].argmax(0) > 0))
    assert case.lesions["label"].tolist() == CLASSES[1:]
    assert not case.maps.vacuity.any()
    assert "no disagreement between folds" in " ".join(case._case.notes)


def test_nested_regions_and_a_lone_probability_each_have_their_own_outline():
    fold = folds(1)[0]
    nested = reviewed(npz(np.stack([fold[1] + fold[2], fold[2]])), classes=["whole", "core"])
    assert nested.lesions.groupby("label")["size"].sum().round(3).to_dict() == {
        "core": 0.108,
        "whole": 1.068,
    }
    assert reviewed(nifti(fold[2], AFFINE)).lesions["size"].tolist() == pytest.approx([0.108])


def test_a_nifti_prediction_fits_the_dicom_series_that_was_converted_for_it():
    labels = folds(1)[0].argmax(0).astype(np.uint8)
    case = reviewed(nifti(labels, AFFINE), zipped(series(SCAN, (0.5, 0.5, 4), Modality="CT")))
    np.testing.assert_array_equal(case.outline, shown(labels > 0))


def spoilt():
    fold, moved = folds(1)[0], AFFINE.copy()
    moved[0, 3] = 30
    pickled = io.BytesIO()
    np.savez(pickled, probabilities=np.empty((2, 2, 2, 2), object))
    return {
        "order z, y, x": [npz(fold.transpose(0, 3, 2, 1))],
        "has 39 x 32 x 12 voxels, and the scan": [npz(fold[:, 1:])],
        "lies elsewhere": [nifti(fold[1], moved)],
        "has 2 classes, and not 3": [npz(fold), npz(fold[1:])],
        "no probabilities": [npz(np.log(fold))],
        "NaN": [npz(fold * np.nan)],
        "as a scan does": [nifti(SCAN, AFFINE)],
        "holds object": [pickled.getvalue()],
        "cut short": [npz(fold)[:-200]],
        "no prediction that": [b"\x80\x04 a pickle"],
    }


@pytest.mark.parametrize("cause", spoilt())
def test_what_does_not_fit_is_refused_with_its_cause(cause):
    with pytest.raises(uc.InputError, match=cause):
        reviewed(spoilt()[cause])


def test_the_command_matches_folds_by_name_and_exports_each_class(run, tmp_path):
    for folder in ("scans", "fold_0", "fold_1", "fold_2"):
        (tmp_path / folder).mkdir()
    for number, name in enumerate(["liver_1_0000", "liver_1_0001", "liver_10_0000"]):
        (tmp_path / "scans" / f"{name}.nii.gz").write_bytes(
            nifti(SCAN + number, AFFINE, packed=True)
        )
    for number, fold in enumerate(folds()):
        (tmp_path / f"fold_{number}" / "liver_1.npz").write_bytes(npz(fold))
        (tmp_path / f"fold_{number}" / "liver_1.pkl").write_bytes(b"never opened")
    labels = {"background": 0, "../liver": 1, "=tumour": 2}
    (tmp_path / "fold_0" / "dataset.json").write_text(json.dumps({"labels": labels}))
    out, given = tmp_path / "out", sorted(tmp_path.glob("fold_*"))
    code, printed, said = run("review", tmp_path / "scans", "--prediction", *given, "--out", out)
    assert (code, len(printed.splitlines())) == (2, 1)
    assert "no prediction is called liver_10.npz" in said
    assert "another channel of liver_1" in said
    (row,) = pd.read_csv(out / "worklist.csv").to_dict("records")
    assert (row["possible_size_../liver"], row["model"]) == (1.02, "your prediction, 3 folds")
    stem = row["report"].removesuffix("report.pdf")
    outline = nibabel.load(out / f"{stem}outline.nii.gz")
    np.testing.assert_array_equal(outline.get_fdata(), folds()[0].argmax(0))
    assert nibabel.load(out / f"{stem}1-liver-possible-outline.nii.gz").get_fdata().sum() == 1020
    assert "“=tumour”" in pypdf.PdfReader(out / row["report"]).pages[0].extract_text()


def test_an_export_spares_the_prediction_and_has_each_class(tmp_path):
    path = tmp_path / "case.npz"
    path.write_bytes(npz(folds(1)[0]))
    case = reviewed(path, classes=CLASSES)
    with pytest.raises(uc.InputError, match="made from"):
        case.export(path)
    case.export(tmp_path / "maps.zip")
    assert "2-tumour-outline.nii.gz" in zipfile.ZipFile(tmp_path / "maps.zip").namelist()


def test_the_worklists_answer_is_no_surer_than_the_finding(run, tmp_path):
    (tmp_path / "a.npz").write_bytes(
        npz(0.6 * folds(1)[0] + 0.4 * np.eye(3)[0, :, None, None, None])
    )
    (scan := tmp_path / "a_0000.nii").write_bytes(nifti(SCAN, AFFINE))
    assert (
        run("review", scan, "--prediction", tmp_path / "a.npz", "--out", tmp_path / "out")[0] == 0
    )
    assert pd.read_csv(tmp_path / "out" / "worklist.csv")["answer"][0].startswith("possible ")
