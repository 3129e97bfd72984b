"""Explore and the methods side by side, in Chromium against the real server."""

import re
import socket
import sys

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

import uncertainty_core as uc
from tests.helpers import ROOT, SAMPLES, digit_on_paper, encode
from tests.pages.driver import (
    DOUBTMAP,
    downloaded,
    drawn_maps,
    open_popover,
    overlays,
    plot,
    point_at,
    select,
    serving,
    settle,
    upload,
    verdict,
    visit,
)
from uncertainty_core.figures.content.map_panels import main_panels
from uncertainty_core.figures.content.panels import Style


def assert_shows(page, result):
    drawn, panels = overlays(page), main_panels(result)
    assert list(drawn) == list(result.origin.options.shown)
    for name, pixels in drawn.items():
        np.testing.assert_allclose(pixels / 255, panels[name].overlay(Style(opacity=1)), atol=0.04)


def test_it_opens_on_a_result_that_fits_the_screen_and_outlasts_a_bad_file(
    page, server, mnist, torn
):
    hosts = set()
    page.on(
        "request",
        lambda request: hosts.add(request.url.split("/")[2]) if "://" in request.url[:8] else None,
    )
    page.goto(server.url)
    expect(verdict(page)).to_contain_text("between")
    assert_shows(page, uc.explain(mnist, torn))
    assert page.locator(".stage").bounding_box()["width"] >= 420
    page.set_viewport_size({"width": 1280, "height": 800})
    for part in (".stage", "table.scores"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert hosts == {f"127.0.0.1:{server.port}"}

    page.get_by_role("button", name="A clear four").click()
    expect(verdict(page)).to_contain_text("“4”")
    cut = (SAMPLES / "cat.png").read_bytes()[:5000]
    for content, cause in ((b"", "is empty"), (cut, "cut short"), (b"text", "not a picture")):
        upload(page, ("bad.png", content))
        expect(page.get_by_test_id("stAlert")).to_have_text([re.compile(f"bad.png.*{cause}")])
        expect(verdict(page)).to_contain_text("“4”")
    page.get_by_role("button", name="A clear nine").click()
    expect(verdict(page)).to_contain_text("“9”")
    expect(page.get_by_test_id("stAlert")).to_have_count(0)


def test_upload_a_file_switch_method_and_find_the_maps(page, server, mnist, seven):
    photo = encode(digit_on_paper(seven.pixels), "JPEG")
    page.goto(server.url)
    overlays(page)
    upload(page, ("my *digit* <b> :smile: $x$.jpg", photo))
    expect(verdict(page)).to_contain_text("confident that this is “7”")
    caption = page.get_by_text("Inverted, cropped and centred").inner_text()
    assert caption.replace("\u2060", "").startswith("my *digit* <b> :smile: $x$.jpg")
    page.get_by_role("button", name="Dissonance", exact=True).click()
    expect(page.get_by_text("Empty: only")).to_be_visible()
    settle(page)

    page.get_by_role("radio", name="Integrated Gradients").click()
    expect(page.get_by_text("Convergence delta")).to_be_visible()
    assert_shows(page, uc.explain(mnist, photo, "ig", fit="auto"))
    assert "digit" not in page.url

    page.get_by_text("Find and centre the digit").click()
    expect(verdict(page)).to_contain_text("unlike the data")
    assert "digit" not in server.log.read_text()


def test_pointing_reads_a_place_a_click_maps_a_class_and_a_second_compares(
    page, server, mnist, torn
):
    page.goto(server.url)
    overlays(page)
    vacuity = uc.explain(mnist, torn).maps.vacuity
    for row, column in ((8, 10), (14, 17)):
        readout = page.locator(".readout", has_text=f"Vacuity{vacuity[row, column]:.2f}")
        point_at(page.locator(".stage"), (column + 0.5) / 28, (row + 0.5) / 28, readout)

    bars = page.get_by_role("group", name="Belief in each class").get_by_role("button")
    first, second = (bars.nth(rank).get_attribute("title") for rank in (0, 1))
    bars.nth(1).click()
    expect(page.locator(".subtitle")).to_contain_text(f"“{second}”")
    assert_shows(page, uc.explain(mnist, torn, target=second))
    bars.nth(0).click()
    expect(page.locator(".scale")).to_have_text(f"−1 {first}{second} +1")
    assert_shows(page, uc.explain(mnist, torn, target=second, versus=first))
    expect(page).to_have_url(re.compile(f"target={second}&versus={first}"))


def test_a_photo_of_two_things_finds_its_model_and_both_are_named(page, server, scenes):
    photo = PIL.Image.open(SAMPLES / "cat-and-coffee.png")
    page.goto(server.url)
    overlays(page)
    upload(page, ("IMG_0042.JPG", encode(photo.resize((3000, 1440)), "JPEG")))
    expect(page.get_by_text("Doubtmap chose scenes")).to_be_visible()
    expect(verdict(page)).to_contain_text("The model sees")
    tags = page.locator(".tags span")
    expect(tags.nth(1)).to_be_visible()
    stage = page.locator(".stage").bounding_box()
    middle = stage["x"] + stage["width"] / 2
    cup, cat = (tags.filter(has_text=re.compile(x)).first for x in ("espresso|cup", "cat|tabby"))
    assert cat.bounding_box()["x"] < middle < cup.bounding_box()["x"]
    assert stage["width"] / stage["height"] == pytest.approx(3000 / 1440, rel=0.01)


def test_pointing_at_a_region_explains_it_and_a_click_maps_its_class(page, server, scenes):
    page.goto(f"{server.url}/?model=scenes&sample=astronaut")
    expect(page.locator(".tags span")).to_have_text(["person", "wall", "unknown"])
    stage, readout = page.locator(".stage"), page.locator(".readout")
    point_at(stage, 0.8, 0.85, readout.filter(has_text=re.compile("unknown.*does not know this")))
    point_at(stage, 0.15, 0.1, readout.filter(has_text=re.compile("Taken forwall.*Rival")))
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".viewer .subtitle")).to_have_text("in “wall” after CLEAR")
    page.get_by_text("Before CLEAR").first.click()
    expect(page.locator(".viewer .subtitle")).to_have_text("in “wall” before CLEAR")


