"""A visitor's work, across pages and across a reload, in Chromium against the real server."""

import gc
import json
from codecs import BOM_UTF8

import pandas as pd
import PIL.Image
import pypdf
import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

from pages.parts.controls import canvas
from pages.parts.state import visit as visits
from pages.parts.state.visit import Draft
from tests.helpers import ROOT, SAMPLES
from tests.pages.driver import (
    downloaded,
    drag,
    new_page,
    open_popover,
    opened,
    select,
    settle,
    upload,
    verdict,
    visit,
)
from uncertainty_core.preprocessing.fitting import unstack
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.server.uploads import Upload


def pin(page):
    settle(page)
    page.get_by_role("button", name="Pin", exact=True).click()
    expect(page.get_by_role("button", name="Pinned")).to_be_visible()


def test_an_upload_its_pins_and_the_figure_survive_other_pages_and_a_reload(browser, page, server):
    page.goto(server.url)
    expect(verdict(page)).to_contain_text("between")
    upload(page, ("семь.png", (SAMPLES / "digit-7.png").read_bytes()))
    expect(page.get_by_text("семь.png · Your upload")).to_be_visible()
    pin(page)
    page.get_by_role("radio", name="Grad-CAM").click()
    expect(page.get_by_role("button", name="Pin", exact=True)).to_be_visible()
    pin(page)
    page.reload()
    expect(page.get_by_text("семь.png · Your upload")).to_be_visible()
    expect(page.get_by_role("button", name="Pinned")).to_be_visible()

    visit(page, "Figures")
    page.get_by_role("radio", name="Methods").click()
    expect(page.get_by_text("2 pins, which differ only in their column")).to_be_visible()
    select(page, "Methods", "Integrated Gradients")
    page.keyboard.press("Escape")
    page.get_by_role("radio", name="Two columns").click()
    expect(page.get_by_role("checkbox", name="Panel letters")).to_be_checked()
    visit(page, "Explore")
    expect(verdict(page)).to_contain_text("“7”")
    visit(page, "Figures")
    expect(page.get_by_role("checkbox", name="Panel letters")).to_be_checked()
    settle(page)
    page.reload()
    expect(page.get_by_role("checkbox", name="Panel letters")).to_be_checked()
    settle(page)

    page.get_by_role("textbox", name="семь.png").fill("Typed just now")
    with page.expect_download() as download:  # at once, with no wait for the page
        page.get_by_role("button", name="PDF").click()
    text = " ".join(pypdf.PdfReader(download.value.path()).pages[0].extract_text().split())
    assert (text.count("Typed just now"), text.count("Input")) == (1, 1)
    assert all(method in text for method in ("FullGrad", "Grad-CAM", "Integrated"))

    stranger = new_page(browser)
    stranger.goto(page.url)
    expect(stranger.get_by_text("Pin a few results")).to_be_visible()
    stranger.context.close()


def test_a_link_in_a_second_tab_shows_what_it_says_and_shares_the_uploads(page, server):
    page.goto(f"{server.url}/dataset?model=mnist")
    expect(page.get_by_text("12 images scored")).to_be_visible()
    upload(page, ("семь.png", (SAMPLES / "digit-7.png").read_bytes()))
    expect(page.get_by_text("1 image scored")).to_be_visible()
    open_popover(page, "Export")
    content = downloaded(page, "CSV").read_bytes()
    assert content.startswith(BOM_UTF8)
    assert "семь.png" in content.decode()
    second = page.context.new_page()
    second.goto(f"{server.url}/?sample=digit-4")
    expect(verdict(second)).to_contain_text("“4”")
    expect(second.get_by_role("button", name="семь.png")).to_be_visible()


def test_a_reload_keeps_what_is_being_typed(page, server):
    page.goto(server.url)
    pin(page)
    visit(page, "Figures")
    label, dpi = (
        page.get_by_test_id("stSidebar").get_by_role("textbox"),
        page.get_by_role("spinbutton"),
    )
    second = page.context.new_page()
    second.goto(page.url)
    expect(second.get_by_role("button", name="PDF")).to_be_visible()
    page.bring_to_front()
    for field, text in ((label, "Half a lab"), (dpi, "250")):
        settle(page)
        field.fill(text)  # and the focus stays in it
        page.reload()
        expect(field).to_have_value(text)
    assert "Half a lab" in pypdf.PdfReader(downloaded(page, "PDF")).pages[0].extract_text()
    assert round(PIL.Image.open(downloaded(page, "PNG")).info["dpi"][0]) == 250
    second.get_by_role("radio", name="Slide").click()  # its old label must not come back
    expect(second.get_by_test_id("stSidebar").get_by_role("textbox")).to_have_value("Half a lab")


def strokes(page):
    easel = page.locator(".st-key-easel canvas")
    expect(easel).to_have_count(1)  # the last image's lingers for a moment
    expect(easel).to_be_visible()
    settle(page)
    return easel.evaluate("canvas => canvas.state.strokes.length")


def draw(page, across=0.5):
    before = strokes(page)
    scores = page.locator(".scores")
    drag(page, page.locator(".st-key-easel canvas").bounding_box(), (across, 0.2), (across, 0.8))
    expect(scores).not_to_have_text(scores.text_content())
    assert strokes(page) == before + 1


