"""The MRI review page, in Chromium against the real server."""

import re
import shutil
import zipfile

import numpy as np
import pandas as pd
import pypdf
import pytest
import streamlit as st
from playwright.sync_api import expect

from tests.helpers import SAMPLES, shape
from tests.pages.driver import (
    DOUBTMAP,
    SlowLine,
    downloaded,
    open_popover,
    opened,
    serving,
    settle,
    upload,
    verdict,
    visit,
)
from tests.review.test_predictions import AFFINE, SCAN, folds, npz
from tests.scans import SECRETS, head_slab, lopsided, nifti, series, shape_scan, zipped
from uncertainty_core.server.access import ACCESS
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.server.uploads import Upload

RANDOM = np.random.default_rng(5)
BOXES = series(shape_scan([shape("box", RANDOM) for _ in range(12)]))
IN_A_FOLDER = {name.replace("Plantedsurname", "Sourcefolder"): x for name, x in BOXES.items()}


@pytest.fixture
def site(trained_bundle, tmp_path):
    shutil.copytree(trained_bundle, tmp_path / "mine")
    reviews = str(tmp_path / "reviews.sqlite")
    return lambda: serving([*DOUBTMAP, "--models", "mine"], tmp_path, DOUBTMAP_REVIEWS=reviews)


def test_a_review_of_a_zipped_series_is_found_again_after_a_restart(
    page, site, tmp_path, monkeypatch
):
    addresses, sockets = [], []
    page.on("websocket", lambda socket: sockets.append(socket))
    page.on("request", lambda request: addresses.append(request.url))
    with site() as server:
        page.goto(f"{server.url}/review?mri_model=mine")
        expect(page.get_by_text("For research and teaching, not for diagnosis")).to_be_visible()
        upload(page, ("Sourcename.zip", zipped(IN_A_FOLDER)))
        expect(verdict(page)).to_contain_text("“box”")
        viewer, count = page.get_by_role("group", name="Slice viewer"), page.locator(".count")
        expect(count).to_contain_text("/ 12")
        doubtful = count.inner_text()
        viewer.press("PageDown")
        viewer.press("PageDown")
        expect(count).to_have_text("1 / 12")
        viewer.hover()
        for _ in range(3):
            page.mouse.wheel(0, 100)
        expect(count).to_have_text("4 / 12")
        expect(page.get_by_role("slider", name="Slice")).to_have_value("4")
        settle(page)
        page.get_by_role("button", name="Most doubtful").click()
        expect(count).to_have_text(doubtful)

        expect(page.locator(".view .left")).to_have_text("R")
        page.get_by_test_id("stPopoverButton").filter(has_text="View").click()
        page.get_by_text("Neurological").click()
        expect(page.locator(".view .left")).to_have_text("L")
        expect(page.locator(".view .layers")).to_have_css("transform", "matrix(-1, 0, 0, 1, 0, 0)")
        page.keyboard.press("Escape")

        page.get_by_label("Label for case").and_(page.locator("input")).fill("Trial *7*")
        page.keyboard.press("Enter")
        expect(page.get_by_test_id("stSidebar")).to_contain_text("Trial *7*")
        note, form = page.get_by_role("textbox", name="Note"), page.locator(".st-key-review-form")
        expect(form).to_contain_text("Sourcename.zip/Sourcefolder/IM0 to IM11")
        page.get_by_role("radio", name="Disagree").click()
        note.fill("Edge")
        visit(page, "Learn")
        expect(note).to_have_count(0)
        visit(page, "MRI review")
        expect(note).to_have_value("Edge")
        settle(page)
        with sockets[-1].expect_event("framereceived", lambda frame: b"Not saved yet" in frame):
            note.fill("Edge <b>looks</b>")  # and the focus stays in it
        settle(page)
        page.reload()
        expect(note).to_have_value("Edge <b>looks</b>")
        page.get_by_role("button", name="Save review").click()
        expect(page.get_by_test_id("stAlert")).to_contain_text("Type your name")
        page.get_by_role("textbox", name="Your name").fill("Reviewer 1")
        note.fill("Edge <b>looks</b> soft")
        page.get_by_role("button", name="Save review").dispatch_event("click")  # a tap: no blur
        expect(page.get_by_test_id("stSidebar")).to_contain_text("disagree")
        expect(note).to_have_value("")
        page.get_by_label("Label for case").and_(page.locator("input")).fill("Trial *8*")
        expect(form).to_contain_text("Trial *8*")

        (report,) = pypdf.PdfReader(downloaded(page, "Report as PDF")).pages
        assert "Edge <b>looks</b> soft" in report.extract_text()
        table = downloaded(page, "Worklist as CSV")
        assert pd.read_csv(table)["decision"][0] == "disagree"
        open_popover(page, "Maps")
        page.get_by_role("button", name="Make NIfTI files").click()
        assert "vacuity.nii.gz" in zipfile.ZipFile(downloaded(page, "Maps as NIfTI")).namelist()
        screen = page.content()
        seen = [page.url, *addresses, server.log.read_text(), table.read_text("utf-8")]
        seen.append(report.extract_text())

    # The server was killed, not stopped.
    monkeypatch.setenv("DOUBTMAP_REVIEWS", str(tmp_path / "reviews.sqlite"))
    monkeypatch.setattr(SERVER.catalogue, "_model_folders", [tmp_path / "mine"])
    app = opened("review", mri_model="mine")
    assert [each.value for each in app.text] == ["Edge <b>looks</b> soft"]
    app.session_state.work.intake.receive([Upload(*each) for each in BOXES.items()])
    assert "Trial *8*" in [each.value for each in app.run().sidebar.text_input]
    assert len([x for x in app.markdown if x.value.startswith("**Disagree** · Reviewer")]) == 2
    seen += [path.read_text("latin-1") for path in tmp_path.glob("*.sqlite")]
    assert not [word for word in SECRETS for text in (screen, *seen) if word in text.lower()]
    assert not [text for text in seen if "Sourcename" in text or "Sourcefolder" in text]


