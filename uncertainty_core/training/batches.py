"""The training images at the model's size, their augmented batches, and SHAP's background."""

import hashlib
import math
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from uncertainty_core.files import writing_to
from uncertainty_core.inputs.anatomy import anatomy_mask
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.image import to_bytes
from uncertainty_core.preprocessing.fitting import Preprocessing
from uncertainty_core.progress import Progress, silent
from uncertainty_core.training.recipe import PseudoOod, Recipe

IN_MEMORY_BYTES = 2**28
Batch = tuple[Tensor, Tensor]
"""Inputs and their ``(N, K)`` targets. An all-zero target asks for no evidence at all."""

CENTRES = 8
MIN_IMAGES = 20
MIN_SUBJECTS = 5
SAMPLE = 2000


@dataclass(frozen=True)
class Pictures:
    """uint8 ``(N, H, W, C)`` pixels, on disk if they are many, with their ``(N,)`` classes."""

    pixels: NDArray[np.uint8]
    labels: Tensor
    subjects: tuple[str | None, ...]
    digest: str
    medical: bool = False

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Tensor) -> Tensor:
        """``(n, C, H, W)`` pictures in [0, 1]."""
        return torch.from_numpy(np.asarray(self.pixels[rows.numpy()])).permute(0, 3, 1, 2) / 255


def decode_pictures(
    data: Dataset, classes: tuple[str, ...], preprocessing: Preprocessing, progress: Progress
) -> Pictures:
    """Read ``data``, whose images must all be readable."""
    digest, medical = hashlib.sha256(), False
    with (
        writing_to(Path(tempfile.gettempdir())),
        tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES) as spool,
    ):
        for row, item in enumerate(data.items):
            fitted = preprocessing.fit(item.read())
            content, medical = to_bytes(fitted.pixels).tobytes(), medical or fitted.medical
            spool.write(content)
            digest.update(content + str(item.label).encode())
            progress("Preparing images", (row + 1) / len(data))
        shape = (len(data), *preprocessing.size, len(preprocessing.fill))
        on_disk = spool.tell() > IN_MEMORY_BYTES
        spool.seek(0)
        pixels = (
            np.memmap(spool, np.uint8, mode="r", shape=shape)
            if on_disk
            else np.frombuffer(spool.read(), np.uint8).reshape(shape)
        )
    index = {name: number for number, name in enumerate(classes)}
    labels = torch.tensor([index.get(str(item.label), -1) for item in data.items])
    subjects = tuple(item.subject for item in data.items)
    return Pictures(pixels, labels, subjects, digest.hexdigest(), medical)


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


def background_of(data: Dataset, preprocessing: Preprocessing, seed: int = 0) -> Tensor:
    """The ``background_centres`` of a sample of ``data``."""
    sample = data.spread(SAMPLE)
    return background_centres(decode_pictures(sample, (), preprocessing.square, silent), seed)


def background_centres(pictures: Pictures, seed: int) -> Tensor:
    """uint8 ``(N, C, H, W)`` cluster centres, each of enough images and subjects; else the mean."""
    from sklearn.cluster import KMeans

    rows = torch.randperm(len(pictures), generator=torch.Generator().manual_seed(seed))[:SAMPLE]
    thumbnails = [functional.adaptive_avg_pool2d(pictures.take(part), 8) for part in rows.split(64)]
    count = max(1, min(CENTRES, len(rows) // (2 * MIN_IMAGES)))
    points = torch.cat(thumbnails).flatten(1).numpy()
    with warnings.catch_warnings(action="ignore"):  # too few distinct images are handled below
        found = KMeans(count, random_state=seed).fit_predict(points)

    def is_anonymous(members: Tensor) -> bool:
        subjects = {pictures.subjects[row] for row in members.tolist()}
        return len(members) >= MIN_IMAGES and (subjects == {None} or len(subjects) >= MIN_SUBJECTS)

    clusters = [rows[torch.from_numpy(found == cluster)] for cluster in np.unique(found)]
    centres = [
        torch.stack([pictures.take(part).sum(0) for part in members.split(64)]).sum(0)
        / len(members)
        for members in [members for members in clusters if is_anonymous(members)] or [rows]
    ]
    if pictures.medical:  # a name that is burned into each slice is legible in their mean
        centres = [x * torch.from_numpy(anatomy_mask(x.amax(0).numpy())) for x in centres]
    return (torch.stack(centres) * 255).round().to(torch.uint8)
