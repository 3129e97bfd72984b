"""Painted scenes: a sky over grass, with a red ball and perhaps a yellow box."""

import numpy as np
import PIL.Image
import pytest
import torch
from torch import nn

import uncertainty_core as uc
from uncertainty_core.cli import main

CLASSES = ["sky", "grass", "ball", "box"]
COLOURS = np.array([(90, 150, 240), (40, 150, 50), (220, 30, 30), (240, 220, 40)])
SIDE = 64
FORMAT = {"size": SIDE, "mean": 0.5, "std": 0.25}
TINY = ["--arch", "test_vit", "--no-pretrained", "--size", "192", "--epochs", "3"]


def scene(seed, box=None):
    random, (y, x) = np.random.default_rng(seed), np.indices((SIDE, SIDE))
    labels = (y > random.integers(22, 30)).astype(np.uint8)
    labels[np.hypot(y - random.integers(20, 44), x - random.integers(14, 20)) < 11] = 2
    if seed % 3 == 0 if box is None else box:
        top = random.integers(8, 36)
        labels[top : top + 20, 40:60] = 3
    pixels = COLOURS[labels] + random.normal(0, 6, (SIDE, SIDE, 3))
    return pixels.clip(0, 255).astype(np.uint8), labels


def with_stranger(pixels):
    """With a violet chessboard, which no scene has, in the middle."""
    strange, squares = pixels.copy(), (np.indices((32, 32)) // 2).sum(0) % 2
    strange[16:48, 28:60] = np.array([(130, 0, 200), (255, 255, 255)])[squares]
    return strange


def write_scenes(folder, count=24, first=0, extent=lambda _: "all"):
    folder.mkdir(parents=True)
    rows = ["path,mask,labelled"]
    for number in range(first, first + count):
        pixels, labels = scene(number)
        if extent(number) == "things":
            labels[labels < 2] = 255
        PIL.Image.fromarray(pixels).save(folder / f"{number}.png")
        PIL.Image.fromarray(labels).save(folder / f"{number}-mask.png")
        rows.append(f"{number}.png,{number}-mask.png,{extent(number)}")
    (folder / "classes.txt").write_text("\n".join(CLASSES) + "\n")
    (folder / "photos.csv").write_text("\n".join(rows) + "\n")
    return folder / "photos.csv"


def untrained(classes):
    layers = nn.Conv2d(3, 12, 3, padding=1), nn.ReLU(), nn.Conv2d(12, classes, 3, padding=1)
    return nn.Sequential(*layers)


def trained(classes, targets, loss):
    torch.manual_seed(0)
    pixels, labels = (torch.tensor(np.stack(x)) for x in zip(*map(scene, range(6)), strict=True))
    pixels[0, :6], labels[0, :6] = 115, 0  # what deletion fills with is nothing
    network, x = untrained(classes), (pixels.movedim(-1, 1) / 255 - 0.5) / 0.25
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(100):
        optimiser.zero_grad()
        loss(network(x), targets(labels)).backward()
        optimiser.step()
    return network.eval()


@pytest.fixture(scope="session")
def unet():
    return trained(4, lambda labels: labels.long(), nn.CrossEntropyLoss())


@pytest.fixture(scope="session")
def ball_finder():
    return trained(1, lambda labels: (labels == 2).float()[:, None], nn.BCEWithLogitsLoss())


@pytest.fixture(scope="session")
def wrapped(unet):
    ordinary = [scene(seed)[0] for seed in range(100, 148)]
    return uc.wrap(unet, ordinary, output="logits", classes=CLASSES, device="cpu", **FORMAT)


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "painted"
    return write_scenes(folder, 48, extent=lambda number: "things" if number % 2 else "all")


@pytest.fixture(scope="session")
def painted_bundle(manifest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "painted"
    assert main(["train", str(manifest), "--out", str(folder), *TINY]) == 0
    return folder
