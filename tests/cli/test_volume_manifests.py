"""A hospital's own scans: a manifest whose rows are volumes."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.helpers import shape
from tests.scans import dicom, nifti, series, shape_scan, zipped
from uncertainty_core.tasks.registry import describe


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder, random, rows = tmp_path_factory.mktemp("site"), np.random.default_rng(0), []
    for number in range(16):
        label = ("box", "bar")[number % 2]
        scan = shape_scan([np.zeros((16, 16)), *(shape(label, random) for _ in range(9))])
        content = zipped(series(scan)) if number < 4 else nifti(scan, packed=True)
        (folder / f"scan{number}").write_bytes(content)
        rows.append(f"scan{number},{label}")
    (folder / "scans.csv").write_text("\n".join(["path,label", *rows]))
    return folder / "scans.csv"


def test_volumes_are_trained_and_calibrated_on_by_subject_without_blank_slices(
    run, manifest, tmp_path
):
    assert run("train", manifest, "--out", tmp_path / "m", "--epochs", 3)[0] == 0
    split = describe(tmp_path / "m").provenance.split
    assert "90 training images of 10 subjects" in split
    assert "no subject is in two parts" in split
    assert run("calibrate", tmp_path / "m", manifest, "--force")[0] == 0
    assert (
        "144 calibration images of 16 subjects" in describe(tmp_path / "m").provenance.recalibration
    )


def test_a_scan_has_a_row_per_chosen_slice_and_names_what_it_skips(run, manifest, trained_bundle):
    folder = manifest.parent
    (folder / "one.dcm").write_bytes(dicom(np.eye(16, dtype=np.uint8)))
    (folder / "cut.nii").write_bytes(nifti(np.ones((9, 9, 9)))[:999])
    rows = ["Path;Slices", "scan0;", "scan5;2 to 4", "one.dcm;", "cut.nii;", "scan6;8-99"]
    (folder / "some.csv").write_text("\n".join(rows))
    code, out, err = run("scan", folder / "some.csv", "--model", trained_bundle)
    names = [*(f"scan0#{n}" for n in range(1, 11)), "scan5#2", "scan5#3", "scan5#4", "one.dcm"]
    assert (code, list(pd.read_csv(io.StringIO(out))["image"])) == (0, names)
    assert "cut.nii is cut short" in err
    assert 'scan6 has no slices "8-99"' in err