def assert_zoom_together_and_show_values_on_hover(page):
    vacuity, chart = drawn_maps(page, "maps-fullgrad")[1], plot(page, "maps-fullgrad")
    label = chart.locator(".hovertext", has_text=f"Vacuity {vacuity[8][10]:.3f}")
    box = point_at(chart.locator(".nsewdrag").nth(2), 10.5 / 28, 8.5 / 28, label)
    cell = box["width"] / 28
    page.mouse.down()
    page.mouse.move(box["x"] + 20 * cell, box["y"] + 18 * cell, steps=5)
    page.mouse.up()
    page.wait_for_function("p => p._fullLayout.xaxis.range[0] > 5", arg=chart.element_handle())
    ranges = chart.evaluate("p => ['', 2, 3, 4].map(n => String(p._fullLayout['xaxis' + n].range))")
    assert len(set(ranges)) == 1


def test_a_cold_deep_link_under_streamlit_run_compares_methods_and_downloads(page, tmp_path):
    command = [sys.executable, "-m", "streamlit", "run", ROOT / "app.py"]
    with serving([*command, "--server.port={port}", "--server.headless=true"], tmp_path) as cold:
        page.goto(f"{cold.url}/compare?sample=digit-9")
        expect(verdict(page)).to_contain_text("“9”")
        expect(page.get_by_role("link", name="Explore")).to_be_visible()
        beliefs = [drawn_maps(page, f"maps-{method}")[0] for method in ("fullgrad", "ig", "shap")]
        assert len({str(belief) for belief in beliefs}) == 3
        assert_zoom_together_and_show_values_on_hover(page)
        open_popover(page, "Export")
        assert PIL.Image.open(downloaded(page, "PNG")).height > 1400
        if sys.platform == "linux":  # where all of 127/8 is loopback, and reaches any wildcard
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(("127.0.0.2", cold.port))


def test_the_image_follows_the_visitor_and_the_mri_model_always_carries_its_notice(page, server):
    page.goto(f"{server.url}/?sample=no-such-sample&model=no-such-model")
    overlays(page)
    upload(page, ("cat.png", (SAMPLES / "cat.png").read_bytes()))
    expect(page.get_by_text("cat.png · Your upload")).to_be_visible()
    expect(page.get_by_role("button", name="Use scenes")).to_be_visible()
    select(page, "Model", re.compile("^alzheimer – "))
    places = {("Check a model", "Card"): "alzheimer", ("Check a model",): "be left alone"}
    for place, heading in (*places.items(), (("Explore",), "unlike the data")):
        visit(page, *place)
        expect(verdict(page)).to_have_text([re.compile(heading)])
        expect(page.get_by_test_id("stMain")).to_contain_text("not for diagnosis")
    expect(page.get_by_text("cat.png · Your upload")).to_be_visible()
    expect(verdict(page)).to_contain_text("unlike the data")


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process")
def test_a_large_upload_is_never_written_to_disk(page, tmp_path):
    import resource

    noise = np.random.default_rng(0).integers(0, 256, (900, 900, 3), np.uint8)
    with serving(DOUBTMAP, tmp_path) as server:
        # Any file of over 1 MB now fails to be written, by the server or by its decoders.
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (2**20, 2**20))
        page.goto(f"{server.url}/?model=mnist")
        overlays(page)
        upload(page, ("noise.bmp", encode(noise, "BMP")))
        expect(page.get_by_text("noise.bmp · Your upload")).to_be_visible()
