"""Make a slice look as if another scanner had taken it."""

import cv2
import numpy as np
from numpy.random import Generator

from uncertainty_core.inputs.image import Pixels
from uncertainty_core.inputs.volumes.head import HeadBox


def posed(
    head: HeadBox, size: tuple[int, int], zoom: float, random: Generator
) -> tuple[Pixels, Pixels]:
    """For each pixel of a ``size`` view, its column and row in the slice: turned and bent."""
    top, left, bottom, right = head.box
    centre = np.array([left + right - 1, top + bottom - 1]) / 2
    extent = np.array([right - left, bottom - top]) * np.exp(random.normal(0, 0.06)) / zoom
    extent *= np.exp(random.normal(0, 0.04, 2)) * np.where(random.random(2) < (0.5, 0.03), -1, 1)
    angle = np.radians(random.normal(0, 6))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    rows, columns = ((np.arange(side) + 0.5) / side - 0.5 for side in size)
    grid = np.stack(np.meshgrid(columns, rows), -1) + random.normal(0, 0.02, 2)
    grid += np.stack([smooth(size, 5, random), smooth(size, 5, random)], -1) * 0.012
    places = ((grid * extent) @ turn + centre).astype(np.float32)
    return places[..., 0], places[..., 1]


def rescanned(pixels: Pixels, random: Generator) -> Pixels:
    """``pixels``, whose tissue has a median of 1, with other contrast, coils, voxels and noise."""
    # Gradient-echo T1 has about twice the contrast between grey and white matter of spin-echo.
    pixels = pixels ** np.float32(np.exp(random.normal(0.05, 0.22)))
    if random.random() < 0.5:
        knots = np.array([0, 0.4, 0.7, 0.9, 1.1, 1.4, 2, 4])
        bent = np.cumsum(np.diff(knots, prepend=0) * np.exp(random.normal(0, 0.28, len(knots))))
        pixels = np.interp(pixels, knots, bent / np.interp(1, knots, bent)).astype(np.float32)
    coils = random.uniform(0, 0.12) * smooth(pixels.shape, 3, random)
    pixels = pixels * np.exp(coils)
    if random.random() < 0.15:
        pixels = _thick(pixels, random)
    if random.random() < 0.5:  # sharper or softer
        blurred = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.6, 1.2))
        pixels = pixels + random.uniform(-0.8, 0.8) * (pixels - blurred)
    if random.random() < 0.5:  # Rician, as in any magnitude image
        noise = random.standard_normal((2, *pixels.shape), np.float32) * random.uniform(0, 0.07)
        pixels = np.hypot(pixels + noise[0], noise[1])
    if random.random() < 0.2:  # many scanners and converters blank the air
        pixels = pixels * (pixels > random.uniform(0.05, 0.2))
    return pixels.clip(0).astype(np.float32)


def inside_skull(pixels: Pixels, random: Generator) -> Pixels:
    """About where the brain is, from 0 to 1, in ``pixels`` whose tissue has a median of 1."""
    head = np.zeros(pixels.shape, np.uint8)
    if (points := cv2.findNonZero((pixels > 0.5).astype(np.uint8))) is not None:
        cv2.fillConvexPoly(head, cv2.convexHull(points), [1])
    depth = cv2.distanceTransform(np.pad(head, 1), cv2.DIST_L2, 3)[1:-1, 1:-1] / min(pixels.shape)
    scalp = random.uniform(0.06, 0.1) + 0.008 * smooth(pixels.shape, 12, random)
    return np.asarray(((depth - scalp) * 70).clip(0, 1), np.float32)


def smooth(size: tuple[int, ...], knots: int, random: Generator) -> Pixels:
    """A random field of about unit spread, with ``knots`` independent values along each side."""
    coarse = random.standard_normal((knots, knots), np.float32)
    return np.asarray(cv2.resize(coarse, size[1::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def _thick(pixels: Pixels, random: Generator) -> Pixels:
    """As an axial cut through thick sagittal or coronal slices."""
    size = np.array(pixels.shape[::-1], float)
    size[random.integers(2)] /= random.uniform(1.5, 4)
    coarse = cv2.resize(pixels, size.clip(1).astype(int).tolist(), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(coarse, pixels.shape[::-1]), np.float32)
