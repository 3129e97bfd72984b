"""Each internal of Streamlit's or Starlette's that the app leans on is taken away in turn."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager

from tests.helpers import SAMPLES
from tests.pages.driver import opened

RENAMED_LIMIT = """
import runpy, starlette.formparsers as parsers, tempfile
parsers.SpooledTemporaryFile = lambda max_size: tempfile.SpooledTemporaryFile(2**20)
runpy.run_module("uncertainty_core", run_name="__main__")
"""
RENAMED_IN_THE_BROWSER = {
    "data-test-script-state": "data-run-state",
    "window.Plotly=": "window.Charts=",
}


def test_a_server_that_would_spool_uploads_to_disk_does_not_start():
    command = [sys.executable, "-c", RENAMED_LIMIT, "--no-browser"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode
    assert "would write uploads to disk" in ended.stderr
    assert "Doubtmap is at" not in ended.stderr


@pytest.mark.parametrize("is_there", [True, False])
def test_an_upload_is_taken_whether_or_not_streamlits_copy_can_be_freed(
    is_there, monkeypatch, caplog
):
    freed = []
    monkeypatch.setattr(MemoryUploadedFileManager, "remove_file", lambda *_: freed.append(1))
    if not is_there:
        monkeypatch.delattr(MemoryUploadedFileManager, "remove_file")
    app = opened("explore")
    app.file_uploader[0].upload("mine.png", (SAMPLES / "digit-4.png").read_bytes()).run()
    assert not app.exception
    assert "“4”" in app.header[0].value
    assert (bool(freed), "keeps a copy" in caplog.text) == (is_there, not is_there)


def test_with_the_browsers_internals_renamed_pages_work_and_downloads_come(page, server):
    renamed, errors = set(), []

    def rename(route):
        source = route.fetch().text()
        for old, new in RENAMED_IN_THE_BROWSER.items():
            renamed.update([old] * (old in source))
            source = source.replace(old, new)
        route.fulfill(body=source, content_type="text/javascript")

    page.route("**/static/js/{index,PlotlyChart}.*.js", rename)
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(f"{server.url}/what_if?sample=digit-7")
    expect(page.locator(".hm image").first).to_be_attached()
    assert renamed == set(RENAMED_IN_THE_BROWSER)
    page.get_by_role("button", name="Display").click()
    page.get_by_role("slider", name="Overlay opacity").fill("0.5")
    page.wait_for_url("**opacity=0.5*")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert download.value.path().read_text("utf-8-sig").startswith("label")
    assert not errors
