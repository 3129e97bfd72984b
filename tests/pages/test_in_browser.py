"""What changes without a run of the page, and the live view."""

import re

import numpy as np
import PIL.Image
import pytest
from matplotlib import colormaps
from playwright.sync_api import expect

from tests.pages.driver import downloaded, drag, open_popover, overlays, plot, settle, verdict

# A run of the page marks all that is on it as stale, for a moment.
COUNT_RUNS = """() => {
  window.runs = 0;
  const heading = document.querySelector('[data-testid=stMain] h2').closest('[data-stale]');
  new MutationObserver(() => window.runs++).observe(heading, { attributeFilter: ['data-stale'] });
}"""


def count_runs(page):
    settle(page)
    page.evaluate(COUNT_RUNS)


def runs(page):
    settle(page)
    return page.evaluate("window.runs")


def choose_viridis_and_count_runs(page, opacity):
    open_popover(page, "Display")
    count_runs(page)
    page.get_by_role("combobox", name="Colour map").select_option("viridis")
    expect(page).to_have_url(re.compile("colours=viridis"))
    page.get_by_role("slider", name="Overlay opacity").fill(opacity)
    expect(page).to_have_url(re.compile(f"opacity={opacity}"))


def test_map_colours_and_opacity_change_in_the_browser_and_reach_the_link_and_the_export(
    page, server
):
    page.goto(f"{server.url}/?sample=digit-7")
    own = overlays(page)["vacuity"]
    choose_viridis_and_count_runs(page, opacity="1")
    page.keyboard.press("Escape")
    page.locator(".thumbnail[data-name=vacuity]").click()
    expect(page).to_have_url(re.compile("show=vacuity"))
    assert runs(page) == 0
    for overlay in (".stage .overlay", ".strip .overlay"):
        expect(page.locator(overlay)).to_have_css("opacity", "1")
    brightest, yellow = own.sum(2) == own.sum(2).max(), colormaps["viridis"](1.0, bytes=True)
    assert (overlays(page)["vacuity"][brightest] == yellow).all()
    open_popover(page, "Export")
    figure = np.asarray(PIL.Image.open(downloaded(page, "PNG")).convert("RGBA")).astype(int)
    assert (np.abs(figure - colormaps["viridis"](0.0, bytes=True)).max(2) < 3).mean() > 0.05
    page.keyboard.press("Escape")
    page.get_by_role("button", name="A clear four").click()
    expect(verdict(page)).to_contain_text("“4”")
    assert runs(page) > 0


@pytest.mark.parametrize("order", ["[thumbnail, control]", "[control, thumbnail]"])
def test_a_click_on_the_page_is_not_lost_to_a_fragments_at_the_same_instant(page, server, order):
    def click_at_once(control, shown):
        settle(page)
        page.wait_for_timeout(500)  # or the fragment would still wait because of the last click
        page.locator(f".thumbnail[data-name={shown}]").evaluate(
            f"(thumbnail, control) => {order}.forEach(each => each.click())",
            control.element_handle(),
        )
        expect(page).to_have_url(re.compile(f"show={shown}"))

    page.goto(f"{server.url}/?sample=digit-7")
    overlays(page)
    click_at_once(page.get_by_role("button", name="A clear four"), "vacuity")
    expect(verdict(page)).to_contain_text("“4”")
    open_popover(page, "Display")
    click_at_once(page.get_by_role("switch", name="Stretch each colour scale"), "dissonance")
    expect(page).to_have_url(re.compile("stretch=1"))


def test_maps_in_a_chart_are_restyled_in_the_browser(page, server):
    def look():
        drawn = plot(page, "maps-painted").locator(".hm image").first
        return drawn.evaluate("x => [x.href.baseVal, x.style.opacity]")

    page.goto(f"{server.url}/what_if?sample=digit-7")
    before = look()
    choose_viridis_and_count_runs(page, opacity="0.5")
    picture, opacity = look()
    assert (picture != before[0], opacity, runs(page)) == (True, "0.5", 0)
    brightest = plot(page, "maps-painted").evaluate("x => x.data[2].colorscale.at(-1)[1]")
    assert brightest == "rgba({},{},{},1.000)".format(*colormaps["viridis"](1.0, bytes=True))


def test_a_sweep_is_scrubbed_in_the_browser(page, server):
    page.goto(f"{server.url}/sweeps?sample=digit-9&frames=5&frame=1")
    shown, slider = page.locator(".frames > :visible p"), page.get_by_role("slider", name="Frame")
    expect(slider).to_have_value("1")
    count_runs(page)
    slider.fill("4")
    expect(shown).to_have_text(page.locator(".frames p").last.text_content())
    expect(page).to_have_url(re.compile("frame=4"))
    assert runs(page) == 0
    slider.evaluate("x => { x.value = 3; x.onchange(); x.value = 0; }")  # on before the reply comes
    expect(page).to_have_url(re.compile("frame=3"))
    page.wait_for_timeout(500)
    expect(slider).to_have_value("0")


