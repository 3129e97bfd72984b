"""Explore and Compare methods, in Chromium against the real server."""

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
    plot,
    select,
    serving,
    settle,
    upload,
    verdict,
    visit,
)


def maps_of(model, result):
    maps = result.maps
    return np.stack(
        [maps.belief, maps.vacuity, maps.dissonance, uc.conflict_map(model, result.image)]
    )


def test_it_opens_on_a_finished_result_that_fits_the_first_screen(page, server, mnist, torn):
    hosts = set()
    page.on(
        "request",
        lambda request: hosts.add(request.url.split("/")[2]) if "://" in request.url[:8] else None,
    )
    page.goto(server.url)
    expect(verdict(page)).to_contain_text("between")
    maps = np.array(drawn_maps(page))
    np.testing.assert_allclose(maps, maps_of(mnist, uc.explain(mnist, torn)), atol=1e-4)
    assert np.ptp(maps[:3], axis=(1, 2)).min() > 0.2
    row, scores = plot(page).bounding_box(), page.locator("table.scores").bounding_box()
    assert scores["x"] > row["x"] + row["width"]
    assert max(box["y"] + box["height"] for box in (row, scores)) < 900
    assert hosts == {f"127.0.0.1:{server.port}"}


def test_upload_a_file_switch_method_and_find_the_maps(page, server, mnist, seven):
    photo = encode(digit_on_paper(seven.pixels), "JPEG")
    page.goto(server.url)
    drawn_maps(page)
    upload(page, ("my *digit* <b> :smile: $x$.jpg", photo))
    expect(verdict(page)).to_contain_text("confident that this is “7”")
    caption = page.get_by_text("Inverted, cropped and centred").inner_text()
    assert caption.replace("\u2060", "").startswith("my *digit* <b> :smile: $x$.jpg")
    expect(page.get_by_text("Empty: only")).to_be_visible()

    page.get_by_role("radio", name="Integrated Gradients").click()
    expect(page.get_by_text("Convergence delta")).to_be_visible()
    expected = maps_of(mnist, uc.explain(mnist, photo, "ig", fit="auto"))
    page.wait_for_function(
        """value => [...document.querySelectorAll(".st-key-maps .js-plotly-plot")].every(
            plot => Math.abs(plot._fullData?.[2].z[0][0] - value) < 1e-6)""",
        arg=float(expected[0, 0, 0]),
    )
    np.testing.assert_allclose(drawn_maps(page), expected, atol=1e-4)
    assert "digit" not in page.url

    page.get_by_text("Find and centre the digit").click()
    expect(verdict(page)).to_contain_text("unlike the data")
    assert "digit" not in server.log.read_text()


def test_a_bad_file_gets_one_message_and_the_result_stays(page, server):
    page.goto(f"{server.url}/?sample=digit-4")
    expect(verdict(page)).to_contain_text("“4”")
    cut = (SAMPLES / "cat.png").read_bytes()[:5000]
    for content, cause in ((b"", "is empty"), (cut, "cut short"), (b"text", "not a picture")):
        upload(page, ("bad.png", content))
        expect(page.get_by_test_id("stAlert")).to_have_text([re.compile(f"bad.png.*{cause}")])
        expect(verdict(page)).to_contain_text("“4”")
    page.get_by_role("button", name="A clear nine").click()
    expect(verdict(page)).to_contain_text("“9”")
    expect(page.get_by_test_id("stAlert")).to_have_count(0)


def test_the_maps_zoom_together_and_show_values_on_hover(page, server):
    page.goto(server.url)
    vacuity = drawn_maps(page)[1]
    settle(page)
    box = plot(page).locator(".nsewdrag").nth(2).bounding_box()
    cell = box["width"] / 28
    page.mouse.move(box["x"] + 10.5 * cell, box["y"] + 8.5 * cell)
    expect(plot(page).locator(".hovertext")).to_contain_text(f"Vacuity {vacuity[8][10]:.3f}")
    page.mouse.down()
    page.mouse.move(box["x"] + 20 * cell, box["y"] + 18 * cell, steps=5)
    page.mouse.up()
    page.wait_for_function("p => p._fullLayout.xaxis.range[0] > 5", arg=plot(page).element_handle())
    ranges = plot(page).evaluate(
        "p => ['', 2, 3, 4].map(n => String(p._fullLayout['xaxis' + n].range))"
    )
    assert len(set(ranges)) == 1


def test_a_cold_deep_link_under_streamlit_run_compares_methods_and_downloads(page, tmp_path):
    command = [sys.executable, "-m", "streamlit", "run", ROOT / "app.py"]
    with serving([*command, "--server.port={port}", "--server.headless=true"], tmp_path) as cold:
        page.goto(f"{cold.url}/compare?sample=digit-9")
        expect(verdict(page)).to_contain_text("“9”")
        expect(page.get_by_role("link", name="Explore")).to_be_visible()
        beliefs = [drawn_maps(page, f"maps-{method}")[0] for method in ("fullgrad", "ig", "shap")]
        assert len({str(belief) for belief in beliefs}) == 3
        open_popover(page, "Export")
        assert PIL.Image.open(downloaded(page, "PNG")).height > 1400
        if sys.platform == "linux":  # where all of 127/8 is loopback, and reaches any wildcard
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(("127.0.0.2", cold.port))


def test_the_image_follows_the_visitor_and_the_mri_model_always_carries_its_notice(page, server):
    page.goto(f"{server.url}/?sample=no-such-sample&model=no-such-model")
    drawn_maps(page)
    upload(page, ("cat.png", (SAMPLES / "cat.png").read_bytes()))
    expect(page.get_by_text("cat.png · Your upload")).to_be_visible()
    expect(page.get_by_text("choose a model for that in the sidebar")).to_be_visible()
    select(page, "Model", "alzheimer")
    for place in (["Explore"], ["Models", "Evaluate"], ["Data set", "Evaluate"], ["Explore"]):
        visit(page, *place)
        page.wait_for_timeout(300)
        settle(page)
        expect(page.get_by_test_id("stMain")).to_contain_text("not for diagnosis")
    expect(page.get_by_text("cat.png · Your upload")).to_be_visible()
    expect(verdict(page)).to_contain_text("unlike the data")


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process")
def test_a_large_upload_is_never_written_to_disk(page, tmp_path):
    import resource

    noise = np.random.default_rng(0).integers(0, 256, (2000, 2000, 3), np.uint8)
    with serving(DOUBTMAP, tmp_path) as server:
        # Any file of over 1 MB now fails to be written, by the server or by its decoders.
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (2**20, 2**20))
        page.goto(server.url)
        drawn_maps(page)
        upload(page, ("noise.bmp", encode(noise, "BMP")))
        expect(page.get_by_text("noise.bmp · Your upload")).to_be_visible()
