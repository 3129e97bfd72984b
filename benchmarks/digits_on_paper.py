"""How often a photo of a digit on paper is read right, and an empty page is called empty.

python benchmarks/digits_on_paper.py mnist.npz

The photos are rendered: an MNIST digit is retraced in some ink on some paper, which is then bent,
tilted, perhaps laid on a table, lit unevenly and saved as a noisy JPEG. Develop with
``--part train`` and another seed, so that the test digits stay unseen.
"""

import argparse
import itertools

import cv2
import numpy as np
import pandas as pd
from numpy.random import Generator
from skimage.morphology import skeletonize

import uncertainty_core as uc
from uncertainty_core.inputs.image import Pixels

SIDE = 1200
PAPERS = ("plain", "ruled", "squared", "dotted")
# The range of each ink's darkness, and of its stroke's width as a share of the digit's height.
INKS = {
    "pen": ((0.55, 0.9), (0.02, 0.06)),
    "pencil": ((0.18, 0.45), (0.02, 0.06)),
    "marker": ((0.6, 0.95), (0.08, 0.15)),
    "chalk": ((0.4, 0.85), (0.04, 0.1)),
}
Y, X = np.mgrid[:SIDE, :SIDE].astype(np.float32)


def blotches(random: Generator, rows: int, columns: int) -> Pixels:
    """Smooth noise of about unit size."""
    coarse = random.standard_normal((rows, columns), np.float32)
    return np.asarray(cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC), np.float32)


def band(distance: Pixels, width: float) -> Pixels:
    return np.clip(width / 2 + 0.5 - np.abs(distance), 0, 1)


def printed(random: Generator, paper: str) -> Pixels:
    """The darkness of a paper's lines or dots."""
    spacing = float(np.exp(random.uniform(np.log(18), np.log(220))))
    width = random.uniform(1.2, min(6, spacing / 7))
    down, across = ((axis + random.uniform(0, spacing)) % spacing - spacing / 2 for axis in (Y, X))
    lines = np.zeros_like(X)
    if paper == "ruled":
        lines = band(down, width)
    if paper == "squared":
        lines = np.maximum(band(down, width), band(across, width))
    if paper == "dotted":
        lines = band(np.hypot(down, across), 1.6 * width)
    if paper in ("ruled", "squared") and random.random() < 0.5:
        lines = np.maximum(lines, band(X - random.uniform(0.15, 0.35) * SIDE, 1.3 * width))
    if random.random() < 0.25:
        lines = lines.T
    return lines * random.uniform(0.12, 0.55) * (1 + 0.06 * blotches(random, 12, 12))


