"""A lesion model case by case, as a reviewer meets it; and on pasted photos, and no heads at all.

    python benchmarks/lesion_model.py MODEL MANIFEST HEAD_SCANS PHOTOS DIGITS

It uses the manifest's test scans, or failing those its calibration scans.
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
from uncertainty_core.inputs.image import Image, Mask, resize, to_grey
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.locations import app_root

PATCH = 40
COUNT = 200


def judged(model: Model, volume: Volume, truth: Mask) -> dict[str, object]:
    case = uc.explain_volume(model, volume)
    reading, outline = case._case.outlined, case.outline
    assert reading
    assert outline is not None
    row: dict[str, object] = {"seen as": reading.sequence, "answered": not reading.has_no_answer}
    row |= {each: case.finding == each for each in ("lesion", "possible lesion", "none seen")}
    if size := truth.sum():
        low, high = (reading.size(x) / reading.unit.per_voxel for x in ("sure", "possible"))
        row |= {"one lesion": len(case.lesions) == 1, "range holds": bool(low <= size <= high)}
        row["Dice"] = 2 * (truth & outline).sum() / (size + outline.sum())
        row["range / size"] = (high - low) / size
    return row


def cases(model: Model, scans: list[OutlinedScan]) -> None:
    """Counts, and means. A case with no answer has a Dice of 0."""
    table = pd.DataFrame(
        {"tumour": bool(x.masks), "sequence": x.sequence} | judged(model, x.volume, x.outline())
        for x in scans
    )
    table["named"] = table.pop("seen as") == table["sequence"]
    means = ["Dice", "range / size"]
    groups = table.assign(scans=1).groupby(["tumour", "sequence"])
    counts = groups.sum().drop(columns=means).astype(int)
    print(counts.join(groups[means].mean().round(3)).to_string())


def heads(model: Model, folder: Path) -> None:
    rows = {}
    for path in sorted(each for each in folder.glob("*.nii.gz") if "mask" not in each.name):
        volume, mask = uc.read_volume(path), path.with_name(path.name.replace("t1c", "mask"))
        rows[path.name] = judged(model, volume, (uc.read_volume(mask).values > 0) & (mask != path))
    print(pd.DataFrame(rows).T.to_string())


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
    test = test or [scan for scan in scans if scan.split == "val"]
    cases(model, test)
    pasted(model, [scan for scan in test if scan.masks], photos)
    sets = {"photos": photos, "digits": some_of(digit_set), "documents": list(documents())}
    for kind, images in sets.items():
        table: pd.DataFrame = uc.score(model, images)
        print(f"Flagged unfamiliar: {table['unfamiliar'].sum()} of {len(table)} {kind}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
