import gzip
import io
from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd
import pypdf
import pytest

import uncertainty_core as uc
from tests.inputs.test_volumes import reoriented
from tests.scans import SECRETS, lopsided, nifti, series, stacked, zipped
from uncertainty_core.bundles.spec import NOTICE
from uncertainty_core.figures.storage.tables import to_csv
from uncertainty_core.review.case import Case, read_case
from uncertainty_core.review.map_volumes import as_nifti
from uncertainty_core.review.report import case_report
from uncertainty_core.review.store import Review, Reviews
from uncertainty_core.review.tables import reviews_table, worklist_table


def report_pages(model, case, reviews=()):
    return pypdf.PdfReader(io.BytesIO(case_report(model, case, reviews))).pages


def exported(volume):
    """The slices as a map, which must land on the scan itself."""
    return nibabel.Nifti1Image.from_bytes(gzip.decompress(as_nifti(volume, stacked(volume))))


def unspaced(*texts):
    return "".join("".join(texts).split())


def test_the_report_holds_every_note_whole_on_pages_that_name_the_case(site_model, case):
    notes = [f"Note {n}: " + "WWWW $x_1$ " * 110 + f"\nConclusion {n}." for n in range(5)]
    pages = report_pages(site_model, case, [Review.of(case, "A", "disagree", x) for x in notes])
    first, *further = (page.extract_text() for page in pages)
    for words in ("Trial 12", "“box”", "disagree", "Belief"):
        assert words in first
    assert len(further) == 2
    body = unspaced(*(text.partition(NOTICE)[2] for text in further))
    assert all(unspaced(note) in body for note in notes)
    for page, text in zip(pages, [first, *further], strict=True):
        assert case.code in text
        assert (page.mediabox.width, page.mediabox.height) == pytest.approx((595, 842), abs=1)


def test_the_report_prints_other_scripts_and_owns_up_to_a_box(site_model, case):
    note = "左侧颞叶可见异常信号。経過観察。추적 검사"
    (page,) = report_pages(site_model, case, [Review.of(case, "A", "agree", note)])
    assert unspaced(note) in unspaced(page.extract_text())
    fonts = " ".join(font["/BaseFont"] for font in page["/Resources"]["/Font"].values())
    assert "LastResort" not in fonts
    assert "boxes" not in page.extract_text()
    unassigned = "\u0378\u0379"
    (page,) = report_pages(site_model, case, [Review.of(case, "A", "agree", unassigned)])
    assert unassigned in page["/Annots"][0]["/Contents"]
    assert "has 2 of the characters" in page.extract_text()


def test_a_report_without_an_answer_has_no_belief_map(site_model, case_of):
    noise = case_of(nifti(np.random.default_rng(0).integers(0, 255, (16, 16, 4), np.int16)))
    text = report_pages(site_model, noise)[0].extract_text()
    assert "Dissonance" in text
    assert not [word for word in ("Belief", *site_model.classes) if word in text]


def test_a_scan_with_burned_in_text_is_reported_without_its_pictures(site_model, case, case_of):
    burned = case_of(zipped(series(lopsided(), BurnedInAnnotation="YES")))
    assert len(report_pages(site_model, case)[0].images) > 3
    assert len(report_pages(site_model, burned)[0].images) == 0


def test_the_worklist_has_the_newest_review_and_keeps_labels_as_text(case):
    case = replace(case, label="=1+1")
    reviews = [Review.of(case, "B", "unsure", ""), Review.of(case, "A", "agree", "")]
    (row,) = pd.read_csv(io.BytesIO(to_csv(worklist_table([case], reviews)))).itertuples()
    assert (row.label, row.answer, row.decision, row.notice) == ("'=1+1", "box", "unsure", NOTICE)


@pytest.mark.parametrize("codes", ["RAS", "LPS", "PIR", "SLA"])
def test_maps_lie_on_the_nifti_that_they_came_from(codes):
    affine = nibabel.affines.from_matvec(np.diag([2, 1, 3]), [-7, 12, 30])
    source = reoriented(lopsided(), affine, codes)
    volume = uc.read_volume(source.to_bytes())
    image = exported(volume)
    assert image.shape == source.shape
    np.testing.assert_allclose(image.affine, source.affine)
    assert np.corrcoef(image.get_fdata().ravel(), source.get_fdata().ravel())[0, 1] > 0.995
    assert image.get_fdata().max() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("sagittal", [False, True])
def test_maps_of_a_series_lie_where_the_patient_was(sagittal):
    volume = uc.read_volume(zipped(series(lopsided(), (2, 1, 3), sagittal)))
    image = nibabel.as_closest_canonical(exported(volume))
    np.testing.assert_allclose(image.affine, np.diag([2, 1, 3, 1]), atol=1e-5)
    assert np.corrcoef(image.get_fdata().ravel(), lopsided().ravel())[0, 1] > 0.995


@pytest.mark.parametrize("kind", ["dicom", "nifti"])
def test_nothing_about_the_patient_reaches_an_export_or_the_database(site_model, tmp_path, kind):
    tags = {"SeriesDescription": "Plantedhospital", "ManufacturerModelName": "for Plantedgiven"}
    texts = {"descrip": "Plantedsurname 19310417", "aux_file": "PID7731904"}
    path = tmp_path / "Plantedgiven"
    path.write_bytes(
        zipped(series(lopsided(), **tags)) if kind == "dicom" else nifti(lopsided(), **texts)
    )
    volume = uc.read_volume(path)
    case, store = Case(volume, read_case(site_model, volume)), Reviews(tmp_path / "reviews")
    store.append(Review.of(case, "A", "agree", "seen"))
    outputs = [
        store.path.read_bytes(),
        to_csv(worklist_table([case], store.find())),
        to_csv(reviews_table(store.find())),
        report_pages(site_model, case, store.find())[0].extract_text().encode(),
        exported(volume).to_bytes(),
        repr((volume, case.facts())).encode(),
    ]
    assert b"seen" in outputs[3]
    assert not [word for word in SECRETS for output in outputs if word.encode() in output.lower()]