def test_series_are_a_choice_and_strange_files_get_no_diagnosis(page, server):
    page.goto(f"{server.url}/review")
    scout = series(lopsided((8, 8, 2)), SeriesInstanceUID="1.9", BurnedInAnnotation="YES")
    upload(page, ("study.zip", zipped(BOXES | {f"scout/{n}": x for n, x in scout.items()})))
    page.get_by_text("8 x 8, 2 slices").click()
    page.get_by_text("16 x 16, 12 slices").click()
    page.get_by_role("button", name="Open these").click()
    expect(page.get_by_test_id("stAlert")).to_contain_text("burned into the pixels")
    upload(page, ("cut.nii", nifti(lopsided())[:900]), ("cat", (SAMPLES / "cat.png").read_bytes()))
    expect(page.get_by_text("cut.nii is cut short")).to_be_visible()
    expect(page.locator(".st-key-worklist").get_by_role("button")).to_have_count(2)
    expect(verdict(page)).to_contain_text("No answer")
    for words in ("sees", "Do you agree", "Belief"):
        expect(page.get_by_test_id("stMain")).not_to_contain_text(words)

    note, cases = page.get_by_role("textbox", name="Note"), page.locator(".st-key-worklist button")
    expect(cases.last).to_contain_text("not a scan")
    note.fill("About the cat")
    cases.first.click()
    expect(page.locator(".st-key-review-form")).to_contain_text("study.zip")
    expect(note).to_have_value("")
    cases.last.click()
    expect(note).to_have_value("About the cat")


def test_a_glance_at_another_case_costs_no_note_label_or_view(page, server):
    line = SlowLine(page)
    page.goto(f"{server.url}/review")
    upload(page, ("study.zip", zipped(series(lopsided((24, 24, 20))))))
    expect(verdict(page)).to_contain_text("No answer")
    upload(page, ("cat", (SAMPLES / "cat.png").read_bytes()))
    cases, form = page.locator(".st-key-worklist button"), page.locator(".st-key-review-form")
    expect(cases.last).to_contain_text("not a scan")
    note, label = (page.get_by_role("textbox", name=name) for name in ("Note", "Label for case"))
    chosen = [page.get_by_role("radio", name=name) for name in ("Coronal", "Unsure")]
    cases.first.click()
    expect(form).to_contain_text("study.zip")
    for each in chosen:
        settle(page)
        each.click()
    note.fill("Look again")
    label.fill("Trial 9")
    expect(form).to_contain_text("Trial 9")

    line.click_both(cases.last, cases.first)
    expect(form).to_contain_text("study.zip")
    expect(note).to_have_value("Look again")
    expect(label).to_have_value("Trial 9")
    for each in chosen:
        expect(each).to_be_checked()


def test_a_head_is_outlined_in_three_planes_and_set_against_an_own_outline(page, server):
    page.goto(f"{server.url}/review?mri_model=alzheimer")
    voxels, _ = head_slab(slices=slice(20, 56))
    upload(page, ("head.zip", zipped(series(voxels, (1, 1, 3), StudyDate="***"))))
    expect(verdict(page)).to_contain_text("whole head")
    page.get_by_role("button", name="Use glioma").click()
    expect(verdict(page)).to_contain_text(re.compile("sees a lesion.* ml"))
    expect(page.locator(".st-key-answers")).to_contain_text("on the patient's left")
    expect(page.get_by_role("radio", name="Dissonance")).to_be_checked()
    page.get_by_role("radio", name="Sagittal").click()
    expect(page.locator(".view .left")).to_have_text(["A"])  # a list waits for the old view to go
    expect(page.locator(".view .key")).to_contain_text("Sure outline")

    own = np.zeros(voxels.shape, np.uint8)
    own[110:130, 50:70, 4] = 1
    open_popover(page, "Your outline")
    file = {"name": "mine.nii", "mimeType": "", "buffer": nifti(own, np.diag([1, 1, 3, 1]))}
    page.get_by_test_id("stPopoverBody").locator("input[type=file]").set_input_files(file)
    expect(page.locator(".st-key-agreement")).to_contain_text("Of your 1.2 ml the model misses 1.2")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="gravest disagreement").click()
    expect(page.locator(".view .key")).to_contain_text("Differs, without doubt")

    open_popover(page, "Maps")
    expect(page.get_by_text("carry the patient's name")).to_be_visible()
    page.get_by_role("button", name="Make DICOM files").click()
    assert "outlines.dcm" in zipfile.ZipFile(downloaded(page, "Maps as DICOM")).namelist()


