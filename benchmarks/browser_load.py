"""The real server in Chromium: the first result, the first openings, a click, and eight tabs.

python benchmarks/browser_load.py
"""

import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from playwright.sync_api import Browser, Page, expect, sync_playwright
from timing import Contender, medians, seconds

TABS = [  # a link, and words that belong to its result alone
    ("?sample=digit-0", "“0”"),
    ("?sample=digit-4&method=ig", "“4”"),
    ("?sample=digit-7&method=shap", "“7”"),
    ("?sample=digit-9&method=gradcam", "“9”"),
    ("?sample=ambiguous-1", "between"),
    ("?sample=cat&model=imagenette&method=shap", "unlike the data"),
    ("sweeps?sample=digit-9", "goes from “9”"),
    ("deletion?sample=digit-7", "The belief map by FullGrad"),
]
# Until the script has ended, nothing is stale, and the page has been painted with the new verdict.
CLICK = """async (button, words) => {
  const frame = () => new Promise(requestAnimationFrame);
  const isDone = () =>
    document.querySelector('[data-testid=stMain] h2').textContent.includes(words) &&
    document.querySelector('[data-test-script-state=notRunning]') &&
    !document.querySelector('[data-stale=true]');
  button.click();
  while (!isDone()) await frame();
  await frame();
}"""
WARM_UP = 8  # seconds
PATIENCE = 120_000  # milliseconds; the browser shares its cores with the server
expect.set_options(timeout=PATIENCE)


@contextmanager
def server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "uncertainty_core", "--no-browser", "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            next(line for line in process.stderr if "Doubtmap is at" in line)
            time.sleep(0.05)  # it says so just before it listens
            yield f"http://127.0.0.1:{port}/"
        finally:
            process.kill()


def await_result(page: Page, words: str) -> None:
    expect(page.get_by_role("heading", level=2)).to_contain_text(words)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    page.locator(".stage .overlay, .strip .overlay").first.wait_for(timeout=PATIENCE)


def launch(browser: Browser) -> None:
    def imports() -> None:
        subprocess.run([sys.executable, "-c", "import torch, streamlit"], check=True)

    def first_result() -> tuple[float, float]:
        with browser.new_context() as context:
            page, start = context.new_page(), time.perf_counter()
            with server() as url:
                page.goto(url)
                page.get_by_role("heading", level=2).wait_for()
                verdict = time.perf_counter() - start
                await_result(page, "between")
                return verdict, time.perf_counter() - start

    rounds = [(seconds(imports), *first_result()) for _ in range(6)][1:]
    least, verdict, drawn = map(median, zip(*rounds, strict=True))
    print(
        f"Importing torch and Streamlit takes {least:.1f} s. From launch, the verdict takes "
        f"{verdict / least:.2f} x that, and the drawn maps {drawn / least:.2f} x"
    )


def clicker(browser: Browser, url: str) -> Contender:
    page = browser.new_context().new_page()
    page.goto(url)
    await_result(page, "between")

    def choose(digit: tuple[str, str]) -> None:
        page.get_by_role("button", name=f"A clear {digit[0]}").evaluate(CLICK, f"“{digit[1]}”")

    return choose


def click(browser: Browser, url: str) -> None:
    digits = [("zero", "0"), ("four", "4"), ("seven", "7"), ("nine", "9")] * 4
    print(f"A click on a sample takes {medians([clicker(browser, url)], digits)[0]:.2f} s")


def first_openings(browser: Browser) -> None:
    """Each on a server that has just started and is idle, until a map is drawn."""

    def opening(route: str) -> float:
        with server() as url, browser.new_context() as context:
            page = context.new_page()
            time.sleep(WARM_UP)
            start = time.perf_counter()
            page.goto(url + route, wait_until="commit")
            page.locator(".stage .overlay[src], .strip .overlay, .hm image").first.wait_for()
            return time.perf_counter() - start

    rounds = [(opening(""), opening("compare")) for _ in range(3)]
    explore, methods = map(median, zip(*rounds, strict=True))
    print(f"Explore first opens in {explore:.1f} s, and Methods in {methods / explore:.2f} x that")


def tabs(browser: Browser, url: str) -> None:
    pages = [browser.new_context().new_page() for _ in TABS]
    for page, (link, _) in zip(pages, TABS, strict=True):
        page.goto(url + link, wait_until="commit")
    for page, (_, words) in zip(pages, TABS, strict=True):
        await_result(page, words)
        expect(page.get_by_test_id("stAlert")).to_have_count(0)
    print(f"{len(pages)} tabs at once each got their own result, with no error")


if __name__ == "__main__":
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        launch(chromium)
        first_openings(chromium)
        with server() as address:
            click(chromium, address)
            tabs(chromium, address)
