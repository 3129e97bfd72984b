"""Exports, pins, links and lessons, in Chromium against the real server."""

import re
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import PIL.Image
import pypdf
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

from pages.parts.glossary import texts
from tests.pages.driver import (
    downloaded,
    new_page,
    open_popover,
    overlays,
    select,
    settle,
    verdict,
    visit,
)


def test_every_format_downloads_opens_and_leaves_the_page_as_it_was(page, server, run, tmp_path):
    page.goto(f"{server.url}/sweeps?sample=digit-9&frames=5")
    expect(verdict(page)).to_contain_text("“6”")
    open_popover(page, "Export")
    page.get_by_role("radio", name="Two columns").click()
    expect(page.get_by_role("checkbox", name="Panel letters")).to_be_checked()
    address = page.url
    assert PIL.Image.open(downloaded(page, "PNG")).width == 7 * 300
    (sheet,) = pypdf.PdfReader(downloaded(page, "PDF")).pages
    assert (sheet.mediabox.width, "(a) Probability" in sheet.extract_text()) == (7 * 72, True)
    assert "Degrees anticlockwise" in "".join(
        ET.parse(downloaded(page, "SVG")).getroot().itertext()
    )
    assert PIL.Image.open(downloaded(page, "GIF")).n_frames == 5
    assert list(pd.read_csv(downloaded(page, "CSV"))["amount"]) == [0, 45, 90, 135, 180]
    assert downloaded(page, "LaTeX").read_text().startswith(r"\begin{tabular}")
    maps = np.load(downloaded(page, "NPZ"))["vacuity"]
    assert run("reproduce", downloaded(page, "ZIP"), "--out", tmp_path)[1].startswith("Computed")
    np.testing.assert_allclose(np.load(tmp_path / "arrays.npz")["vacuity"], maps, atol=1e-5)
    assert (page.url, maps.shape) == (address, (5, 28, 28))


def test_a_copied_link_restores_its_view_in_another_browser(browser, page, server):
    page.goto(server.url)
    page.get_by_role("button", name="A thin nine").click()
    expect(page.get_by_text("A thin nine · ")).to_be_visible()
    page.get_by_role("radio", name="Integrated Gradients").click()
    expect(page.get_by_text("Convergence delta")).to_be_visible()
    open_popover(page, "Display")
    page.get_by_role("combobox", name="Colour map").select_option("magma")
    expect(page).to_have_url(re.compile("colours=magma"))
    settle(page)
    other = new_page(browser)
    other.goto(page.url)
    np.testing.assert_equal(overlays(other), overlays(page))
    open_popover(other, "Display")
    expect(other.get_by_role("combobox", name="Colour map")).to_have_value("magma")
    other.context.close()


def test_a_mistyped_link_gets_notices_and_back_leads_to_it_however_much_was_changed(page, server):
    page.goto(f"{server.url}/?method=<b>lime&opacity=7&sample=digit-7")
    expect(verdict(page)).to_contain_text("“7”")
    notices = page.get_by_test_id("stToast")
    expect(notices.filter(has_text="lime")).to_contain_text("method")
    expect(notices.filter(has_text="opacity")).to_contain_text("not on offer")
    expect(page).to_have_url(re.compile(r"sample=digit-7&method=fullgrad$"))

    visit(page, "Methods", "Deletion")
    for method in ("Grad-CAM", "Integrated Gradients"):
        expect(verdict(page)).to_contain_text("The belief map")
        settle(page)
        page.get_by_role("radio", name=method).click()
        expect(verdict(page)).to_contain_text(method)
    expect(page).to_have_url(re.compile("method=ig"))
    page.go_back()
    expect(verdict(page)).to_contain_text("confident that this is “7”")
    page.go_forward()
    expect(verdict(page)).to_contain_text("The belief map by Integrated Gradients")


def test_pins_are_composed_into_a_grid_with_labels_as_typed(page, server):
    page.goto(server.url)
    for title in ("A clear seven", "A sneaker"):
        page.get_by_role("button", name=title).click()
        expect(page.get_by_text(f"{title} · ")).to_be_visible()
        settle(page)
        page.get_by_role("button", name="Pin", exact=True).click()
        expect(page.get_by_role("button", name="Pinned")).to_be_visible()
    visit(page, "Figures")
    label = page.get_by_role("textbox", name="A sneaker")
    label.fill("$é_1$ <b>")
    label.press("Enter")
    settle(page)
    page.get_by_role("button", name="Move up").last.click()
    expect(page.get_by_test_id("stSidebar").get_by_role("textbox").first).to_have_value("$é_1$ <b>")
    text = pypdf.PdfReader(downloaded(page, "PDF")).pages[0].extract_text()
    assert text.index("$é_1$ <b>") < text.index("A clear seven")


def test_lessons_follow_their_controls_fold_their_answers_and_fit_a_projector(page, server):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{server.url}/learn?lesson=evidence&a=9&b=0&present=1")
    expect(page.get_by_text("the strongest belief is 0.75, the vacuity is 0.25")).to_be_visible()
    expect(page.get_by_text("With no evidence at all")).to_be_hidden()
    expect(page.locator("html")).to_have_css("font-size", "17.6px")
    settle(page)
    page.get_by_role("slider", name="Evidence for B").press("ArrowRight")
    expect(page.get_by_text("With a total evidence of 10,")).to_be_visible()
    for number, lesson in enumerate(list(texts("lessons").values())[:5], start=1):
        select(page, "Lesson", f"{number}. {lesson['title']}")
        expect(page.get_by_text(lesson["question"])).to_be_visible()
        settle(page)
        for part in ("lesson-words", "lesson-figure"):
            expect(page.locator(f".st-key-{part}")).to_be_in_viewport(ratio=1)
    visit(page, "Explore")
    expect(verdict(page)).to_be_visible()
    expect(page.get_by_test_id("stSidebar")).to_be_hidden()


def test_a_control_that_stays_on_the_page_is_not_set_again():
    """That would undo what is being typed into it. Writing the address does not end a run."""

    def script():
        import streamlit as st

        from pages.parts.state import links

        links.begin("explore")
        links.publish()
        st.text_input("Title", **links.persist("title"))
        links.stop()

    app = AppTest.from_function(script).run()
    app.text_input[0].input("Mine").run()
    assert (app.text_input[0].value, app.text_input[0].proto.set_value) == ("Mine", False)
