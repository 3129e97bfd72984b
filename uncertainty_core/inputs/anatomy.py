"""The foreground mask of a scan's picture: the anatomy, without whatever is written beside it.

Anatomy is thick, or a ring around what is thick, as the scalp is. Print in any script is neither.
"""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from uncertainty_core.inputs.image import Image, Mask, Pixels, resize

SIDE = 256  # the search runs at this size, in whose pixels the lengths below are
AIR = 0.2  # of the way from the air's brightness to the tissue's, where tissue begins
BRIGHTEST_AIR = 0.4  # of the tissue's brightness
BLANK = 0.01  # a range of brightness in which nothing shows
THICK = 6  # the radius of a disc that fits into anatomy, and into no stroke of print
STOUT = 11  # the same for a head or a lobe, and a block of print that has run together
SCALP = 40  # how far from the brain it may lie
TIPS = 10  # how far the ears and the nose reach beyond what is thick
HOLLOWS = 14  # the radius of those that are kept though they are dark, as the sinuses are
MARGIN = 2
RIM = 8  # wider than a frame that is drawn around a picture
ILLEGIBLE = 1 / 40  # of the longer side: the deviation of a blur that leaves no letter


@dataclass(frozen=True, eq=False)
class AnatomyMask:
    """What an export may keep of a scan's picture, and of the maps on it.

    Attributes:
        anatomy: ``(H, W)``, or ``(N, H, W)`` for as many maps.
        burned_in: Whether the header declares text, which may then lie on the anatomy too.
    """

    anatomy: Mask
    burned_in: bool = False

    @classmethod
    def of(cls, image: Image) -> Self | None:
        """``None`` for what is no scan."""
        return cls(anatomy_mask(image.pixels), image.burned_in) if image.medical else None

    def at(self, size: tuple[int, ...]) -> Self:
        """For the same picture at another height and width."""
        mask = resize(self.anatomy.astype(np.float32), (size[0], size[1])) > 0.5
        return type(self)(mask, self.burned_in)

    def picture(self, pixels: NDArray[Any]) -> NDArray[Any]:
        """Black outside the anatomy."""
        return np.asarray(pixels * (self.anatomy if pixels.ndim == 2 else self.anatomy[..., None]))

    def map(self, values: NDArray[Any]) -> NDArray[Any]:
        """``(..., H, W)``, each at its mean outside the anatomy: an attribution traces letters.

        Labels are −1 there. Rows and columns that a map does not reach stay NaN.
        """
        if values.dtype.kind != "f":
            return np.where(self.anatomy, values, -1)
        known = ~np.isnan(values)
        outside = ~self.anatomy & known.any(-1, keepdims=True) & known.any(-2, keepdims=True)
        total = np.nansum(values * outside, (-2, -1), keepdims=True)
        mean = total / (outside & known).sum((-2, -1), keepdims=True).clip(1)
        return np.where(outside, mean.astype(values.dtype), values)

    def stored_map(self, values: NDArray[Any]) -> NDArray[Any]:
        """As ``map``, and blurred if there may be text anywhere."""
        if self.burned_in and values.dtype.kind == "f":
            deviation = ILLEGIBLE * max(values.shape[-2:])
            planes = values.reshape(-1, *values.shape[-2:])
            blurred = [cv2.GaussianBlur(each, (0, 0), deviation) for each in planes]
            values = np.stack(blurred).reshape(values.shape)
        return self.map(values)


def anatomy_mask(pixels: Pixels) -> Mask:
    """``(H, W)``. It is the whole picture if all around the anatomy is blank already."""
    grey, zoom = np.atleast_3d(pixels).max(2), SIDE / max(pixels.shape[:2])
    height, width = (max(1, round(zoom * side)) for side in grey.shape)
    small, least = _above_air(resize(grey, (height, width)))
    # Beside a bright stroke, its blur is no tissue, or letters would run together.
    peaks = cv2.dilate(small, np.ones((5, 5), np.uint8))
    tissue = small > np.maximum(least, AIR * peaks)
    sharp = tissue & (small > peaks / 2)
    core = _main_parts(_opened(tissue, THICK), _opened(sharp, STOUT))
    near = _dilated(core, SCALP)
    body = core | _joined_to(core, _opened(_filled(tissue & near, ~near), STOUT))
    body = _joined_to(body, body | _opened(sharp & near, 1.5))  # a scalp that is no whole ring
    for _ in range(TIPS):
        body |= _dilated(body, 1.5) & sharp
    body = _dilated(_filled(_closed(body, HOLLOWS), ~near), MARGIN)
    mask = resize(body.astype(np.float32), grey.shape) > 0.5
    return mask if not mask.all() and np.ptp(pixels[~mask]) > BLANK else np.ones_like(mask)


def _above_air(grey: Pixels) -> tuple[Pixels, float]:
    """Brightness over the air's, which is white in a negative, and the least that tissue has."""
    rim = np.ones(grey.shape, bool)
    rim[RIM:-RIM, RIM:-RIM] = False
    if np.mean(grey[rim] > 0.85 * grey.max()) > 0.6:
        grey = 1 - grey
    smooth = cv2.medianBlur(grey, 5)
    solid = cv2.morphologyEx(smooth, cv2.MORPH_OPEN, np.ones((THICK, THICK), np.uint8))
    level = np.median(solid[solid >= min(solid.mean(), solid.max())])
    unpadded = smooth[np.ix_(smooth.any(1), smooth.any(0))]
    air = float(np.percentile(unpadded, 5)) if unpadded.size else 0
    if air > BRIGHTEST_AIR * level:  # the anatomy fills the picture
        air = 0
    return grey - air, float(AIR * (level - air))


def _main_parts(mask: Mask, stout: Mask) -> Mask:
    """The large and the central ones, and lobes: stout, and not the box of a label."""
    _, labels, boxes, centres = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    widths, heights, areas = boxes[:, 2:].T
    is_large = areas >= areas[1:].max(initial=0) / 2
    is_central = np.hypot(*(centres / mask.shape[::-1] - 0.5).T) < 0.3
    is_stout = np.isin(range(len(areas)), labels[stout])
    is_lobe = is_stout & (areas < 0.85 * widths * heights)
    return np.asarray(mask & (is_large | is_central | is_lobe)[labels])


def _joined_to(core: Mask, mask: Mask) -> Mask:
    labels: NDArray[Any] = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)[1]
    return np.asarray(mask & np.isin(labels, labels[core]))


def _filled(mask: Mask, far: Mask) -> Mask:
    """All but the air that reaches ``far`` or a corner, since the edge may cut through a ring."""
    rows, columns = (np.minimum(x, x[::-1]) < RIM for x in map(np.arange, mask.shape))
    return ~_joined_to(far | np.outer(rows, columns), ~mask)


def _dilated(mask: Mask, radius: float) -> Mask:
    away = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.asarray(away <= radius)


def _opened(mask: Mask, radius: float) -> Mask:
    """Beyond the edge is air, or a line of print along it would count as thick."""
    return _dilated(~_dilated(~np.pad(mask, 1), radius), radius)[1:-1, 1:-1]


def _closed(mask: Mask, radius: int) -> Mask:
    room = radius + 1
    return ~_dilated(~_dilated(np.pad(mask, room), radius), radius)[room:-room, room:-room]
