"""The token and classroom mode, on loopback with the token switched on."""

import http.client
import json
import re
import sys

import pytest
from playwright.sync_api import expect
from starlette.requests import HTTPConnection

from pages.parts.server.guard import COOKIE, Guard
from tests.helpers import ROOT, SAMPLES
from tests.pages.driver import DOUBTMAP, open_popover, serving, upload, verdict, visit
from uncertainty_core.server.access import Access

SOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}


def get(server, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request(method, path, headers=headers)
    return connection.getresponse()


@pytest.fixture(scope="module")
def classroom(shapes_folder, tmp_path_factory):
    command = [*DOUBTMAP, "--classroom", "--data", shapes_folder]
    with serving(command, tmp_path_factory.mktemp("classroom")) as server:
        yield server


def link_of(server):
    (link,) = re.findall(r"http://\S+", server.log.read_text())
    return link


def test_under_streamlit_run_every_door_needs_the_token(tmp_path):
    command = [sys.executable, "-m", "streamlit", "run", ROOT / "app.py"]
    command += ["--server.port={port}", "--server.headless=true"]
    with serving(command, tmp_path, DOUBTMAP_TOKEN="s3cret") as server:
        for wrong in (
            {},
            {"Authorization": "token s3cre"},
            {"Cookie": f"doubtmap-{server.port}=x"},
        ):
            for path in ("/", "/review", "/?token=", "/media/a.png", "/_stcore/host-config"):
                assert get(server, path, **wrong).status == 403
            assert get(server, "/_stcore/upload_file/a/b", "PUT", **wrong).read().count(b"<form>")
            assert get(server, "/_stcore/stream", **SOCKET, **wrong).status == 403
        assert json.load(get(server, "/health")) == {"status": "ok"}
        door = get(server, "//sweeps?frames=5&token=s3cret")
        assert (door.status, door.getheader("location")) == (303, "/sweeps?frames=5")
        assert "HttpOnly" in door.getheader("set-cookie")
        cookie = door.getheader("set-cookie").split(";")[0]
        assert get(server, "/_stcore/stream", **SOCKET, Cookie=cookie).status == 101
        assert get(server, "/", Authorization="Bearer s3cret").status == 200


def cookies(response):
    return {each.partition("=")[0]: each for each in response.headers.get_all("set-cookie", [])}


def test_a_browser_with_the_page_in_its_cache_still_gets_its_cookie(server):
    first = get(server, "/")
    again = get(server, "/", **{"If-None-Match": first.getheader("etag")})
    assert again.status == 304
    assert cookies(again)[COOKIE] != cookies(first)[COOKIE]
    assert COOKIE in cookies(get(server, "/_stcore/host-config"))  # a restored tab asks for no page
    assert not cookies(get(server, "/", Cookie=f"{COOKIE}=mine"))
    assert not cookies(get(server, "/favicon.png"))  # a proxy may give this to everyone


@pytest.mark.parametrize(
    ("proxy", "secure"),
    [
        ({}, 0),
        ({"X-Forwarded-Proto": "https"}, 1),
        ({"X-Forwarded-Proto": "HTTPS, http"}, 1),
        ({"X-Forwarded-Proto": "http, https"}, 0),
        ({"Forwarded": 'for=_hidden;proto="https", proto=http'}, 1),
    ],
)
def test_every_cookie_is_secure_just_where_the_browser_speaks_https(classroom, proxy, secure):
    token = link_of(classroom).partition("token=")[2]
    given = cookies(get(classroom, f"/?token={token}", **proxy))
    given |= cookies(get(classroom, "/_stcore/health", Authorization=f"Bearer {token}", **proxy))
    assert {name: each.count("; Secure") for name, each in given.items()} == dict.fromkeys(
        [f"doubtmap-{classroom.port}", COOKIE, "_streamlit_xsrf"], secure
    )


def test_a_student_follows_one_link_and_finds_the_rest_switched_off(browser, page, classroom):
    page.goto(link_of(classroom))
    upload(page, ("mine.png", (SAMPLES / "digit-4.png").read_bytes()))
    expect(verdict(page)).to_contain_text("“4”")
    assert "token" not in page.url
    open_popover(page, "Export")
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert download.value.path().read_text("utf-8-sig").startswith("label")
    assert get(classroom, download.value.url.removeprefix(classroom.url)).status == 403
    page.keyboard.press("Escape")
    visit(page, "Check a model")
    expect(page.get_by_text("1 image scored")).to_be_visible()
    page.get_by_role("combobox", name="Data set").click()
    expect(page.get_by_role("option")).to_have_text(["Your uploads", "The samples"])
    page.keyboard.press("Escape")
    expect(page.get_by_text("Download a public set")).to_have_count(0)


def test_the_token_can_be_pasted_and_the_view_is_kept(page, classroom):
    page.goto(f"{classroom.url}/?sample=digit-0&token=old")
    expect(page.get_by_role("alert")).to_be_visible()
    page.get_by_label("Token").fill(link_of(classroom).partition("token=")[2])
    page.get_by_role("button", name="Open").click()
    expect(verdict(page)).to_contain_text("“0”")


@pytest.mark.parametrize(
    ("host", "needed"),
    [("127.0.0.1", False), ("::1", False), ("localhost", False), ("0.0.0.0", True), ("", True)],
)
def test_any_other_address_makes_a_token(host, needed):
    access = Access(token="", classroom=False)
    access.listen_on(host)
    assert (len(access.token) >= 32) == needed


def test_without_a_token_only_loopback_is_answered():
    def refusal(address, name, origin="http://localhost"):
        scope = {"type": "http", "path": "/", "query_string": b"", "server": (address, 80)}
        headers = [(b"host", name.encode()), (b"origin", origin.encode())]
        request = HTTPConnection(scope | {"headers": headers})
        return Guard(None, Access(token="", classroom=False))._intercept(request)

    assert refusal("127.0.0.1", "localhost:80") is None
    assert b"--token" in refusal("127.0.0.1", "rebound.example").body
    for origin in ("https://elsewhere.example", "null"):
        assert refusal("127.0.0.1", "localhost:80", origin).status_code == 403
    assert refusal("192.0.2.1", "localhost").status_code == 403
