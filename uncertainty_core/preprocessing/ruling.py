"""Take the printed lines of ruled or squared paper out of a picture of ink.

A rule differs from a stroke only in running on across the sheet: it may be as dark, as thick and as
parallel. So each family of rules is straightened into rows, where that is easy to measure.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

CELL = 8  # pixels over which a line counts as straight
FAINTEST = 0.025  # ink below this is the paper's grain


def remove_rules(ink: NDArray[Any], edges: NDArray[Any]) -> tuple[NDArray[Any], bool]:
    """``ink`` without its rules, and whether it had any. The sheet may end at the ``edges``."""
    smooth = cv2.GaussianBlur(ink, (0, 0), 1)
    dx, dy = (cv2.Scharr(smooth, -1, *order, scale=1 / 32) for order in ((1, 0), (0, 1)))
    families = []
    for direction in _main_directions(dx[::3, ::3], dy[::3, ::3]):
        if abs(np.tan(direction)) <= 1:
            rules = _rules(ink, edges, _row_of(dx, dy, direction))
        else:
            row_of = _row_of(cv2.transpose(dy), cv2.transpose(dx), np.pi / 2 - direction)
            rules = cv2.transpose(_rules(cv2.transpose(ink), edges.T, row_of))
        if np.count_nonzero(rules > FAINTEST) > min(ink.shape) / 2:
            families.append((direction, rules))
    if not families or _are_strokes([rules for _, rules in families]):
        return ink, False

    printed = np.sum([cv2.dilate(rules, np.ones((3, 3))) for _, rules in families], axis=0)
    # Ink that is clearly darker than the rule beneath it counts in full.
    strokes = np.clip(2.5 * (ink - 1.1 * printed), 0, ink)
    for direction, rules in families:
        strokes = np.minimum(ink, _bridged(strokes, rules, direction))
    # The grain of a table is taken for rules too, but is not worth a word.
    height, width = ink.shape
    middle = printed[height // 3 : -height // 3, width // 3 : -width // 3]
    return strokes, np.count_nonzero(middle > 2 * FAINTEST) > min(ink.shape) / 2


def _are_strokes(families: list[NDArray[Any]]) -> bool:
    """Whether the lines are too few and too black for print. A tight crop makes strokes run on."""
    darkest = max(rules.max() for rules in families)
    masks = ((rules > 0.15 * darkest).astype(np.uint8) for rules in families)
    return darkest > 0.55 and sum(cv2.connectedComponents(mask)[0] - 1 for mask in masks) <= 3


def _main_directions(dx: NDArray[Any], dy: NDArray[Any]) -> tuple[float, float]:
    """The commonest angle of a line, and the commonest of those that lie across it."""
    angle, energy = np.arctan2(-dx, dy), dx**2 + dy**2
    # The weight saturates, so that long faint rules outvote a short black stroke.
    weight = (energy / (energy + 1e-4)) ** 2
    choices = np.radians(np.arange(180))
    votes = np.bincount(np.rint(np.degrees(angle)).astype(int).ravel() % 180, weight.ravel(), 180)
    votes = np.exp(-((np.sin(choices - choices[:, None]) / 0.05) ** 2)) @ votes
    first = choices[votes.argmax()]
    return first, choices[(votes * (np.abs(np.cos(choices - first)) < 0.4)).argmax()]


def _slopes(
    dx: NDArray[Any], dy: NDArray[Any], direction: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each cell's slope of the lines near ``direction``, and how clear they are there."""
    across = float(np.cos(direction)) * dy - float(np.sin(direction)) * dx
    along = float(np.cos(direction)) * dx + float(np.sin(direction)) * dy
    own = np.abs(across) > 1.5 * np.abs(along)  # not the other sides of the squares
    cells = (dx.shape[1] // CELL, dx.shape[0] // CELL)
    # The structure tensor, over enough cells to even out the stairs of a drawn line.
    xx, yy, xy = (
        cv2.blur(cv2.resize(own * product, cells, interpolation=cv2.INTER_AREA), (7, 1))
        for product in (dx * dx, dy * dy, dx * dy)
    )
    clarity = np.hypot(yy - xx, 2 * xy) / (xx + yy + 2e-5)
    return np.tan(np.arctan2(-2 * xy, yy - xx) / 2), clarity**8


def _row_of(dx: NDArray[Any], dy: NDArray[Any], direction: float) -> NDArray[Any]:
    """For each pixel, the height at which the rule through it crosses the middle of the picture.

    That is ``y + p(x, y)``, with a polynomial ``p`` for tilt, perspective and a bent page. It is
    constant along a rule of slope ``s``, so ``p_x + s (1 + p_y) = 0``, which is linear in ``p``.
    """
    half = max(dx.shape) / 2
    ys, xs = ((np.arange(side) - side / 2) / half for side in dx.shape)
    slopes, weights = _slopes(dx, dy, direction)
    row, column = np.nonzero(weights > 0.02)
    slope, weight = slopes[row, column], weights[row, column]
    y_powers = np.vander(ys[row * len(ys) // slopes.shape[0]], 4, increasing=True)
    x_powers = np.vander(xs[column * len(xs) // slopes.shape[1]], 7, increasing=True)
    i, j = np.mgrid[1:7, :4].reshape(2, -1)
    terms = i * x_powers[:, i - 1] * y_powers[:, j]
    terms += slope[:, None] * j * x_powers[:, i] * y_powers[:, j - 1]
    turn, p = slope - np.tan(direction), np.zeros(len(i))
    # From stiff and tolerant to supple and strict, so that the digit's strokes drop out of the fit.
    for tolerance, stiffness in np.geomspace((0.1, 30), (0.015, 0.002), 8):
        trust = weight / (1 + ((terms @ p + turn) / tolerance) ** 2) ** 2
        ridge = stiffness * np.diag((i + j - 1.0) ** 2 / 4 + 0.01)
        p = np.linalg.solve(terms.T * trust @ terms + ridge, -terms.T @ (trust * turn))
    p[0] -= np.tan(direction)
    bend = np.vander(ys, 4, True) @ p.reshape(6, 4).T @ np.vander(xs, 7, True)[:, 1:].T
    return (half * (ys[:, None] + bend)).clip(-2 * half, 2 * half).astype(np.float32)


def _rules(ink: NDArray[Any], edges: NDArray[Any], row_of: NDArray[Any]) -> NDArray[Any]:
    """The ink of the lines along which ``row_of`` is constant."""
    height, width = ink.shape
    row_of = row_of - row_of.min()
    rows, strips = np.arange(row_of.max() + 1), width // CELL
    x = np.linspace(0, width - 1, strips).round().astype(int)
    columns = np.maximum.accumulate(row_of[:, x]).T
    y = np.column_stack([np.interp(rows, each, np.arange(height)) for each in columns])
    unseen = (y == 0) | (y == height - 1)
    ends = edges[y.astype(int), x]
    along_rows = cv2.resize(
        np.dstack(np.broadcast_arrays(x, y)).astype(np.float32), (width, len(rows))
    )
    straight = cv2.remap(ink, along_rows, None, cv2.INTER_LINEAR)
    straight = cv2.resize(straight, (strips, len(rows)), interpolation=cv2.INTER_AREA)

    rules = _long_runs(straight, unseen, _beyond(ends) | unseen)
    x = np.tile(np.linspace(0, strips - 1, width, dtype=np.float32), (height, 1))
    return cv2.remap(rules, x, row_of, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _beyond(edges: NDArray[Any]) -> NDArray[Any]:
    """The ends of each row that an edge cuts off: the table, or at worst a shadow."""
    reach = round(0.3 * edges.shape[1])
    beyond = np.zeros_like(edges)
    beyond[:, reach::-1] = np.maximum.accumulate(edges[:, reach::-1], axis=1)
    beyond[:, -reach:] = np.maximum.accumulate(edges[:, -reach:], axis=1)
    return beyond


def _long_runs(straight: NDArray[Any], unseen: NDArray[Any], beyond: NDArray[Any]) -> NDArray[Any]:
    """What runs along the rows for as far as the sheet's lines do."""
    from scipy import ndimage  # slow to import, and only photos of digits need it

    def along(share: float) -> NDArray[Any]:
        return np.ones((1, int(share * straight.shape[1]) | 1), np.uint8)

    local = ndimage.median_filter(np.where(unseen, 1, straight), (1, 7), mode="mirror")
    # The rows are not straight to the pixel, and print fades in places.
    loose = cv2.dilate(np.where(unseen, 0, local), np.ones((5, 1)))
    loose = cv2.morphologyEx(loose, cv2.MORPH_CLOSE, along(0.08))
    loose[beyond] = 1
    # A lone line has to cross the sheet. Four shorter ones are rules too: no digit has as many.
    for share in (0.95, 0.7, 0.5, 0.35):
        level = cv2.dilate(cv2.erode(loose, along(share), borderValue=0), along(share))
        rules = np.where(level < 1, np.minimum(local, 1.1 * level + 0.02), 0)
        left = ((local > 1.5 * rules + 2 * FAINTEST) & ~beyond).astype(np.uint8)
        if cv2.connectedComponents(cv2.erode(left, along(0.3), borderValue=0))[0] <= 4:
            break
    # Squares leave a haze between the rows, as their other sides are averaged in.
    return cv2.morphologyEx(rules, cv2.MORPH_TOPHAT, np.ones((31, 1)))


def _bridged(strokes: NDArray[Any], rules: NDArray[Any], direction: float) -> NDArray[Any]:
    """Join the strokes that were cut where they cross the ``rules``."""
    core = (rules > 0.4 * np.percentile(rules[rules > FAINTEST], 90)).astype(np.uint8)
    outline = np.count_nonzero(core - cv2.erode(core, np.ones((3, 3))))
    gap = min(2 * core.sum() / max(outline, 1), 30) + 5
    joined = strokes
    for slant in np.radians([-50, -25, 0, 25, 50]):
        reach = gap / 2 / np.cos(slant)
        step = np.rint(reach * np.array([-np.sin(direction + slant), np.cos(direction + slant)]))
        centre = int(reach) + 1
        line = np.zeros((2 * centre + 1,) * 2, np.uint8)
        cv2.line(
            line, (centre - step).astype(int).tolist(), (centre + step).astype(int).tolist(), 1
        )
        line |= line[::-1, ::-1]
        joined = np.maximum(joined, cv2.morphologyEx(strokes, cv2.MORPH_CLOSE, line))
    return joined
