import base64
import io
import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.testing.v1 import AppTest

from tests.helpers import ROOT, until

DOUBTMAP = [sys.executable, "-m", "uncertainty_core", "--no-browser", "--port", "{port}"]
PATIENCE = 90
# A chart is resized in a later frame, or on a short timer. Even when busy, these come in order.
AFTER_A_PENDING_RESIZE = "new Promise(done => requestAnimationFrame(() => setTimeout(done, 250)))"

expect.set_options(timeout=PATIENCE * 1000)


@dataclass
class Server:
    port: int
    pid: int
    log: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"


@contextmanager
def serving(command, folder, **environment):
    """Run ``command`` in ``folder``, and wait until it listens on the port that it was given."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [str(part).replace("{port}", str(port)) for part in command],
            cwd=folder,
            env=os.environ | environment,
            stdout=output,
            stderr=output,
        )
    try:
        until(lambda: "Doubtmap is at" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield Server(port, process.pid, log)
    finally:
        process.kill()
        process.wait()


def opened(page, **link):
    """A page that has run once, without a browser."""
    app = AppTest.from_file(ROOT / "pages" / f"{page}.py", default_timeout=120)
    app.query_params.update(link)
    assert not app.run().exception
    return app


def launch_chromium(playwright, path):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    # Unseen toolbars and an emulated graphics card would take a fifth of the time.
    toolbars = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI"
    lean = [
        "--disable-gpu",
        "--disable-software-rasterizer",
        f"--disable-features={toolbars},WebUIReloadButton,PreloadTopChromeWebUI,"
        "SpareRendererForSitePerProcess",
    ]
    camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    return playwright.chromium.launch(executable_path=path, args=[*quiet, *lean, *camera])


def new_page(browser, width=1440, **options):
    page = browser.new_context(viewport={"width": width, "height": 900}, **options).new_page()
    page.set_default_timeout(PATIENCE * 1000)
    return page


def verdict(page):
    return page.get_by_test_id("stMain").get_by_role("heading", level=2)


def settle(page):
    """Wait until the script has finished."""
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


class SlowLine:
    """Stands between the page and its server. Make it before the page is opened."""

    def __init__(self, page):
        self.page, self.holding, self.held = page, False, []
        page.route_web_socket("**/stream", self._connect)

    def click_both(self, first, second):
        """Click again just before the page hears that the first click's run has ended."""
        settle(self.page)
        self.holding = True
        first.click()
        # Asking the page for its title lets its messages in.
        until(lambda: self.page.title() and (self.held or not self.holding))
        second.click()

    def _connect(self, browser):
        server = browser.connect_to_server()

        def down(frame):
            ends = self.holding and ForwardMsg.FromString(frame).HasField("script_finished")
            (self.held.append if self.held or ends else browser.send)(frame)

        def up(frame):
            while self.held:
                self.holding = False
                browser.send(self.held.pop(0))
            server.send(frame)

        server.on_message(down)
        browser.on_message(up)


def plot(page, key):
    """A chart. While it is being replaced, Streamlit keeps the old one beside it."""
    charts = page.locator(f".st-key-{key} .js-plotly-plot")
    expect(charts).to_have_count(1)
    return charts.last


def drawn_maps(page, key):
    """The values of the heat maps that Plotly has drawn."""
    expect(plot(page, key).locator(".hm image").nth(2)).to_be_attached()
    return plot(page, key).evaluate(
        "p => p._fullData.filter(t => t.type === 'heatmap').map(t => t.z.map(row => [...row]))"
    )


def overlays(page):
    """Explore's maps by name, as the RGBA pixels that lie over the image."""
    expect(page.locator(".thumbnail .overlay[src]").nth(2)).to_be_attached()
    settle(page)
    sources = page.locator(".thumbnail:has(.overlay[src])").evaluate_all(
        "all => all.map(each => [each.dataset.name, each.querySelector('.overlay').src])"
    )
    files = {name: base64.b64decode(url.partition(",")[2]) for name, url in sources}
    return {
        name: np.asarray(PIL.Image.open(io.BytesIO(data)).convert("RGBA"))
        for name, data in files.items()
    }


def upload(page, *files):
    settle(page)
    page.locator("input[type=file]").set_input_files(
        [
            {"name": name, "mimeType": "application/octet-stream", "buffer": data}
            for name, data in files
        ]
    )


def select(page, label, option):
    settle(page)
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def open_popover(page, label):
    settle(page)
    page.get_by_test_id("stPopoverButton").filter(has_text=label, visible=True).click()


def visit(page, entry, tab=None):
    """Follow the navigation bar, and then a tab, without loading the app anew."""
    links = [page.get_by_test_id("stTopNavLink").filter(has_text=entry, visible=True).first]
    links += [page.locator(".st-key-tabs").get_by_role("link", name=tab)] if tab else []
    for link in links:
        settle(page)
        address = link.evaluate("link => link.href").partition("?")[0]
        link.click()
        expect(page).to_have_url(re.compile(f"^{re.escape(address)}([?]|$)"))
    settle(page)


def point_at(target, across, down, label):
    """Point at these shares of ``target`` until ``label`` shows, and return the target's box.

    Plotly may resize a chart after the run has ended, which moves the target away.
    """
    page = target.page
    settle(page)
    for _ in range(PATIENCE):
        if box := target.bounding_box():
            x, y = box["x"] + across * box["width"], box["y"] + down * box["height"]
            page.mouse.move(x - 1, y)
            page.mouse.move(x, y)
        with suppress(AssertionError):
            expect(label).to_be_visible(timeout=1000)
            page.evaluate(AFTER_A_PENDING_RESIZE)
            if box and label.is_visible() and target.bounding_box() == box:
                return box
    raise AssertionError(f"Pointing at {target} never showed {label}.")


def drag(page, box, *points):
    """Press the mouse, and move it through ``points``, which are shares of ``box``."""
    places = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points]
    page.mouse.move(*places[0], steps=2)
    page.mouse.down()
    for place in places[1:]:
        page.mouse.move(*place, steps=5)
    page.mouse.up()


def downloaded(page, button):
    """Click a download button, and return the file's path."""
    settle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path()
