"""Things that are no tissue, on which a lesion model learns to have no evidence.

All are drawn at random. No photo is among them, so that photos can test what was learnt.
"""

import string

import cv2
import numpy as np
from numpy.random import Generator

from uncertainty_core.inputs.image import Pixels, resize
from uncertainty_core.training.lesions.scanners import inside_skull, smooth

Size = tuple[int, int]


def with_patch(pixels: Pixels, random: Generator) -> tuple[Pixels, Pixels]:
    """``pixels`` with a foreign patch, and where that is."""
    size = pixels.shape[0], pixels.shape[1]
    centre = (random.uniform(0.2, 0.8, 2) * size[::-1]).tolist()
    sides = (random.uniform(0.1, 0.4) * random.uniform(0.7, 1.3, 2) * min(size)).tolist()
    shape = (centre, sides, random.uniform(0, 90) if random.random() < 0.4 else 0)
    where = np.zeros(size, np.float32)
    if random.random() < 0.3:
        cv2.ellipse(where, shape, [1], -1)
    else:
        cv2.fillConvexPoly(where, cv2.boxPoints(shape).astype(np.int32), [1])
    texture = _texture(size, random)
    texture = texture - np.average(texture, weights=where + 1e-6)
    patch = np.exp(random.normal(-1.1, 0.6) + random.uniform(0.5, 3.5) * texture, dtype=np.float32)
    return pixels + where * (patch.clip(0, 1) - pixels), where


def picture(size: Size, random: Generator) -> Pixels:
    """A whole picture in [0, 1] that is no scan."""
    if random.random() < 0.35:
        return _writing(size, random)
    texture = _texture(size, random)
    if random.random() < 0.3:  # a thing on a black ground, as a head is
        texture = texture * (smooth(size, 3, random) + 2.5 * _dome(size) > 1.2)
    return texture


def inverted(pixels: Pixels, random: Generator) -> tuple[Pixels, Pixels]:
    """A head whose brain has its contrast turned over, as by an unknown sequence; and where.

    Args:
        pixels: With a median tissue of 1.
    """
    inside = inside_skull(pixels, random)
    level = np.median(pixels[inside > 0.5]) if (inside > 0.5).any() else 1
    turned = (1 + random.uniform(1.2, 3) * (1 - pixels / max(level, 0.1))).clip(0.2)
    return np.asarray(pixels + inside * (turned - pixels), np.float32), inside


def _texture(size: Size, random: Generator) -> Pixels:
    kinds = (_leaves, _leaves, _clouds, _clouds, _stripes, _writing)
    first, second = (kinds[random.integers(len(kinds))](size, random) for _ in range(2))
    mixed = first + np.float32(random.uniform(0, 0.5)) * (second - first)
    blurred = cv2.GaussianBlur(mixed, (0, 0), np.exp(random.uniform(-1.2, 0.5)))
    return np.asarray(blurred, np.float32) ** np.float32(np.exp(random.normal(0, 0.4)))


def _leaves(size: Size, random: Generator) -> Pixels:
    """Overlapping shapes of every size, which have the statistics of natural scenes."""
    canvas = np.full(size, random.random(), np.float32)
    for radius in np.sort(random.pareto(1.2, random.integers(20, 200)) * 3 + 1.5)[::-1]:
        reach = min(radius, max(size))
        corners = random.random(2) * size[::-1] + random.normal(0, reach, (5, 2))
        cv2.fillConvexPoly(canvas, cv2.convexHull(corners.astype(np.int32)), [random.random()])
    return canvas


def _clouds(size: Size, random: Generator) -> Pixels:
    """Noise whose strength falls with frequency, at times cut into terraces."""
    slope = random.uniform(0, 1.3)
    field = np.sum([smooth(size, k, random) * k**-slope for k in (3, 6, 12, 24, 48, 96)], axis=0)
    field = (field / (4 * field.std()) + 0.5).clip(0, 1)
    steps = random.integers(2, 6) if random.random() < 0.3 else 255
    return np.asarray(np.round(field * steps) / steps, np.float32)


def _stripes(size: Size, random: Generator) -> Pixels:
    rows, columns = np.indices(size)
    waves = [
        np.sin(a * rows + b * columns + smooth(size, 4, random) * random.uniform(0, 4))
        for a, b in random.normal(0, random.uniform(0.1, 0.8), (random.integers(1, 3), 2))
    ]
    return np.asarray((np.prod(waves, 0) * random.uniform(0.3, 3) + 0.5).clip(0, 1), np.float32)


def _writing(size: Size, random: Generator) -> Pixels:
    """From a page of small print to a single large letter, light on dark or dark on light."""
    canvas = np.zeros((3 * size[0], 3 * size[1]), np.uint8)
    line = int(np.exp(random.uniform(np.log(6), np.log(max(7, len(canvas))))))
    font, weight = int(random.integers(8)), max(1, int(line * random.uniform(0.03, 0.15)))
    for row in range(line, len(canvas) + 1, line):
        text = "".join(random.choice(list(string.ascii_letters + " " * 10), random.integers(1, 90)))
        cv2.putText(
            canvas, text, (len(canvas) // 12, row - line // 6), font, line / 36, [255], weight
        )
    ink = resize(np.divide(canvas, 255, dtype=np.float32), size)
    return ink if random.random() < 0.5 else 1 - ink


def _dome(size: Size) -> Pixels:
    rows, columns = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in size)
    return np.asarray(1 - rows[:, None] - columns, np.float32)
