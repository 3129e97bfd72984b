"""Data augmentation for a lesion model: simulated scanners, and out-of-distribution patches.

The patches are drawn at random. No photo is among them, so that photos can test what was learnt.
"""

import string
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from uncertainty_core.inputs.image import Pixels, resize
from uncertainty_core.inputs.volumes.head import HeadBox, find_head
from uncertainty_core.preprocessing.scans import TISSUE, cropped

Size = tuple[int, int]
SHARES = {"lesion": 0.6, "clean": 0.17, "control": 0.23}  # a control is a scan with no lesion
GRAFTED_SHARE = 0.55  # of the controls' slices at the heights below
GRAFT_HEIGHTS = (0.45, 0.85)  # of a scan; lower is the face, and higher the scalp
LEAST_GRAFT = 0.004  # of the donor's slice
SHAM_SHARE = 0.25  # of the grafts are from the other hemisphere, so that a seam means nothing
RESCANNED_SHARE = 0.45  # the others change in brightness alone
ALONE_SHARE = 0.1  # are cropped and scaled by themselves, as a lone picture must be
STRIPPED_SHARE = 0.04
PICTURE_SHARE, INVERTED_SHARE, PATCH_SHARE = 0.03, 0.02, 0.12


def warp_grid(head: HeadBox, size: Size, zoom: float, random: Generator) -> tuple[Pixels, Pixels]:
    """For each pixel of a ``size`` view, its column and row in the slice: rotated and deformed."""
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


def simulate_scanner(pixels: Pixels, random: Generator) -> Pixels:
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


def ood_picture(size: Size, random: Generator) -> Pixels:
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


@dataclass(frozen=True)
class Example:
    """An 8-bit slice with its outline, and what is known of its scan."""

    pixels: NDArray[np.uint8]
    mask: NDArray[np.bool_] | None
    head: HeadBox
    subject: str
    weight: float = 1
    sequence: str = ""
    is_control: bool = False
    height: float = 0.5

    @property
    def kind(self) -> str:
        return "control" if self.is_control else "clean" if self.mask is None else "lesion"


def batches(
    examples: Sequence[Example], size: Size, count: int, batch_size: int, seed: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """``(N, 1, H, W)`` pictures, and their ``(N, 3, H, W)`` truth: none, lesion, foreign."""
    random, chances = np.random.default_rng(seed), _sampling_weights(examples)
    donors = defaultdict(list)
    for example in examples:
        if example.mask is not None and example.mask.mean() >= LEAST_GRAFT:
            donors[example.sequence].append(example)
    for _ in range(count):
        chosen = [examples[row] for row in random.choice(len(examples), batch_size, p=chances)]
        pictures, truths = zip(
            *(_augmented(each, donors[each.sequence], size, random) for each in chosen), strict=True
        )
        yield torch.from_numpy(np.stack(pictures))[:, None], torch.from_numpy(np.stack(truths))


def _sampling_weights(examples: Sequence[Example]) -> NDArray[np.float64]:
    """Lesions are oversampled, and a subject with many slices gets little more than others."""
    kinds = np.array([(each.subject, each.kind) for each in examples])
    _, kind, sizes = np.unique(kinds, axis=0, return_inverse=True, return_counts=True)
    chances = sizes[kind] ** -0.7 * [each.weight for each in examples]
    for name, share in SHARES.items():
        rows = kinds[:, 1] == name
        chances[rows] *= share / (chances[rows].sum() or 1)
    return np.asarray(chances / chances.sum())


def simulated_slice(
    example: Example, size: Size, random: Generator, rescanned_share: float = RESCANNED_SHARE
) -> tuple[Pixels, Pixels]:
    """The slice as another scanner might have given it to the model, and its lesion."""
    pixels, lesion = _warped(example, size, random)
    return _scanned(pixels, random, rescanned_share), lesion


def grafted(host: Example, donor: Example, size: Size, random: Generator) -> tuple[Pixels, Pixels]:
    """A control's slice with a patient's lesion blended into it, and where that is.

    Controls often come from other sites than patients. Without grafts, a network could tell the
    two apart by the scanner.
    """
    pixels, (tissue, lesion) = _warped(host, size, random)[0], _warped(donor, size, random)
    own, other = inside_skull(pixels, random), inside_skull(tissue, random)
    around = np.asarray(cv2.GaussianBlur(lesion, (0, 0), random.uniform(1.5, 3)), np.float32)
    if random.random() < SHAM_SHARE:
        tissue, lesion, other = (each[:, ::-1] for each in (tissue, lesion, other))
    shared = (own * other > 0.5) & (lesion < 0.5)
    blend = (3 * around).clip(0, 1) * own * other
    if not shared.any():
        return pixels, np.zeros_like(pixels)
    gain = np.median(pixels[shared]) / np.median(tissue[shared]).clip(0.1)
    return np.asarray(pixels + blend * (gain * tissue - pixels), np.float32), lesion * blend


def _augmented(
    example: Example, donors: Sequence[Example], size: Size, random: Generator
) -> tuple[Pixels, Pixels]:
    kind, ood = random.random(), np.zeros(size, np.float32)
    is_host = example.is_control and GRAFT_HEIGHTS[0] <= example.height <= GRAFT_HEIGHTS[1]
    if kind < PICTURE_SHARE:
        drawing = ood_picture(size, random)
        pixels, lesion, ood = cropped(drawing, find_head([drawing]), size), ood, ood + 1
    elif kind < PICTURE_SHARE + INVERTED_SHARE:
        pixels, lesion = _warped(example, size, random)
        turned, ood = inverted(pixels, random)
        pixels = _scanned(turned, random)
    elif is_host and donors and random.random() < GRAFTED_SHARE:
        pixels, lesion = grafted(example, donors[int(random.integers(len(donors)))], size, random)
        pixels = _scanned(pixels, random)
    else:
        pixels, lesion = simulated_slice(example, size, random)
        if random.random() < PATCH_SHARE:
            pixels, ood = with_patch(pixels, random)
    return pixels, np.stack([(1 - lesion) * (1 - ood), lesion * (1 - ood), ood])


def _warped(example: Example, size: Size, random: Generator) -> tuple[Pixels, Pixels]:
    """The slice, with a median tissue of 1, and its lesion."""
    whole = np.divide(example.pixels, 255, dtype=np.float32)
    head = find_head([whole]) if random.random() < ALONE_SHARE else example.head
    is_stripped = random.random() < STRIPPED_SHARE
    columns, rows = warp_grid(head, size, 1.13 if is_stripped else 1, random)
    mask = np.zeros_like(whole) if example.mask is None else example.mask.astype(np.float32)
    pixels, lesion = (
        np.asarray(cv2.remap(each, columns, rows, cv2.INTER_LINEAR), np.float32)
        for each in (whole / np.float32(head.level), mask)
    )
    if is_stripped:
        brain = inside_skull(pixels, random)
        return pixels * brain, lesion * brain
    return pixels, lesion


def _scanned(pixels: Pixels, random: Generator, rescanned_share: float = RESCANNED_SHARE) -> Pixels:
    if random.random() < rescanned_share:
        pixels = simulate_scanner(pixels, random)
    return (pixels * np.float32(TISSUE * np.exp(random.normal(0, 0.08)))).clip(0, 1)