def test_a_first_slice_is_drawn_before_the_others_are_read(monkeypatch):
    """The page is stopped where the reading begins: in a browser, that moment is soon over."""
    monkeypatch.setattr("pages.parts.mri.worklist.read_case", lambda *_: st.stop())
    app = opened("review", mri_model="glioma")
    scan = zipped(series(head_slab(slices=slice(20, 56))[0], (1, 1, 3)))
    app.session_state.work.intake.receive([Upload("head.zip", scan)])
    assert not app.run().exception
    assert app.main.caption[-1].value.startswith("A first look at the middle slice")
    assert "Sure outline" in str(app.get("bidi_component")[-1].proto)


def test_a_classroom_has_no_dicom_export_and_no_saved_reviews(monkeypatch):
    monkeypatch.setattr(ACCESS, "classroom", True)
    app = opened("review")
    scan = zipped(series(head_slab(slices=slice(33, 34))[0], (1, 1, 3)))
    app.session_state.work.intake.receive([Upload("head.zip", scan)])
    assert not app.run().exception
    buttons = [x.label for x in app.button if x.label.startswith(("Make", "Save"))]
    assert buttons == ["Make NIfTI files"]


def test_the_manual_opens_with_the_heading_that_a_missing_answer_links_to():
    text = opened("manual", chapter="mri-review").markdown[0].value
    assert "### Unknown sequence" in text
    assert "](manual?chapter=files#volumes)" in text


def test_a_scan_dropped_on_explore_leads_to_the_review_of_all_its_slices(page, server):
    page.goto(server.url)
    expect(verdict(page)).to_be_visible()
    upload(page, ("head.nii", nifti(*head_slab())))
    button = page.get_by_role("button", name="Read every slice in MRI review")
    expect(button).to_be_visible()
    settle(page)
    button.click()
    expect(verdict(page)).to_contain_text("ml")
    expect(page.get_by_test_id("stMain")).to_contain_text("head.nii")


def test_a_mask_a_spacing_a_later_study_and_a_prediction_are_taken_on_the_page(page, site):
    ill, healthy = (head_slab(name, slice(0, 60, 3))[0] for name in ("colin27-painted", "colin27"))
    mask, thick = (np.abs(ill - healthy) > 12).astype(np.uint8), np.diag([1, 1, 9, 1])
    with site() as server:
        page.goto(f"{server.url}/review")
        upload(page, ("before.nii", nifti(healthy, thick)))
        expect(verdict(page)).to_contain_text("no lesion")
        upload(page, ("after.nii", nifti(ill)), ("after_seg.nii", nifti(mask)))
        expect(verdict(page)).to_contain_text("voxels")
        expect(page.locator(".st-key-worklist button")).to_have_count(2)
        settle(page)
        page.get_by_role("button", name="Compare it as your outline").click()
        expect(page.locator(".st-key-agreement")).to_contain_text("Dice 0.")
        open_popover(page, "Type the spacing")
        for name, mm in {"slices": "9", "rows": "1", "columns": "1"}.items():
            page.get_by_label(f"Between {name}").fill(mm)
            page.keyboard.press("Enter")
        expect(verdict(page)).to_contain_text(" ml")
        page.keyboard.press("Escape")
        settle(page)
        page.get_by_role("combobox", name="Belongs with").click()
        page.get_by_role("option", name="A later study than").click()
        expect(page.locator(".st-key-study")).to_contain_text("growth is larger than the doubt")

        files = [("case.npz", npz(each)) for each in folds()]
        upload(page, ("case_0000.nii", nifti(SCAN, AFFINE)), *files)
        expect(verdict(page)).to_contain_text("The prediction outlines “class 1” (1.0 ml)")
        expect(page.locator(".st-key-answers")).to_contain_text("The folds disagree")
        page.get_by_role("button", name="Save review").scroll_into_view_if_needed()
        upload(page, ("empty.nii", b""))
        expect(page.get_by_test_id("stAlert")).to_be_in_viewport()
