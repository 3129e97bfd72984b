"""What the commands write of a scan whose header declares burned-in text."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import uncertainty_core as uc
from tests.scans import dicom, lopsided, series, zipped
from uncertainty_core.review.store import Review, Reviews

DECLARED = {"BurnedInAnnotation": "YES"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOUBTMAP_REVIEWS", str(tmp_path / "reviews.sqlite"))


@pytest.mark.parametrize("flags", [[], ["--include-input"]])
def test_explain_and_reproduce_show_the_picture_only_if_asked(run, flags):
    Path("a.dcm").write_bytes(dicom(np.eye(28, dtype=np.uint8) * 255, **DECLARED))
    explain = "explain", "a.dcm", "--model", "mnist", "--out", "."
    assert run(*explain, "--format", "zip", *flags)[0] == 0
    assert ("inputs.npz" in ZipFile("a-fullgrad.zip").namelist()) == bool(flags)
    run(*explain, "--format", "zip")
    for command in (explain, ("reproduce", "a-fullgrad.zip", "--input", "a.dcm")):
        code, _, err = run(*command, *flags)
        assert (code, "--include-input" in err) == (0, not flags), command
    assert ("input" in np.load("a-fullgrad-arrays.npz")) == bool(flags)


def test_review_shows_the_picture_only_if_asked_and_lists_saved_reviews(run, mnist):
    Path("scan.zip").write_bytes(zipped(series(lopsided(), **DECLARED)))
    command = "review", "scan.zip", "--model", "mnist", "--out", "r"
    run(*command)
    (report,) = Path("r").glob("*.pdf")
    withheld = report.read_bytes().count(b"/Subtype /Image")
    case = uc.read_volume("scan.zip").digest
    saved = "2026-01-02T10:00:00+00:00", case, mnist.digest, "mnist", "", "", "Ann", "agree", ""
    Reviews().append(Review(*saved))
    assert "Ann: agree" in run(*command, "--include-input")[2]
    assert pd.read_csv("r/worklist.csv")["reviewer"].tolist() == ["Ann"]
    assert report.read_bytes().count(b"/Subtype /Image") > withheld
