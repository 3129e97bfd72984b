"""An epoch's batches for a classifier: balanced, augmented, and with pseudo-OOD samples."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_core.training.pictures import Pictures
from uncertainty_core.training.recipe import PseudoOod, Recipe

Batch = tuple[Tensor, Tensor]
"""Inputs and their ``(N, K)`` targets. An all-zero target asks for no evidence at all."""


def batch_count(images: int, recipe: Recipe) -> int:
    return math.ceil(images / recipe.batch_size)


def epoch_batches(pictures: Pictures, classes: int, recipe: Recipe) -> Iterator[Batch]:
    """One epoch, drawn from torch's global generator."""
    order = _balanced(pictures.labels) if recipe.balance else torch.randperm(len(pictures))
    for rows in order.tensor_split(batch_count(len(order), recipe)):
        images = pictures.take(rows)
        targets = functional.one_hot(pictures.labels[rows], classes).float()
        if recipe.flip:
            images = torch.where(torch.rand(len(rows), 1, 1, 1) < 0.5, images.flip(-1), images)
        if recipe.jitter:
            images = jitter(images, recipe.jitter)
        unknown = _pseudo_ood(images, recipe)
        images, targets = blend(images, targets, round(recipe.blend_share * len(rows)))
        yield torch.cat([images, unknown]), functional.pad(targets, (0, 0, 0, len(unknown)))


def blend(images: Tensor, targets: Tensor, count: int) -> Batch:
    """Average the first ``count`` images with others. Their target is half of each label.

    Without these, the model never meets a case where believing two classes is right.
    """
    images, targets = images.clone(), targets.clone()
    images[:count] = (images[:count] + images.flip(0)[:count]) / 2
    targets[:count] = (targets[:count] + targets.flip(0)[:count]) / 2
    return images, targets


def jitter(images: Tensor, amount: float) -> Tensor:
    """Shift and zoom by up to ``amount`` of the side, and turn by up to as many radians."""
    angle, zoom, *shift = (2 * torch.rand(4, len(images)) - 1) * amount
    return _warp(images, angle, 1 + zoom, 2 * torch.stack(shift, dim=1))


def _noise(images: Tensor) -> Tensor:
    level, spread = torch.rand(2, len(images), 1, 1, 1)
    return (level + (0.1 + 0.4 * spread) * torch.randn_like(images)).clamp(0, 1)


def _shuffle(images: Tensor) -> Tensor:
    pixels = images.flatten(2)
    return pixels[..., torch.randperm(pixels.shape[-1])].reshape(images.shape)


def _rotate(images: Tensor) -> Tensor:
    """About a quarter turn either way. Never a half turn, which makes a 6 a real 9."""
    count = len(images)
    angle = torch.deg2rad(70 + 40 * torch.rand(count)) * (2 * torch.randint(2, (count,)) - 1)
    return _warp(images, angle, torch.ones(count), torch.zeros(count, 2))


PSEUDO_OOD: dict[PseudoOod, Callable[[Tensor], Tensor]] = {
    "noise": _noise,
    "shuffle": _shuffle,
    "invert": lambda images: 1 - images,
    "rotate": _rotate,
}


def _pseudo_ood(images: Tensor, recipe: Recipe) -> Tensor:
    sources = images[: round(recipe.ood_ratio * len(images)) if recipe.pseudo_ood else 0].clone()
    kinds = torch.randint(max(len(recipe.pseudo_ood), 1), (len(sources),))
    for kind in kinds.unique().tolist():
        sources[kinds == kind] = PSEUDO_OOD[recipe.pseudo_ood[kind]](sources[kinds == kind])
    return sources


def _warp(images: Tensor, angle: Tensor, zoom: Tensor, shift: Tensor) -> Tensor:
    cos, sin = zoom * angle.cos(), zoom * angle.sin()
    matrices = torch.stack([cos, -sin, shift[:, 0], sin, cos, shift[:, 1]], dim=1).reshape(-1, 2, 3)
    grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def _balanced(labels: Tensor) -> Tensor:
    """As many rows as there are, the same number from each class, repeating only where it must."""
    classes = labels.unique()
    quota = math.ceil(len(labels) / len(classes))
    picks = []
    for label in classes:
        rows = (labels == label).nonzero().flatten()
        picks.append(rows[torch.randperm(len(rows))][torch.arange(quota) % len(rows)])
    rows = torch.cat(picks)
    return rows[torch.randperm(len(rows))][: len(labels)]
