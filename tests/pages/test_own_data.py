"""A user's own model and data, in Chromium against the real server."""

import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.helpers import SAMPLES, write_shapes
from tests.pages.driver import (
    DOUBTMAP,
    downloaded,
    open_popover,
    point_at,
    select,
    serving,
    settle,
    upload,
    verdict,
    visit,
)


@pytest.fixture(scope="module")
def site(trained_bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    data = write_shapes(folder / "my-shapes", 5, seed=3)
    (data / "bar" / "0.png").rename(data / "box" / "=misfiled.png")
    (data / "ring").mkdir()
    shutil.copytree(trained_bundle, folder / "bundles" / "mine")
    for split, count in (("train", 3), ("test", 2)):
        write_shapes(folder / "split-shapes" / split, count, seed=count)
    flags = "--data", "my-shapes", "--data", "split-shapes", "--models", "bundles"
    with serving([*DOUBTMAP, *flags], folder) as server:
        yield server


def test_it_opens_on_the_users_model_and_data_which_can_be_browsed(page, site):
    page.goto(site.url)
    expect(page.get_by_text("bar/3.png · True label: bar")).to_be_visible()
    select(page, "Class", "post")
    expect(page.get_by_text("post/2.png · True label: post")).to_be_visible()
    settle(page)
    page.get_by_test_id("stNumberInputStepUp").click()
    expect(page.get_by_text("post/5.png · True label: post")).to_be_visible()
    expect(verdict(page)).to_contain_text("“post”")
    visit(page, "Check a model", "Card")
    expect(page.get_by_test_id("stMain")).to_contain_text("192 training images")


def test_a_scan_exports_csv_opens_a_mistake_and_is_still_there_afterwards(page, site):
    page.goto(f"{site.url}/dataset")
    expect(page.get_by_text("15 images scored, 93.3% correct")).to_be_visible()
    expect(page.get_by_test_id("stMain")).to_contain_text("ring")  # an empty class folder
    open_popover(page, "Export")
    assert len(pd.read_csv(downloaded(page, "CSV"))) == 15
    page.keyboard.press("Escape")
    page.get_by_role("group", name="Confident mistakes").get_by_role("button").click()
    expect(page.get_by_text("box/=misfiled.png · True label: box")).to_be_visible()
    expect(verdict(page)).to_contain_text("“bar”")

    visit(page, "Check a model")
    select(page, "Data set", "split-shapes")
    expect(page.get_by_text("6 images scored")).to_be_visible()
    select(page, "Split", "train")
    expect(page.get_by_text("9 images scored")).to_be_visible()
    page.get_by_role("group", name="Most vacuous").get_by_role("button").first.click()
    expect(page.get_by_text("True label")).to_be_visible()
    visit(page, "Check a model")
    expect(page.get_by_text("9 images scored")).to_be_visible()


def test_many_uploads_are_scanned_and_a_point_opens_in_explore(page, server):
    page.goto(f"{server.url}/dataset")
    expect(page.get_by_text("12 images scored")).to_be_visible()
    files = [
        (f"{name}.png", (SAMPLES / f"{name}.png").read_bytes()) for name in ("sandal", "digit-4")
    ]
    upload(page, *files, ("notes.txt", b"text"))
    expect(page.get_by_text("2 images scored")).to_be_visible()
    expect(page.get_by_test_id("stAlert")).to_contain_text("notes.txt")
    expect(page.locator(".scatterlayer .point")).to_have_count(2)
    label = page.locator(".hovertext", has_text="sandal.png")
    settle(page)
    page.locator(".st-key-scan-plot").scroll_into_view_if_needed()
    point_at(page.locator(".scatterlayer .point").last, 0.5, 0.5, label)
    page.mouse.down()
    page.mouse.up()
    expect(verdict(page)).to_contain_text("unlike the data")
    expect(page.get_by_text("sandal.png · Your upload")).to_be_visible()