def written(random: Generator, digit: Pixels, ink: str, height: int) -> Pixels:
    """The darkness of a digit retraced along its middle line, somewhere on the sheet."""
    darkness, width = (random.uniform(*bounds) for bounds in INKS[ink])
    side = round(height * 28 / 20)
    large = cv2.resize(digit, (side, side), interpolation=cv2.INTER_CUBIC)
    distance = cv2.distanceTransform((~skeletonize(large > 100)).astype(np.uint8), cv2.DIST_L2, 5)
    reach = max(0, (660 - height) // 2)
    top, left = (SIDE - side) // 2 + random.integers(-reach, reach + 1, 2) * 3 // 4
    strokes = np.zeros_like(X)
    strokes[top : top + side, left : left + side] = band(distance, max(2.5, width * height))
    grain = 0.22 if ink in ("pencil", "chalk") else 0.04
    pressure = 1 + grain * blotches(random, 500, 500) + 0.1 * blotches(random, 20, 20)
    return np.clip(strokes * darkness * pressure, 0, 0.97)


def photographed(random: Generator, sheet: Pixels) -> Pixels:
    """The sheet as a phone sees it."""
    zoom = random.uniform(0.6, 0.85) if random.random() < 0.3 else 1.1
    corners = SIDE * np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    turn = cv2.getRotationMatrix2D((0, 0), random.normal(0, 5), zoom)[:, :2]
    seen = (corners - SIDE / 2) @ turn.T + SIDE / 2 + random.normal(0, 0.025 * SIDE, (4, 2))
    view = cv2.getPerspectiveTransform(corners, seen.astype(np.float32))
    bend = random.uniform(0, 4)
    bent_x, bent_y = X + bend * blotches(random, 3, 3), Y + bend * blotches(random, 3, 3)
    sheet = np.asarray(cv2.remap(sheet, bent_x, bent_y, cv2.INTER_LINEAR, None, 1), np.float32)
    cover = cv2.warpPerspective(np.ones_like(X), view, (SIDE, SIDE))
    table = random.uniform(0.1, 0.7) * (1 + random.uniform(0, 0.15) * blotches(random, 200, 8))
    photo = np.asarray(cv2.warpPerspective(sheet, view, (SIDE, SIDE)), np.float32)
    photo += (1 - np.asarray(cover, np.float32)) * table

    photo *= 1 + 0.07 * blotches(random, 3, 3)
    if random.random() < 0.4:
        edge = blotches(random, 3, 3) * random.uniform(3, 30)
        photo *= 1 - random.uniform(0.1, 0.45) * np.clip(edge, 0, 1)
    photo = np.asarray(cv2.GaussianBlur(photo, (0, 0), random.uniform(0.4, 1.2)), np.float32)
    photo += random.uniform(0.003, 0.025) * random.standard_normal(photo.shape, np.float32)
    photo = photo[150:-150] if random.random() < 0.5 else photo[:, 150:-150]
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(50, 95))]
    _, jpeg = cv2.imencode(".jpg", (255 * photo).clip(0, 255).astype(np.uint8), quality)
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), np.float32) / np.float32(255)


def page(random: Generator, paper: str, ink: str, digit: Pixels | None, height: int) -> Pixels:
    lines = printed(random, paper)
    strokes = np.zeros_like(X) if digit is None else written(random, digit, ink, height)
    clear = 1 - np.maximum(lines, strokes)
    if random.random() < 0.5:
        clear = (1 - lines) * (1 - strokes)  # the line shows through the ink
    if ink == "chalk":
        return photographed(random, 1 - random.uniform(0.65, 0.9) * clear)
    return photographed(random, random.uniform(0.6, 0.95) * clear)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", help="the path of mnist.npz")
    parser.add_argument("--part", choices=["train", "test"], default="test")
    parser.add_argument("--pages", type=int, default=30, help="for each paper and ink")
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    data, model = np.load(arguments.mnist), uc.load_model("mnist")
    digits, labels = data[f"x_{arguments.part}"], data[f"y_{arguments.part}"]
    random, rows = np.random.default_rng(arguments.seed), []
    for paper, ink, number in itertools.product(PAPERS, INKS, range(arguments.pages)):
        pick = random.integers(len(digits))
        height = round(np.exp(random.uniform(np.log(36), np.log(600))))
        photo = page(random, paper, ink, digits[pick], height)
        fitted = model.spec.preprocessing.fit(uc.read_image(photo), "auto")
        row = {"paper": paper, "ink": ink, "tiny": height < 0.05 * SIDE}
        row["right"] = not fitted.warnings and uc.score(model, [fitted]).label[0] == str(
            labels[pick]
        )
        row["missed"] = bool(fitted.warnings)
        if number % 4 == 0:
            empty = uc.read_image(page(random, paper, ink, None, 0))
            row["warned"] = bool(model.spec.preprocessing.fit(empty, "auto").warnings)
        rows.append(row)
    results = pd.DataFrame(rows).astype({"warned": float})
    table = results.pivot_table("right", "paper", "ink", margins=True, sort=False)
    print(table.to_string(float_format="{:.1%}".format))
    subsets = {
        "Pen and pencil on ruled and squared paper": results.query(
            "paper in ('ruled', 'squared') and ink in ('pen', 'pencil')"
        ).right,
        "Digits of 3 to 5% of the frame": results.right[results.tiny],
        "Digits that got the warning": results.missed,
        "Empty pages that got the warning": results.warned.dropna(),
    }
    for name, outcomes in subsets.items():
        print(f"{name}: {outcomes.mean():.1%} of {len(outcomes)}")