def test_removing_uploads_takes_the_drawings_on_them_and_no_others(page, server):
    same_pixels = ("mine.png", (SAMPLES / "digit-7.png").read_bytes())
    page.goto(f"{server.url}/what_if?sample=digit-7")
    draw(page)
    blank = page.context.new_page()
    blank.goto(f"{server.url}/what_if?start=blank")
    draw(blank)
    page.bring_to_front()
    upload(page, same_pixels)
    expect(page.get_by_text("mine.png · Your upload")).to_be_visible()
    draw(page, 0.2)
    page.get_by_role("button", name="Remove my uploads").click()
    expect(page.get_by_text("mine.png")).to_have_count(0)
    upload(page, same_pixels)
    expect(page.get_by_text("mine.png · Your upload")).to_be_visible()
    assert strokes(page) == 0
    page.get_by_role("button", name="A clear seven").click()
    expect(page.get_by_text("A clear seven · ")).to_be_visible()
    assert strokes(page) == 1

    page.get_by_role("radio", name="Start blank").click()
    expect(page.get_by_text("Draw on the square.")).to_be_visible()
    draw(page, 0.8)
    blank.bring_to_front()
    blank.get_by_role("radio", name="Erase").click()  # a run of the tab that is a stroke behind
    expect(blank.locator(".scores")).to_have_text(page.locator(".scores").text_content())
    assert strokes(blank) == 2


def visiting(page):
    """Like ``opened``, within the frame that app.py gives a page."""

    def script(path):
        import runpy

        from pages.parts.state import links

        links.begin(path.stem)
        runpy.run_path(path)
        links.end()

    app = AppTest.from_function(script, args=[ROOT / "pages" / f"{page}.py"], default_timeout=120)
    assert not app.run().exception
    return app


@pytest.fixture
def one_browser(monkeypatch, request):
    monkeypatch.setattr(visits, "_browser", lambda: request.node.name)


def click(app, label):
    assert not next(x for x in app.button if x.label == label).click().run().exception


def test_removing_uploads_reaches_other_tabs_and_spares_a_data_sets_scores(one_browser):
    first, second = opened("dataset"), opened("explore")
    scored = first.session_state["scan"]
    second.file_uploader[0].upload("mine.png", (SAMPLES / "digit-7.png").read_bytes()).run()
    third = opened("explore")
    third.session_state["scan"] = scored
    assert second.session_state["choice"].source == "upload"
    click(third.run(), "Remove my uploads")
    assert third.session_state["scan"] is scored
    assert second.run().session_state["choice"].source == "sample"


def test_a_table_is_replaced_and_removed_for_its_own_model_only():
    app = opened("regression")
    work = app.session_state["work"]
    work.tables = {"another model": "its table"}
    columns = SERVER.catalogue.description(app.selectbox(key="regression_model").value).columns
    table = pd.DataFrame({each.name: [each.typical] for each in columns})
    app.file_uploader[0].upload("mine.csv", table.to_csv(index=False).encode()).run()
    assert len(work.tables) == 2
    click(app, "Remove my table")
    assert work.tables == {"another model": "its table"}


def test_a_full_canvas_says_so(monkeypatch):
    monkeypatch.setattr(canvas, "MAX_STROKES", 1)
    app = opened("what_if", start="blank")
    assert not app.warning
    ground = unstack(SERVER.catalogue.model("mnist").spec.preprocessing.blank())[0]
    stroke = {"points": [[0.5, 0.2], [0.5, 0.8]], "width": 0.1, "colour": [1, 1, 1]}
    app.session_state["work"].drawings = {("", ground.digest): [stroke]}
    assert "Undo or clear" in app.run().warning[0].value


def test_what_was_made_by_hand_outlasts_a_laptops_sleep(one_browser):
    app = visiting("status")
    work = app.session_state["work"]
    work.drafts, work.drawings = {"case": Draft(note="Look again")}, {("", "blank"): ["stroke"]}
    work.uploads.add(Upload("scan.dcm", b"private"))
    del app.run().session_state["work"], work
    gc.collect()
    work = visiting("status").session_state["work"]
    assert (work.drafts["case"].note, work.drawings) == ("Look again", {("", "blank"): ["stroke"]})
    assert not work.uploads.files


def test_a_reload_during_a_pages_first_run_keeps_the_settings(one_browser):
    def script():
        import streamlit as st

        from pages.parts.state import links

        links.begin("slow page")
        st.text_input("Title", **links.persist("title"))  # and the run never gets to its end

    app = AppTest.from_function(script).run()
    app.text_input[0].input("Mine").run()
    assert AppTest.from_function(script).run().text_input[0].value == "Mine"


def test_a_run_can_be_saved_opened_and_left_for_the_bundled_one(page, server):
    page.goto(f"{server.url}/robustness")
    saved = json.loads(downloaded(page, "Save this run").read_bytes())
    assert saved == json.loads((ROOT / "assets" / "evaluations" / "mnist.json").read_bytes())
    upload(page, ("mine.json", json.dumps(saved | {"notes": ["A run of my own."]}).encode()))
    expect(page.get_by_text("A run of my own.")).to_be_visible()
    settle(page)
    page.reload()
    expect(page.get_by_text("A run of my own.")).to_be_visible()
    select(page, "Run", "The run that comes with Doubtmap")
    expect(page.get_by_text("A run of my own.")).to_have_count(0)


def test_only_sessions_hold_a_browsers_work(monkeypatch):
    monkeypatch.setattr(visits, "_browser", lambda: "one browser")
    first, second = opened("explore"), opened("explore")
    assert first.session_state["work"] is second.session_state["work"]
    for app in (first, second):
        del app.session_state["work"]
    gc.collect()
    assert "one browser" not in visits._work_by_browser


def test_the_export_size_follows_a_change_of_method():
    app = opened("explore")
    app.segmented_control(key="print-Size").set_value("slide").run()
    app.segmented_control(key="method").set_value("gradcam").run()
    assert [x.value for x in app.segmented_control if x.label == "Size"] == ["slide"]
