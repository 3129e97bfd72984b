"""Bring a scan of a head to the usual form, tissue in black air, however it was stored."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from uncertainty_core.inputs.volumes.spacing import spacing_fault
from uncertainty_core.inputs.volumes.volume import Volume, percentile_window, sample_of

LEAST_FILL = 0.03  # of the voxels
DARK = 0.03  # of the range; air that is nearer to black than this is black
NOISY = 0.08  # the roughness of the rim, as a share of the range
ROUGH = 0.45  # of the rim's roughness
HEAD_HEIGHT_MM = 185  # from the top of the scalp to below the skull
WIDEST = 1.35  # times the median slice's width; what is wider is shoulders


def isolate_head(volume: Volume) -> Volume:
    """``volume`` with all but the head made black. An ordinary scan is returned as it is.

    Background is whatever has no anatomy: one repeated value, or noise that reaches the rim.
    """
    if volume.values.ndim == 4:
        return volume
    for find, what in ((_fill, "padding"), (_noise, "noisy air"), (_body, "neck and shoulders")):
        if (background := find(volume)) is not None and not background.all():
            low, high = percentile_window(volume.values, ~background)
            black = volume.scale[0] if find is _body else low
            values = np.where(background, np.asarray(black, volume.values.dtype), volume.values)
            notes = (*volume.notes, f"The model was given the head without its {what}.")
            volume = replace(volume, values=values, scale=(black, high), notes=notes)
    return volume


def _rim(values: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([values[..., [0, -1], :].ravel(), values[..., [0, -1]].ravel()])


def _fill(volume: Volume) -> NDArray[np.bool_] | None:
    """Padding, or masked air, whose value is not the head's own black."""
    outside = np.append(_rim(volume.values), volume.values[[0, -1]])
    found, counts = np.unique(outside, return_counts=True)
    fill, sample = found[counts.argmax()], sample_of(volume.values)
    if not LEAST_FILL < (sample == fill).mean() < 1:
        return None
    low, high = np.percentile(sample[sample != fill].astype(np.float32), [0.1, 99.9])
    if fill == 0 <= low or abs(fill - low) <= DARK * (high - low):
        return None
    is_fill = volume.values == fill
    if low < fill < high:  # then tissue has that value too, here and there
        square = np.ones((3, 3), np.uint8)
        opened = [cv2.morphologyEx(x.view(np.uint8), cv2.MORPH_OPEN, square) for x in is_fill]
        return np.stack(opened).astype(bool)
    return np.asarray(is_fill)


def _roughness(plane: NDArray[Any]) -> NDArray[np.float32]:
    """An edge is smooth along itself, and noise in no direction."""
    padded = np.pad(plane.astype(np.float32), 1, "reflect")
    rows, columns = plane.shape
    steps = [
        np.abs(padded[down : down + rows, across : across + columns] - plane)
        for down, across in ((0, 0), (0, 1), (0, 2), (1, 0))
    ]
    return np.asarray(np.min([cv2.blur(step, (5, 5)) for step in steps], 0), np.float32)


def _noise(volume: Volume) -> NDArray[np.bool_] | None:
    """Air that is as bright as tissue, as in MP2RAGE and other ratios of two images."""
    some = volume.values[:: len(volume) // 8 + 1]
    level = np.median(_rim(np.stack([_roughness(plane) for plane in some])))
    if level < NOISY * (volume.scale[1] - volume.scale[0]):
        return None
    air, disc = [], cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
    for plane in volume.values:
        smooth = (_roughness(plane) < ROUGH * level).astype(np.uint8)
        smooth = np.asarray(cv2.morphologyEx(smooth, cv2.MORPH_OPEN, disc), np.uint8)
        head = np.zeros_like(smooth)
        if (points := cv2.findNonZero(smooth)) is not None:
            cv2.fillConvexPoly(head, cv2.convexHull(points), [1])
        air.append(cv2.dilate(head, disc) == 0)
    return np.stack(air)


def _body(volume: Volume) -> NDArray[np.bool_] | None:
    """The slices of the neck and shoulders."""
    low, high = volume.scale
    level = low + volume.places[0].head.level / 2 * (high - low)
    widths = np.array([((plane > level).mean(0) > 0.05).sum() for plane in volume.values])
    is_head = widths > 0.2 * np.median(widths[widths > 0]) if widths.any() else widths > 0
    if not is_head.any():
        return None
    depths = np.flatnonzero(is_head)[-1] - np.arange(len(volume))
    is_body = np.zeros(len(volume), bool)
    if volume.is_axial and not spacing_fault(volume):
        is_body = depths * volume.spacing[0] > HEAD_HEIGHT_MM
    is_body |= widths > WIDEST * np.percentile(widths[is_head & ~is_body], 60)
    if not (is_body & is_head).any():
        return None
    return np.broadcast_to(is_body[:, None, None], volume.shape)