def test_slices_are_scrubbed_in_the_browser(page, server):
    page.goto(f"{server.url}/review")
    page.get_by_role("button", name="synthetic lesion").click()
    slider, count = page.get_by_role("slider", name="Slice"), page.locator(".count")
    expect(page.locator(".st-key-answers")).to_be_visible()
    count_runs(page)
    slider.hover()
    page.wait_for_function(
        "x => Object.keys(x.state.cuts).length === 60", arg=page.locator(".view").element_handle()
    )
    shown = slider.evaluate(
        """slider => [5, 50].map(number => {
          slider.value = number;
          slider.oninput();
          return slider.parentNode.querySelector('.picture').alt;
        })"""
    )
    assert shown == ["Axial slice 5 of 60", "Axial slice 50 of 60"]
    assert runs(page) == 0
    page.wait_for_function("x => !x.state.timer", arg=page.locator(".view").element_handle())
    settle(page)
    page.get_by_role("radio", name="Vacuity").click()
    expect(page.get_by_text("Vacuity map.")).to_be_visible()
    expect(count).to_have_text("50 / 60")


def test_pin_is_in_view_and_the_manual_stays_in_its_tab(page, server):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(server.url)
    expect(page.get_by_role("button", name="Pin", exact=True)).to_be_in_viewport(ratio=1)
    page.goto(f"{server.url}/manual")
    settle(page)
    page.get_by_test_id("stMain").get_by_role("link", name="CLEAR").first.click()
    expect(page).to_have_url(re.compile("chapter=methods"))
    assert len(page.context.pages) == 1


def test_after_cancel_no_finer_map_is_promised(page, server, hub_weights):
    page.goto(f"{server.url}/?model=imagenette&method=shap&sample=rocket")
    expect(page.get_by_text("a finer one follows")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("button", name="Run again")).to_be_visible()
    expect(page.get_by_text("a finer one follows")).to_have_count(0)
    expect(page.get_by_test_id("stPopoverButton").filter(has_text="Export")).to_be_enabled()


def test_a_slow_method_shows_a_rough_map_first(page, server, hub_weights):
    page.goto(f"{server.url}/?model=imagenette&method=ig&sample=cat")
    page.wait_for_function(  # looks at every frame; ``expect`` may look just once a second
        "words => words.every(each => document.body.innerText.includes(each))",
        arg=["after 4 steps", "A first, rough map"],
    )
    expect(page.get_by_text("after 32 steps")).to_be_visible()
    expect(page.get_by_text("A first, rough map")).to_have_count(0)


@pytest.mark.parametrize("source", ["Camera", "Drag a patch"])
def test_the_live_view_follows_and_keeps_no_frame(page, server, source):
    def cached():
        status = page.context.new_page()
        status.goto(f"{server.url}/status")
        return status.get_by_text(re.compile(r"Results \(\d+\)")).text_content()

    page.goto(f"{server.url}/what_if?model=cifar10")
    page.get_by_role("radio", name=source).click()
    live, vacuity = page.locator(".live"), page.locator(".live .overlay[alt=Vacuity]")
    expect(vacuity).to_be_visible()
    first, before = vacuity.get_attribute("src"), cached() if source == "Camera" else None
    page.bring_to_front()
    answered = int(live.get_attribute("data-answered"))
    if source != "Camera":
        drag(page, page.locator(".source").bounding_box(), (0.25, 0.25), (0.5, 0.6), (0.8, 0.8))
    expect(vacuity).not_to_have_attribute("src", first)
    sent, shown = live.evaluate("x => [x.querySelector('canvas').state.sent, +x.dataset.answered]")
    assert answered <= shown <= sent <= shown + 1
    if source == "Camera":
        page.wait_for_function(
            "([x, n]) => x.dataset.answered > n", arg=[live.element_handle(), shown + 3]
        )
        assert cached() == before
        page.bring_to_front()
        page.get_by_role("button", name="Pause").click()
        sent = live.evaluate("x => x.querySelector('canvas').state.sent")
        page.wait_for_timeout(1000)
        assert live.evaluate("x => x.querySelector('canvas').state.sent") == sent
        page.get_by_role("radio", name="Start blank").click()
        expect(verdict(page)).to_have_text("Draw something.")


def test_the_live_view_is_drawn_anew_when_the_display_changes(page, server):
    page.goto(f"{server.url}/what_if?model=cifar10&start=patch")
    caption = page.locator(".live figcaption").first
    expect(caption).to_contain_text("Belief")
    open_popover(page, "Display")
    page.get_by_text("Weigh maps by the opinion after CLEAR").click()
    expect(caption).to_contain_text("after CLEAR")
