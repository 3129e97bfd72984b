"""Small inputs that the tests make for themselves."""

import io
import os
import time
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from torch import nn

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "assets" / "samples"
FIXTURES = ROOT / "tests" / "fixtures"
SHAPES = ("bar", "box", "post")


def shape(name, random, side=16):
    """A noisy light shape on black, as uint8."""
    pixels = np.zeros((side, side))
    y, x = random.integers(3, side - 9, 2)
    height, width = {"bar": (2, 8), "box": (6, 6), "post": (8, 2)}[name]
    pixels[y : y + height, x : x + width] = random.uniform(150, 255, (height, width))
    return pixels.astype(np.uint8)


def shapes(per_class, seed=0):
    random = np.random.default_rng(seed)
    labels = [name for _ in range(per_class) for name in SHAPES]
    return np.stack([shape(name, random) for name in labels]), np.array(labels)


def encode(picture, kind="PNG", **options):
    if isinstance(picture, np.ndarray):
        picture = PIL.Image.fromarray(picture)
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def write_shapes(folder, per_class, seed=0):
    """An ImageFolder of shapes."""
    for index, (pixels, label) in enumerate(zip(*shapes(per_class, seed), strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        (folder / label / f"{index}.png").write_bytes(encode(pixels))
    return folder


def workbook(**sheets):
    """An .xlsx file, from each sheet's rows."""
    from openpyxl import Workbook

    book, buffer = Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def digit_on_paper(digit):
    """A 28-pixel digit as a phone would see it: dark, large, off centre, under uneven light."""
    ink = np.zeros((600, 800), np.float32)
    ink[60:340, 430:710] = PIL.Image.fromarray(digit).resize((280, 280), PIL.Image.BILINEAR)
    paper = np.linspace(0.6, 0.9, 800) + np.random.default_rng(0).normal(0, 0.01, ink.shape)
    return (255 * (paper * (1 - 0.8 * ink))[..., None] * (1, 0.97, 0.9)).astype(np.uint8)


def public_data(name):
    """A file of the public data sets, which are not part of the repository."""
    folder = os.environ.get("DOUBTMAP_TEST_DATA")
    if not folder or not Path(folder, name).exists():
        skip_outside_ci(f"needs {name} in the folder that DOUBTMAP_TEST_DATA names")
    return Path(folder, name)


def fashion_mnist():
    folder = Path("/usr/share/datasets/fashion-mnist")
    if not folder.exists():
        skip_outside_ci("needs Debian's dataset-fashion-mnist")
    return folder


def skip_outside_ci(reason):
    """What a user's machine may lack, CI must have."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.005)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def hook_count(network):
    kinds = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
    return sum(len(getattr(module, kind)) for module in network.modules() for kind in kinds)


def pooled_network():
    """The network of the frozen version 3 bundle. Never change it."""
    layers = nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 16, 5, 2, 2), nn.ReLU()
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 3))


def pooled_colour_network():
    """The network of the frozen version 4 bundle. Never change it."""
    return nn.Sequential(nn.Conv2d(3, 1, 1), *pooled_network())
