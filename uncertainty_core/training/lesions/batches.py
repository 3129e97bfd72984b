"""Draw the slices that a lesion model learns from, each changed at random."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from uncertainty_core.inputs.image import Pixels
from uncertainty_core.inputs.volumes.head import HeadBox, find_head
from uncertainty_core.networks.head_crop import TISSUE, cropped
from uncertainty_core.training.lesions import foreign
from uncertainty_core.training.lesions.scanners import inside_skull, posed, rescanned

LESION_SHARE = 0.65
RESCANNED_SHARE = 0.45  # the others change in brightness alone
ALONE_SHARE = 0.1  # are cropped and scaled by themselves, as a lone picture must be
STRIPPED_SHARE = 0.04
PICTURE_SHARE, INVERTED_SHARE, PATCH_SHARE = 0.03, 0.02, 0.12


@dataclass(frozen=True)
class Example:
    """An 8-bit slice with its outline, the head of its scan, whose it is, and its weight."""

    pixels: NDArray[np.uint8]
    mask: NDArray[np.bool_] | None
    head: HeadBox
    subject: str
    weight: float = 1


def batches(
    examples: Sequence[Example], size: tuple[int, int], count: int, batch_size: int, seed: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """``(N, 1, H, W)`` pictures, and their ``(N, 3, H, W)`` truth: none, lesion, foreign."""
    random, chances = np.random.default_rng(seed), _chances(examples)
    for _ in range(count):
        rows = random.choice(len(examples), batch_size, p=chances)
        pictures, truths = zip(*(_drawn(examples[row], size, random) for row in rows), strict=True)
        yield torch.from_numpy(np.stack(pictures))[:, None], torch.from_numpy(np.stack(truths))


def _chances(examples: Sequence[Example]) -> NDArray[np.float64]:
    """Lesions come more often than they are, and a subject with many slices not much more."""
    kinds = np.array([(each.subject, each.mask is not None) for each in examples])
    _, kind, sizes = np.unique(kinds, axis=0, return_inverse=True, return_counts=True)
    chances = sizes[kind] ** -0.7 * [each.weight for each in examples]
    has_lesion = np.array([each.mask is not None for each in examples])
    for rows, share in ((has_lesion, LESION_SHARE), (~has_lesion, 1 - LESION_SHARE)):
        chances[rows] *= share / (chances[rows].sum() or 1)
    return np.asarray(chances / chances.sum())


def imitation(
    example: Example,
    size: tuple[int, int],
    random: Generator,
    rescanned_share: float = RESCANNED_SHARE,
) -> tuple[Pixels, Pixels]:
    """The slice as another scanner might have given it to the model, and its lesion."""
    pixels, lesion = _posed(example, size, random)
    return _scanned(pixels, random, rescanned_share), lesion


def _drawn(example: Example, size: tuple[int, int], random: Generator) -> tuple[Pixels, Pixels]:
    kind, strange = random.random(), np.zeros(size, np.float32)
    if kind < PICTURE_SHARE:
        drawing = foreign.picture(size, random)
        pixels, lesion, strange = cropped(drawing, find_head([drawing]), size), strange, strange + 1
    elif kind < PICTURE_SHARE + INVERTED_SHARE:
        pixels, lesion = _posed(example, size, random)
        turned, strange = foreign.inverted(pixels, random)
        pixels = _scanned(turned, random)
    else:
        pixels, lesion = imitation(example, size, random)
        if random.random() < PATCH_SHARE:
            pixels, strange = foreign.with_patch(pixels, random)
    return pixels, np.stack([(1 - lesion) * (1 - strange), lesion * (1 - strange), strange])


def _posed(example: Example, size: tuple[int, int], random: Generator) -> tuple[Pixels, Pixels]:
    """The slice, with a median tissue of 1, and its lesion."""
    whole = np.divide(example.pixels, 255, dtype=np.float32)
    head = find_head([whole]) if random.random() < ALONE_SHARE else example.head
    is_stripped = random.random() < STRIPPED_SHARE
    columns, rows = posed(head, size, 1.13 if is_stripped else 1, random)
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
        pixels = rescanned(pixels, random)
    return (pixels * np.float32(TISSUE * np.exp(random.normal(0, 0.08)))).clip(0, 1)
