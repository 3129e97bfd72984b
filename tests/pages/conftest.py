"""A real server and a real browser."""

import shutil

import pytest

from tests.helpers import skip_outside_ci
from tests.pages.driver import DOUBTMAP, launch_chromium, new_page, serving


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if path is None:
        skip_outside_ci("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield launch_chromium(playwright, path)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(DOUBTMAP, tmp_path_factory.mktemp("elsewhere")) as running:
        yield running


@pytest.fixture
def page(browser):
    page = new_page(browser)
    yield page
    assert not page.get_by_text("Something went wrong").count()
    page.context.close()
