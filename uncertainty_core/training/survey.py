"""A first look at a data set: which images can be read, and what they are like."""

from dataclasses import dataclass

import numpy as np

from uncertainty_core.errors import InputError, counted, some, warn
from uncertainty_core.inputs.arrays import with_levels
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.image import resize
from uncertainty_core.inputs.levels import USUAL, Levels
from uncertainty_core.networks.atlas import Atlas, is_of_use
from uncertainty_core.progress import Progress

SAMPLE = 500
BLACK = 0.05


@dataclass(frozen=True)
class ImageStatistics:
    """The typical image: its size, and colour statistics with one value (grey) or three.

    ``levels`` is the one scale of the set's pictures of more than 8 bits.
    """

    size: tuple[int, int]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    on_black: bool
    levels: Levels | None = None

    @property
    def fill(self) -> tuple[float, ...]:
        """The colour of "nothing here": black where the ground is black, else the mean."""
        return (0.0,) * len(self.mean) if self.on_black else self.mean


def usable(data: Dataset, progress: Progress, atlas: Atlas | None = None) -> Dataset:
    """``data`` without unreadable images, each named in a warning, or slices of no use."""
    items, blank = [], []
    for done, (item, image) in enumerate(data.images(), start=1):
        if is_of_use(image.place, atlas):
            items.append(item)
        else:
            blank.append(item.name)
        progress("Checking images", done / len(data))
    if not items:
        raise InputError(f"No image in {data.name} can be read and shows anything. Check them.")
    if blank:
        warn(
            f"Left out {counted(len(blank), 'slice')}, blank or beyond the heights that the model "
            f"knows: {some(blank, 3)}."
        )
    kept = data.of(items)
    if lost := [label for label in data.classes if label not in kept.classes]:
        warn(f"Left out every image of {some(lost)}, so there is no such class.")
    return kept


def look_at(data: Dataset, levels: Levels | None = None) -> ImageStatistics:
    """Describe ``data`` from an evenly spread sample of it."""
    sizes, thumbnails, own_levels = [], [], []
    for _, image in data.of(data.items[:: max(1, len(data) // SAMPLE)]).images():
        sizes.append(image.size)
        thumbnail = resize(with_levels(image, levels).pixels, (32, 32))
        thumbnails.append(np.broadcast_to(np.atleast_3d(thumbnail), (32, 32, 3)))
        own_levels += [image.deep.levels] if image.deep else []
    if own_levels and not levels:
        blacks, whites = zip(*own_levels, strict=True)
        if (widest := (min(blacks), max(whites))) not in USUAL:
            return look_at(data, widest)
    pixels = np.stack(thumbnails).astype(np.float64)
    if np.ptp(pixels, axis=-1).max() < 0.02:
        pixels = pixels[..., :1]
    rim = np.concatenate([pixels[:, [0, -1]], pixels[:, :, [0, -1]].swapaxes(1, 2)])
    height, width = np.median(sizes, axis=0).astype(int).tolist()
    return ImageStatistics(
        (height, width),
        mean=tuple(pixels.mean((0, 1, 2)).round(4).tolist()),
        std=tuple(pixels.std((0, 1, 2)).clip(0.01).round(4).tolist()),
        on_black=bool((rim.max(-1) < BLACK).mean() > 0.8),
        levels=levels,
    )
