"""The laboratory's pages, in Chromium against the real server."""

import re
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from tests.helpers import SAMPLES
from tests.pages.driver import drag, new_page, plot, point_at, settle, upload, verdict, visit


def test_a_drawn_digit_is_read_when_the_stroke_ends_and_can_be_undone(page, server):
    page.goto(f"{server.url}/what_if")
    expect(verdict(page)).to_contain_text("between")
    page.get_by_role("radio", name="Start blank").click()
    expect(verdict(page)).to_have_text("Draw something.")
    settle(page)
    box = page.get_by_role("img", name="The image to paint on").bounding_box()
    drag(page, box, (0.7, 0.2), (0.5, 0.8))
    expect(verdict(page)).to_contain_text("“1”")
    drag(page, box, (0.25, 0.2), (0.7, 0.2))
    expect(verdict(page)).to_contain_text("“7”")
    page.get_by_role("button", name="Undo").click()
    expect(verdict(page)).to_contain_text("“1”")
    page.get_by_role("button", name="Clear", exact=True).click()
    expect(verdict(page)).to_have_text("Draw something.")


def test_a_click_on_a_region_reads_it(page, server):
    page.goto(f"{server.url}/regions?sample=digit-7&region=0")
    panel = plot(page, "trial-alone").locator(".nsewdrag").first
    point_at(panel, 0.9, 0.9, plot(page, "trial-alone").locator(".hovertext"))
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_role("slider", name="Region")).to_have_value(re.compile(r"^[4-9]\d$"))


def test_the_image_and_choices_survive_the_first_change_of_page_and_every_later_one(page, server):
    page.goto(f"{server.url}/?model=svhn&method=gradcam&opacity=0.5")
    expect(verdict(page)).to_be_visible()
    upload(page, ("mine.png", (SAMPLES / "house-5.png").read_bytes()))
    expect(page.get_by_text("mine.png · Your upload")).to_be_visible()
    for name, method, title in (("Deletion", "gradcam", "FullGrad"), ("Sweeps", "fullgrad", "")):
        visit(page, "Methods" if name == "Deletion" else "What if", name)
        expect(page).to_have_url(re.compile(f"/{name.lower()}[?].*model="))
        link = dict(parse_qsl(urlsplit(page.url).query))
        assert (link["model"], link["method"], link["opacity"]) == ("svhn", method, "0.5")
        assert "threshold" not in link
        expect(page.get_by_text("mine.png · Your upload")).to_be_visible()
        if title:
            expect(verdict(page)).to_contain_text("The belief map by Grad-CAM")
            page.get_by_role("radio", name=title).click()
            expect(verdict(page)).to_contain_text(title)


def test_a_long_job_can_be_cancelled_and_ends_when_its_visitor_leaves(browser, page, server):
    other = new_page(browser)
    other.goto(f"{server.url}/sweeps?model=svhn&method=shap&frames=72")
    page.goto(f"{server.url}/status")
    jobs = page.get_by_test_id("stMetric").filter(has_text="Jobs")
    expect(other.get_by_text(re.compile(r"SHAP maps: \d+%"))).to_be_visible()
    other.get_by_role("button", name="Cancel").click()
    expect(other.get_by_role("button", name="Run again")).to_be_visible()
    settle(other)
    expect(other.get_by_role("progressbar")).to_have_count(0)
    other.get_by_role("button", name="Run again").click()
    expect(other.get_by_text(re.compile(r"SHAP maps: \d+%"))).to_be_visible()
    expect(jobs).to_contain_text("1 of")
    results = page.get_by_text(re.compile(r"^Results \(")).inner_text()
    other.context.close()
    expect(jobs).to_contain_text("0 of")
    expect(page.get_by_text(results)).to_be_visible()  # so it did not run to its end


def test_switching_model_image_and_page_in_the_middle_of_a_job_shows_nothing_stale(page, server):
    page.goto(f"{server.url}/sweeps?model=svhn&method=shap&frames=71")
    busy = page.get_by_text(re.compile(r"SHAP maps: \d+%"))
    expect(busy).to_be_visible()
    page.get_by_role("button", name="House number 61").click()
    expect(page.get_by_role("button", name="House number 61")).to_have_attribute(
        "aria-pressed", "true"
    )
    expect(busy).to_be_visible()
    page.get_by_role("combobox", name="Model").click()
    page.get_by_role("option", name="cifar10").click()
    expect(page.get_by_text("Tiny photos of animals", exact=False).last).to_be_visible()
    expect(busy).to_be_visible()
    page.get_by_role("link", name="Explore").first.click()
    expect(page.get_by_text("A cat in 32 pixels · ")).to_be_visible()
    expect(verdict(page)).to_contain_text("“cat”")
    settle(page)
    expect(busy).to_have_count(0)
