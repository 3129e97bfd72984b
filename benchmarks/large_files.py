"""A 50-megapixel JPEG, an 80-megapixel PNG and a 512 x 512 x 400 scan, beside their bare decoding.

python benchmarks/large_files.py
"""

import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import nibabel
import numpy as np
import PIL.Image
from playwright.sync_api import Page, expect, sync_playwright
from scipy.ndimage import zoom
from timing import medians, seconds

import uncertainty_core as uc
from uncertainty_core.locations import app_root

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.pages import driver

SAMPLES = app_root() / "assets" / "samples"
CHOOSING_MS = 3000  # a person finds the file, and the page meanwhile loads its scripts
PEAK = """
import resource, sys, uncertainty_core as uc
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
model = uc.load_model("cifar10")
uc.explain(model, sys.argv[1])
before = peak()
uc.explain(model, sys.argv[2])
print(peak() - before)
"""


def photo(path: Path) -> Path:
    """An enlarged sample, with a sensor's noise so that it packs as a real photo does."""
    pixels = np.array(PIL.Image.open(SAMPLES / "coffee.png").convert("RGB").resize((8688, 5792)))
    noise = np.random.default_rng(0).integers(0, 9, (*pixels.shape[:2], 1), np.uint8)
    PIL.Image.fromarray(pixels.clip(0, 247) + noise).save(path, quality=92)
    return path


def scan(path: Path) -> Path:
    small = np.asarray(nibabel.Nifti1Image.load(SAMPLES / "colin27.nii.gz").dataobj)
    voxels = zoom(small, np.divide((512, 512, 400), small.shape), order=0).astype(np.int16) * 8
    voxels += np.random.default_rng(0).integers(0, 30, voxels.shape, np.int16)
    nibabel.Nifti1Image(voxels, np.diag([0.35, 0.42, 0.45, 1])).to_filename(path)
    return path


def decode(path: Path) -> None:
    PIL.Image.open(path).load()


def in_the_library(jpeg: Path) -> None:
    model = uc.load_model("imagenette", "cpu")
    floor, ours = medians([decode, partial(uc.explain, model, method="fullgrad")], [jpeg] * 6)
    print(f"uc.explain of the JPEG: {ours:.2f} s, {ours / floor:.2f} x Pillow's decoding")
    reduced, whole = (uc.explain(model, each, "fullgrad") for each in (jpeg, uc.read_image(jpeg)))
    pixels, maps = (
        np.abs(first - second)
        for first, second in (
            (reduced.image.pixels, whole.image.pixels),
            (reduced.maps.belief, whole.maps.belief),
        )
    )
    print(f"That moves the input by {pixels.mean():.4f}, the belief map by {maps.mean():.4f}")


def memory(png: Path) -> None:
    picture = PIL.Image.open(SAMPLES / "coffee.png").convert("RGBA")
    picture.putalpha(picture.getchannel("R"))
    picture.resize((10_000, 8000), PIL.Image.Resampling.NEAREST).save(png, compress_level=1)
    launcher = "import subprocess, sys; subprocess.run(sys.argv[1:])"  # or our peak is inherited
    command = [sys.executable, "-c", launcher, sys.executable, "-c", PEAK]
    grown = int(subprocess.check_output([*command, str(SAMPLES / "cat.png"), str(png)]))
    print(f"The PNG takes {grown / (10_000 * 8000 * 4):.2f} x its decoded bytes")


def after_upload(page: Page, url: str, path: Path, drawn: str) -> float:
    page.goto(url)
    driver.verdict(page).wait_for()
    driver.settle(page)
    page.wait_for_timeout(CHOOSING_MS)
    start = time.perf_counter()
    page.locator("input[type=file]").set_input_files(path)
    page.locator(drawn).first.wait_for()
    taken = time.perf_counter() - start
    expect(page.get_by_text(path.name).first).to_be_visible()
    driver.settle(page)
    page.context.close()
    return taken


def on_the_page(jpeg: Path, nifti: Path, chromium: str) -> None:
    with driver.serving(driver.DOUBTMAP, jpeg.parent) as server, sync_playwright() as playwright:
        browser = driver.launch_chromium(playwright, chromium)
        link, drawn = f"{server.url}/?model=imagenette", '.stage .ground[src^="data:image/jpeg"]'
        drawn = f'body:has([data-testid="stCaptionContainer"]:has-text("Your upload")) {drawn}'
        times = [after_upload(driver.new_page(browser), link, jpeg, drawn) for _ in range(4)]
        floor = median(seconds(lambda: decode(jpeg)) for _ in range(3))
        print(
            f"Upload to maps: {median(times[1:]):.1f} s, {median(times[1:]) / floor:.1f} x Pillow"
        )
        link = f"{server.url}/review"
        first = after_upload(driver.new_page(browser), link, nifti, ".view .picture[src]")
        floor = seconds(lambda: np.asarray(nibabel.Nifti1Image.load(nifti).dataobj))
        print(f"Upload to a first slice: {first:.1f} s, {first / floor:.1f} x nibabel's loading")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        large = photo(Path(folder, "large.jpg"))
        in_the_library(large)
        memory(Path(folder, "large.png"))
        if found := shutil.which("chromium"):
            on_the_page(large, scan(Path(folder, "large.nii.gz")), found)
