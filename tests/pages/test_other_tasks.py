"""The Robustness, Regression and Detection pages, in Chromium against the real server."""

import re

import numpy as np
import pandas as pd
import PIL.Image
from playwright.sync_api import expect

from tests.helpers import FIXTURES, SAMPLES, encode, write_shapes
from tests.pages.driver import (
    DOUBTMAP,
    downloaded,
    open_popover,
    select,
    serving,
    settle,
    upload,
    verdict,
)
from uncertainty_core.server.jobs import SERVER


def test_an_evaluation_is_run_on_a_subset_or_opened_from_its_file(page, trained_bundle, tmp_path):
    write_shapes(tmp_path / "shapes", 20, seed=5)
    fog = np.random.default_rng(0).integers(0, 256, (30, 16, 16), np.uint8)
    np.savez(tmp_path / "fog.npz", x_test=fog, y_test=np.zeros(30, int))
    command = [*DOUBTMAP, "--models", trained_bundle, "--data", "shapes", "--data", "fog.npz"]
    with serving(command, tmp_path) as server:
        page.goto(f"{server.url}/robustness")
        expect(page.get_by_text("There is no saved evaluation")).to_be_visible()
        settle(page)
        page.get_by_role("button", name="Run", exact=True).click()
        expect(verdict(page)).to_contain_text("tells fog from shapes with an AUROC of 100.00%")
        upload(page, ("cut.json", b"{"))
        expect(page.get_by_test_id("stAlert")).to_contain_text("not a saved evaluation")
        upload(page, ("evaluation.json", (FIXTURES / "evaluation-v1.json").read_bytes()))
        expect(verdict(page)).to_contain_text("tells specks from shapes")
        select(page, "Model", "mnist – handwritten digits")
        expect(page.get_by_text("The run that comes with Doubtmap")).to_be_visible()
        open_popover(page, "Export")
        assert "S-EDL" in set(pd.read_csv(downloaded(page, "CSV"))["method"])


def test_a_row_from_the_sliders_or_from_a_table(page, server):
    page.goto(f"{server.url}/regression")
    expect(verdict(page)).to_contain_text("The model puts quality at")
    settle(page)
    page.get_by_role("button", name="An unusual row").first.click()
    expect(verdict(page)).to_contain_text("should not be trusted")
    expect(page).to_have_url(re.compile("x0=.*x1="))
    columns = SERVER.catalogue.model_of_any_task("wine").spec.columns
    table = pd.DataFrame({each.name.upper(): [each.typical] * 3 for each in columns})
    table.loc[1, "CHLORIDES"], table["Quality"] = 0.9, [5, 6, None]
    upload(page, ("mine.csv", table.to_csv(sep=";", decimal=",", index=False).encode()))
    expect(page.get_by_text("Row 3 of mine")).to_be_visible()
    expect(page.locator(".st-key-charts-drivers .ytick").last).to_have_text("chlorides")
    expect(page).not_to_have_url(re.compile("x0="))
    expect(page.get_by_text("has no quality in row 4")).to_be_visible()
    open_popover(page, "Export")
    exported = pd.read_csv(downloaded(page, re.compile("(?<!as )CSV")))  # not the grid's own button
    assert (list(exported["row"]), exported["chlorides"][1]) == ([2, 3, 4], 0.9)


def test_boxes_are_drawn_for_a_sample_and_an_upload_may_have_none(page, server, detr_weights):
    page.goto(f"{server.url}/detection?sample=astronaut")
    expect(page.get_by_role("rowheader", name="1. person")).to_be_visible()
    expect(page.get_by_role("img", name="After CLEAR")).to_be_visible()
    photo = PIL.Image.open(SAMPLES / "astronaut.png").resize((2800, 2800))
    upload(page, ("large.jpg", encode(photo, "JPEG")))
    expect(page.get_by_text("large.jpg · Your upload")).to_be_visible()
    open_popover(page, "Export")
    assert 2700 < pd.read_csv(downloaded(page, "CSV"))["bottom"][0] < 2900
    upload(page, ("blank.png", encode(np.zeros((60, 90), np.uint8))))
    expect(verdict(page)).to_contain_text("finds nothing")
