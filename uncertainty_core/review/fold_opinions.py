"""From the folds' probabilities to an opinion at each voxel.

Belief is what all folds grant, bₖ = minₘ pₘₖ, so vacuity is the mass on which they differ. The
outline follows their mean, and what is possible is what any one of them finds so.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from uncertainty_core.errors import InputError
from uncertainty_core.evidence.opinion import dissonance
from uncertainty_core.inputs.volumes.folds import Fold
from uncertainty_core.maps.uam import Map
from uncertainty_core.progress import Progress
from uncertainty_core.tasks.segmentation.outlines import LIKELY, POSSIBLE, SURE, Grades

ONE = 2**16 - 1  # beliefs wait in 16 bits until all classes are read
NEGLIGIBLE = 2e-4
SLACK = 0.02  # on a sum or a bound, for probabilities that were stored in few bits
CHECKED_VOXELS = 2**22  # for their sum


@dataclass(frozen=True, eq=False)
class FoldOpinions:
    """In the folds' order of axes. ``belief`` and ``grades`` are of all classes but the first."""

    belief: Map
    vacuity: Map
    dissonance: Map
    grades: list[Grades]


def fold_opinions(folds: Sequence[Fold], channels: int, progress: Progress) -> FoldOpinions:
    """Channels that do not sum to 1 are sigmoids: regions that may overlap, with no background."""
    exclusive = _of_classes(folds, channels, progress) if channels > 1 else None
    return exclusive or _of_regions(folds, channels, progress)


def _across_folds(
    folds: Sequence[Fold], channels: int, progress: Progress
) -> Iterator[tuple[int, int, list[NDArray[Any]], Map, Map, Map]]:
    """Each channel and plane that is not empty: the folds' own, their lowest, mean and highest."""
    depth, streams = folds[0].shape[0], [fold.in_channels(channels) for fold in folds]
    for (channel, z), *planes in zip(product(range(channels), range(depth)), *streams, strict=True):
        if z % 16 == 0:
            progress("Reading the prediction", (channel + z / depth) / channels)
        if all(plane.dtype == bool and not plane.any() for plane in planes):  # masks
            continue
        planes = [plane.astype(np.float32, copy=False) for plane in planes]
        low, mean, high = (planes[0].copy() for _ in range(3))
        for plane in planes[1:]:
            np.minimum(low, plane, out=low)
            np.maximum(high, plane, out=high)
            mean += plane
        if not (low.min() >= -SLACK and high.max() <= 1 + SLACK):
            raise _no_probabilities(folds, planes)
        mean /= len(planes)
        yield channel, z, planes, low.clip(0, 1, out=low), mean, high


def _no_probabilities(folds: Sequence[Fold], planes: Sequence[NDArray[Any]]) -> InputError:
    worst = int(np.argmax([np.abs(plane - 0.5).max() for plane in planes]))
    values = planes[worst]
    what = "NaN" if np.isnan(values).any() else f"values from {values.min():g} to {values.max():g}"
    return InputError(
        f"{folds[worst].name} holds {what}, which are no probabilities. Save them after the "
        "softmax or sigmoid, from 0 to 1."
    )


def _of_classes(folds: Sequence[Fold], channels: int, progress: Progress) -> FoldOpinions | None:
    shape = folds[0].shape
    stride = 1 + min(3, int(np.prod(shape)) // CHECKED_VOXELS)
    totals = np.zeros((len(folds), *np.empty(shape, bool)[:, ::stride, ::stride].shape), np.float32)
    best, labels = np.zeros(shape, np.uint16), np.zeros(shape, np.uint8)
    grades = [
        np.zeros(shape, np.uint8) for _ in range(1, channels)
    ]  # untouched, zeros cost nothing
    beliefs: list[dict[int, NDArray[np.uint16]]] = [{} for _ in range(shape[0])]
    for channel, z, planes, low, mean, high in _across_folds(folds, channels, progress):
        for total, plane in zip(totals, planes, strict=True):
            total[z] += plane[::stride, ::stride]
        if channel and high.max() < 1 / ONE:
            continue
        beliefs[z][channel], share = _in_16_bits(low), _in_16_bits(mean.clip(0, 1, out=mean))
        if channel and (leads := share > best[z]).any():
            labels[z][leads] = channel
        np.maximum(best[z], share, out=best[z])
        if channel and (possible := high > POSSIBLE).any():
            grades[channel - 1][z] = possible + np.uint8(2) * (low > SURE)
    # Outside nnU-Net's crop, every class may be 0.
    if np.count_nonzero((totals > 0) & (abs(totals - 1) > SLACK)) > 1e-3 * np.count_nonzero(totals):
        return None
    del best, totals
    maps = [np.zeros(shape, np.float32) for _ in range(3)]
    for z in range(shape[0]):
        own, beliefs[z] = beliefs[z], {}
        is_empty = own.setdefault(0, np.zeros(shape[1:], np.uint16)) == 0
        for channel in own.keys() - {0}:
            if (leads := labels[z] == channel).any():
                grades[channel - 1][z] = np.maximum(grades[channel - 1][z], np.uint8(2) * leads)
            is_empty &= grades[channel - 1][z] == 0
        own[0][is_empty] = ONE
        for whole, plane in zip(maps, _opinion([own[x] for x in sorted(own)]), strict=True):
            if plane.any():
                whole[z] = plane
    if len(folds) == 1:  # what is missing from 1 is rounding
        maps[1] = np.zeros(shape, np.float32)
    return FoldOpinions(maps[0], maps[1], maps[2], grades)


def _in_16_bits(shares: Map) -> NDArray[np.uint16]:
    return (shares * np.float32(ONE) + np.float32(0.5)).astype(np.uint16)


def _opinion(planes: Sequence[NDArray[np.uint16]]) -> tuple[Map, Map, Map]:
    """One plane's three maps, from its beliefs. The first is the background's."""
    beliefs = np.stack(planes) * np.float32(1 / ONE)
    total = beliefs.sum(0)
    vacuity, rivalry = (1 - total).clip(0), np.zeros_like(total)
    if (is_contested := total - beliefs.max(0) > NEGLIGIBLE).any():
        evidence = len(planes) * beliefs[:, is_contested] / vacuity[is_contested].clip(1e-7)
        rivalry[is_contested] = dissonance(torch.from_numpy(evidence.T)).numpy()
    return (total - beliefs[0]).clip(0, 1), vacuity, rivalry


def _of_regions(folds: Sequence[Fold], channels: int, progress: Progress) -> FoldOpinions:
    """Each has an opinion of two classes, and a voxel shows the highest of each mass."""
    shape = folds[0].shape
    belief, vacuity, rivalry = (np.zeros(shape, np.float32) for _ in range(3))
    grades = [np.zeros(shape, np.uint8) for _ in range(channels)]
    for channel, z, _, low, mean, high in _across_folds(folds, channels, progress):
        high = high.clip(0, 1)
        grades[channel][z] = np.sum([high > POSSIBLE, mean > LIKELY, low > SURE], 0, np.uint8)
        masses = low, high - low, 2 * np.minimum(low, 1 - high)
        for whole, plane in zip((belief, vacuity, rivalry), masses, strict=True):
            np.maximum(whole[z], plane, out=whole[z])
    return FoldOpinions(belief, vacuity, rivalry, grades)
