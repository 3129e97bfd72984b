"""Everyday damage at five severities. These are our own, not MNIST-C's or CIFAR-10-C's."""

import numpy as np

from uncertainty_core.analysis.changes import CHANGES, ChangeContext, ChangeName
from uncertainty_core.inputs.image import Image

AMOUNTS: dict[ChangeName, tuple[float, ...]] = {  # in the units of the sweeps
    "noise": (0.02, 0.05, 0.1, 0.18, 0.3),
    "blur": (1, 2, 3, 4.5, 6),
    "brightness": (0.1, 0.2, 0.3, 0.4, 0.5),
    "contrast": (0.75, 0.5, 0.35, 0.2, 0.1),
    "jpeg": (50, 30, 15, 10, 5),
}


def corrupted(image: Image, name: ChangeName, severity: int) -> Image:
    """``severity`` runs from 1 to 5."""
    apply = CHANGES[name].apply
    assert apply
    setting = ChangeContext(None, image.pixels, seed=int(image.digest[:8], 16))
    pixels = apply(image.pixels, AMOUNTS[name][severity - 1], setting)
    return Image(pixels.clip(0, 1).astype(np.float32), frame=image.frame)
