"""A case keeps its reviews when its model is recalibrated or replaced."""

from dataclasses import replace

import pypdf

import uncertainty_core as uc
from tests.review.test_exports import report_pages, unspaced
from uncertainty_core.review.store import Review, Reviews
from uncertainty_core.review.tables import worklist_table


def earlier(case):
    review = Review.of(case, "Ann", "disagree", "A cyst")
    return replace(review, model_name="old", model_digest="f" * 64, finding="It sees a ring.")


def test_the_report_marks_them_and_says_what_they_were_about(site_model, case):
    reviews = [Review.of(case, "Bo", "agree", ""), earlier(case)]
    text = unspaced(*(page.extract_text() for page in report_pages(site_model, case, reviews)))
    said = "Ann: disagree. Of an earlier model (old ffffffffffff), which said: It sees a ring."
    assert unspaced(said, "A cyst") in text
    assert "Bo:agree." in text
    assert text.count("earliermodel") == 1


def test_the_worklist_never_takes_one_for_a_decision_on_the_new_finding(case):
    other_case = replace(Review.of(case, "Cy", "unsure", ""), case_digest="0" * 64)
    (row,) = worklist_table([case], [other_case, earlier(case)]).itertuples()
    assert (row.decision, row.earlier_decision, row.earlier_note) == (None, "disagree", "A cyst")
    (row,) = worklist_table(
        [case], [earlier(case), Review.of(case, "Bo", "agree", "")]
    ).itertuples()
    assert (row.decision, row.earlier_model) == ("agree", "old ffffffffffff")


def test_the_librarys_report_has_the_saved_reviews(site_model, case, tmp_path, monkeypatch):
    monkeypatch.setenv("DOUBTMAP_REVIEWS", str(tmp_path / "reviews.sqlite"))
    Reviews().append(earlier(case))
    uc.explain_volume(site_model, case.volume).export(tmp_path / "a.pdf")
    assert "earlier model" in pypdf.PdfReader(tmp_path / "a.pdf").pages[0].extract_text()
