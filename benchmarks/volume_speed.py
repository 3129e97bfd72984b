"""A 256 x 256 x 176 head under ``glioma``: time beside the network's bare passes, and memory.

    python benchmarks/volume_speed.py

With Chromium on the PATH, also how soon the page shows a first slice.
"""

import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
import torch
from scipy.ndimage import zoom
from timing import machine, medians

import uncertainty_core as uc
from uncertainty_core.bundles.model import Model
from uncertainty_core.locations import app_root


def head(seed: int) -> bytes:
    """The painted sample at 1 mm, in noise of its own, so that nothing is recalled."""
    sample = nibabel.Nifti1Image.load(app_root() / "assets" / "samples" / "colin27-painted.nii.gz")
    voxels = zoom(np.asarray(sample.dataobj), (1, 1, 176 / 60), order=1).astype(np.int16) * 8
    voxels = np.pad(voxels, [(37, 38), (19, 20), (0, 0)])
    voxels += np.random.default_rng(seed).integers(0, 30, voxels.shape, np.int16)
    return nibabel.Nifti1Image(voxels, np.eye(4)).to_bytes()


def in_the_library() -> None:
    model, file = uc.load_model("glioma", device="cpu"), head(0)
    assert isinstance(model, Model)
    x = torch.cat([model.preprocess(image) for image in uc.read_volume(file).slices])

    @torch.no_grad()
    def bare(_volume: object) -> None:
        for part in x.split(model.batch_size):
            model.module(part.to(memory_format=torch.channels_last))

    volumes = (uc.read_volume(file) for _ in range(8))
    floor, ours = medians([bare, lambda volume: uc.explain_volume(model, volume)], volumes)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    print(f"{machine()}: {ours:.1f} s, {ours / floor:.2f} x the bare passes; {peak:.2f} GB at most")


def on_the_page(chromium: str) -> None:
    from playwright.sync_api import sync_playwright

    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests.pages import driver

    with (
        tempfile.TemporaryDirectory() as folder,
        driver.serving(driver.DOUBTMAP, Path(folder)) as server,
        sync_playwright() as playwright,
    ):
        page, file = driver.new_page(driver.launch_chromium(playwright, chromium)), head(1)
        page.goto(f"{server.url}/review")
        driver.verdict(page).wait_for()
        driver.upload(page, ("head.nii", file))
        start = time.perf_counter()
        page.locator(".view .picture[src]").wait_for()
        first = time.perf_counter() - start
        page.locator(".st-key-answers").wait_for()
        whole = time.perf_counter() - start
    print(f"From the upload: a first slice at {first:.1f} s, and the answers at {whole:.1f} s")


if __name__ == "__main__":
    in_the_library()
    if path := shutil.which("chromium"):
        on_the_page(path)
