"""A visitor's work, across pages and across a reload, in Chromium against the real server."""

import gc
import json
from codecs import BOM_UTF8

import pypdf
from playwright.sync_api import expect

from pages.parts.state import visit as visits
from tests.helpers import ROOT, SAMPLES
from tests.pages.driver import (
    downloaded,
    new_page,
    open_popover,
    opened,
    select,
    settle,
    upload,
    verdict,
    visit,
)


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
    text = pypdf.PdfReader(download.value.path()).pages[0].extract_text()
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
