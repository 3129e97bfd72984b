"""Small, ordinary softmax networks for digits, as a user would bring them."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn


def digits(path: str | Path, split: str) -> tuple[Tensor, Tensor]:
    """``(N, 1, 28, 28)`` pixels in [0, 1], and labels."""
    with np.load(path) as arrays:
        pixels, labels = (torch.from_numpy(arrays[f"{each}_{split}"]) for each in "xy")
    return pixels[:, None] / 255, labels.long()


def trained(pixels: Tensor, labels: Tensor, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    network = nn.Sequential(
        *(nn.Conv2d(1, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Dropout(0.25)),
        *(nn.Linear(512, 64), nn.ReLU(), nn.Dropout(0.25), nn.Linear(64, 10)),
    )
    fit(network, pixels, labels, epochs=2, batch=64, rate=2e-3)
    return network


def fit(
    network: nn.Module, x: Tensor, labels: Tensor, epochs: int, batch: int, rate: float
) -> None:
    optimiser = torch.optim.Adam(network.train().parameters(), rate)
    for _ in range(epochs):
        for rows in torch.randperm(len(labels)).split(batch):
            optimiser.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(network(x[rows]), labels[rows]))
            optimiser.step()
    network.eval()
