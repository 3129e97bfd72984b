"""Find the head in a scan, whatever its field of view and its units."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

SIDE = 128  # the search runs on slices of this size
AIR = 0.3  # of the mean of the brighter voxels
LEAST_DEPTH = 0.1  # of the deepest tissue; less is a nose, a shoulder or an artefact
MARGIN = 0.05
RAYS = 64
BONE_WITHIN = SIDE // 5  # of the skin, where a head has a radius of about SIDE
BONE = 0.6  # of the brightness on either side of it


@dataclass(frozen=True)
class HeadBox:
    """The box around a head, seen along its slices, and its median brightness.

    Attributes:
        box: Top, left, bottom and right, in whole pixels. It may reach outside the slices.
    """

    box: tuple[int, int, int, int]
    level: float


def find_head(slices: Sequence[NDArray[np.float32]]) -> HeadBox:
    """From grey slices of one size and one scale. Without air around it, it is the whole image."""
    height, width = slices[0].shape
    shrunk = [cv2.resize(x, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for x in slices]
    small = np.asarray(shrunk, np.float32)
    if not (small > small.mean()).any():
        return HeadBox((0, 0, height, width), 1.0)
    tissue = _is_tissue(small)
    depth = cv2.blur(tissue.sum(0, dtype=np.float32), (3, 3))
    inside = (depth > max(LEAST_DEPTH * depth.max(), min(0.5, depth.max() / 2))).astype(np.uint8)
    boxes = cv2.connectedComponentsWithStats(inside)[2][1:]
    # By the box and not the area, since the scalp is a thin ring around a larger brain.
    sizes = boxes[:, 2] * boxes[:, 3]
    boxes = boxes[sizes >= 0.1 * sizes.max()]
    start, end = boxes[:, 1::-1].min(0), (boxes[:, 1::-1] + boxes[:, 3:1:-1]).max(0)
    margin, zoom = MARGIN * (end - start), np.divide((height, width), SIDE)
    top, left = np.floor((start - margin) * zoom).astype(int).tolist()
    bottom, right = np.ceil((end + margin) * zoom).astype(int).tolist()
    own = small[:, start[0] : end[0], start[1] : end[1]]  # text in a corner must not dim the head
    return HeadBox((top, left, bottom, right), float(np.median(own[_is_tissue(own)])))


def _is_tissue(values: NDArray[np.float32]) -> NDArray[np.bool_]:
    brighter = values[values >= min(values.mean(), values.max())]
    return np.asarray(values >= AIR * brighter.mean())


def has_skull(pixels: NDArray[np.float32]) -> bool:
    """Whether a grey slice is an oval with a dark ring, the bone, between scalp and brain."""
    top, left, bottom, right = find_head([pixels]).box
    zoom = 2 * SIDE / np.array([right - left, bottom - top])
    matrix = np.column_stack([np.diag(zoom), -zoom * (left, top)])
    view = cv2.warpAffine(pixels, matrix, (2 * SIDE, 2 * SIDE))
    if not (brighter := view[view > view.mean()]).size:
        return False
    tissue = cv2.medianBlur((view > AIR * brighter.mean()).astype(np.uint8), 3)
    if (points := cv2.findNonZero(tissue)) is None or len(hull := cv2.convexHull(points)) < 12:
        return False
    inside = cv2.fillConvexPoly(np.zeros_like(tissue), hull, [1])
    if not 0.7 < inside.sum() / np.prod(cv2.boundingRect(hull)[2:]) < 0.88:  # an ellipse has π / 4
        return False
    # Rays from the middle, each read from the skin inwards.
    rays = (
        cv2.warpPolar(
            x, (SIDE, RAYS), (SIDE, SIDE), SIDE, cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
        )
        for x in (view, inside.astype(np.float32))
    )
    values, within = map(np.asarray, rays)
    depths = (within.sum(1).astype(int)[:, None] - np.arange(SIDE // 3)).clip(0, SIDE - 1)
    profiles = np.take_along_axis(values, depths, 1)
    scalp = np.maximum.accumulate(profiles[:, :BONE_WITHIN], 1)
    brain = np.median(profiles[:, BONE_WITHIN:], 1, keepdims=True)
    has_bone = (profiles[:, :BONE_WITHIN] < BONE * np.minimum(scalp, brain)).any(1)
    return bool(has_bone.mean() > 0.6)
