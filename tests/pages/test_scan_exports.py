"""What the app's downloads show of a scan, and a case's reviews under an earlier model."""

from dataclasses import replace

import pypdf
from playwright.sync_api import expect

import uncertainty_core as uc
from tests.pages.driver import DOUBTMAP, downloaded, open_popover, serving, settle, upload
from tests.scans import head_slab, series, zipped
from uncertainty_core.review.case import Case, read_case
from uncertainty_core.review.store import Review, Reviews

FILES = series(head_slab()[0], (1.5, 1.5, 3), BurnedInAnnotation="YES")


def pdf(page, name):
    return pypdf.PdfReader(downloaded(page, name)).pages[0]


def test_declared_text_waits_for_a_tick_and_earlier_reviews_stay(page, tmp_path):
    volume, path = uc.read_volume(zipped(FILES)), tmp_path / "reviews.sqlite"
    review = Review.of(Case(volume, read_case(uc.load_model("glioma"), volume)), "Ann", "agree", "")
    Reviews(path).append(replace(review, model_digest="f" * 64))
    with serving(DOUBTMAP, tmp_path, DOUBTMAP_REVIEWS=str(path)) as server:
        page.goto(f"{server.url}/review")
        upload(page, ("study.zip", zipped(FILES)))
        expect(page.locator(".st-key-worklist")).to_contain_text("agree (of an earlier model)")
        expect(page.get_by_text("Of an earlier model", exact=True)).to_be_visible()
        settle(page)
        report = pdf(page, "Report as PDF")
        assert (len(report.images), "earlier model" in report.extract_text()) == (0, True)
        page.get_by_text("Export pictures").click()
        settle(page)
        assert pdf(page, "Report as PDF").images

        page.goto(f"{server.url}/?model=glioma")
        upload(page, ("slice.dcm", next(iter(FILES.values()))))
        expect(page.get_by_text("slice.dcm ·")).to_be_visible()
        settle(page)
        open_popover(page, "Export")
        assert "Withheld" in pdf(page, "PDF").extract_text()
        page.get_by_text("Show the picture, and include the input").click()
        settle(page)
        assert "Withheld" not in pdf(page, "PDF").extract_text()
