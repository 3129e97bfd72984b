"""Brush strokes on an image."""

from collections.abc import Sequence
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from uncertainty_core.inputs.image import Image, resize
from uncertainty_core.parameters import Parameters, Share

MAX_POINTS = 5000
FINE_SIDE = 448  # strokes are drawn at about this size and then averaged, for smooth edges


class Stroke(Parameters):
    """A line through ``points`` (x, y). All lengths are shares of the image's width or height."""

    points: Annotated[tuple[tuple[Share, Share], ...], Field(min_length=1, max_length=MAX_POINTS)]
    width: Share
    colour: tuple[Share, Share, Share]


def paint(image: Image, strokes: Sequence[Stroke]) -> Image:
    """``image`` under ``strokes``. A pixel that none touches stays exactly as it was."""
    pixels, zoom = image.pixels, -(-FINE_SIDE // max(image.size))
    height, width = zoom * image.size[0], zoom * image.size[1]
    for stroke in strokes:
        mask = np.zeros((height, width), np.float32)
        line = np.rint(np.multiply(stroke.points, (width, height)) - 0.5).astype(np.int32)
        thickness = max(1, round(stroke.width * width))
        cv2.polylines(mask, [np.vstack([line[:1], line])], False, (1,), thickness)
        cover, colour = resize(mask, image.size), np.array(stroke.colour, np.float32)
        if pixels.ndim == 3:
            cover = cover[..., None]
        pixels = pixels + cover * ((colour if pixels.ndim == 3 else colour.mean()) - pixels)
    return Image(
        pixels.clip(0, 1), crop=image.crop, medical=image.medical, burned_in=image.burned_in
    )
