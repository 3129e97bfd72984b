"""A lesion model on what its card does not cover: other heads, pasted photos, and no heads at all.

    python benchmarks/lesion_model.py MODEL MANIFEST HEAD_SCANS PHOTOS DIGITS

The photos are pasted into the manifest's test scans, or failing those its calibration scans.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
from matplotlib import get_data_path
from PIL import ImageDraw, ImageFont
from scipy.ndimage import binary_fill_holes

import uncertainty_core as uc
from uncertainty_core.analysis.metrics import auroc
from uncertainty_core.bundles.model import Model
from uncertainty_core.inputs.datasets.outlined import OutlinedScan, read_outlined
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.inputs.image import Image, resize, to_grey
from uncertainty_core.locations import app_root

PATCH = 40
COUNT = 200


def heads(model: Model, folder: Path) -> None:
    print("| Scan | Slices accepted | Slices called lesion | Dice | The model says |")
    print("| --- | ---: | ---: | ---: | --- |")
    for path in sorted(folder.glob("*.nii.gz")):
        if "mask" in path.name:
            continue
        case = uc.explain_volume(model, path)
        assert case.outline is not None
        table, dice = case.table[case.table["in_range"]], ""
        if (mask := path.with_name(path.name.replace("t1c", "mask"))) != path:
            truth = uc.read_volume(mask).values > 0
            dice = f"{2 * (truth & case.outline).sum() / (truth.sum() + case.outline.sum()):.2f}"
            dice += f"; it holds {case.outline[truth].mean():.0%} of the mask"
        called = case.outline[table.index].any((1, 2))
        print(
            f"| {path.name.partition('.')[0]} | {table['accepted'].sum()} of {len(table)} "
            f"| {called.sum()} | {dice} | {case._case.reading.headline()} |"
        )


def pasted(model: Model, scans: list[OutlinedScan], photos: list[Image]) -> None:
    """Half of the patches are whole photos, shrunk, and half are cut from them."""
    random, found = np.random.default_rng(0), []
    for number, photo in enumerate(photos):
        volume = scans[number % len(scans)].volume
        pixels = volume.slices[int(len(volume) * random.uniform(0.45, 0.7))].pixels.copy()
        head = binary_fill_holes(pixels > volume.places[0].head.level / 2)
        top, left = (np.argwhere(head).mean(0) + random.integers(-45, 5, 2)).astype(int)
        grey, inside = to_grey(photo.pixels), np.zeros(pixels.shape, bool)
        patch = resize(grey, (PATCH, PATCH)) if number % 2 else grey[90:, 90:][:PATCH, :PATCH]
        inside[top : top + PATCH, left : left + PATCH] = True
        pixels[inside] = patch.ravel() * pixels.max()
        result = uc.explain(model, pixels, "local")
        vacuity = np.nan_to_num(result.over_original(result.maps.vacuity))
        found.append(auroc(vacuity[head | inside], inside[head | inside]))
    print(f"Vacuity finds a pasted photo: AUROC {np.mean(found):.3f} on {len(found)} slices")


def documents() -> Iterator[PIL.Image.Image]:
    """Pages of the manual, in fonts that training never draws with."""
    random, fonts = np.random.default_rng(0), Path(get_data_path(), "fonts", "ttf")
    lines = (app_root() / "docs" / "methods.md").read_text(encoding="utf-8").splitlines()
    for number in range(COUNT // 2):
        name = ("DejaVuSans", "DejaVuSerif", "DejaVuSansMono", "STIXGeneral")[number % 4]
        font = ImageFont.truetype(fonts / f"{name}.ttf", int(random.integers(9, 24)))
        paper, ink = (int(random.integers(190, 256)), 20) if number % 5 else (0, 230)
        page, start = PIL.Image.new("L", (620, 877), paper), random.integers(len(lines) - 50)
        text = "\n".join(lines[start : start + random.integers(5, 50)])
        ImageDraw.Draw(page).multiline_text((40, 60), text, ink, font)
        yield page.rotate(random.normal(0, 2), fillcolor=paper)


def some_of(path: str) -> list[Image]:
    items = read_dataset(path).part("test").items
    return [item.read() for item in items[:: len(items) // COUNT][:COUNT]]


def main(name: str, manifest: str, head_scans: str, photo_set: str, digit_set: str) -> None:
    model, photos, scans = uc.load_model(name), some_of(photo_set), read_outlined(Path(manifest))
    assert isinstance(model, Model)
    heads(model, Path(head_scans))
    test = [scan for scan in scans if scan.split == "test"]
    pasted(model, test or [scan for scan in scans if scan.split == "val"], photos)
    sets = {"photos": photos, "digits": some_of(digit_set), "documents": list(documents())}
    for kind, images in sets.items():
        table: pd.DataFrame = uc.score(model, images)
        print(f"Flagged unfamiliar: {table['unfamiliar'].sum()} of {len(table)} {kind}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
