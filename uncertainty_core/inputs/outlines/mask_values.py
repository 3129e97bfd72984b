"""Which of a mask's values mark the outline, and whether they are a mask's at all."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.errors import InputError
from uncertainty_core.inputs.image import Mask

MAX_LABELS = 32
MAX_UNDECIDED = 0.1  # of a scan's voxels; a lesion's blurred rim takes far fewer, and a head more


def in_voxels(values: NDArray[Any], name: str, scan_voxels: int) -> tuple[Mask, list[str]]:
    """The outline in labels or probabilities, and notes."""
    levels = np.unique(values[values != 0])
    if (levels % 1).any() and levels[0] > -1e-3 and levels[-1] < 1 + 1e-3:
        undecided = np.count_nonzero((values > 0.1) & (values < 0.9))
        if len(levels) > MAX_LABELS and undecided > MAX_UNDECIDED * max(values.size, scan_voxels):
            raise _is_a_scan(name)
        return values > 0.5, ["The values are probabilities, so the outline is what is above 0.5."]
    if len(levels) > MAX_LABELS:
        raise _is_a_scan(name)
    return values != 0, _joined(len(levels))


def in_pictures(pictures: NDArray[Any], name: str) -> tuple[Mask, list[str]]:
    """The outline in ``(N, H, W)`` or ``(N, H, W, 3)`` pictures, where 255 is white, and notes."""
    values, notes = pictures, []
    if pictures.ndim == 4:
        values, darkest = pictures.max(3), pictures.min(3)
        # Paint on a transparent ground is decoded onto white.
        if (darkest > 240).mean() > 0.5 and (values - darkest).max() > 64:
            values, notes = 255 - darkest, ["The outline is taken to be what is not white."]
    levels = np.unique(values[values != 0])
    if len(levels) <= MAX_LABELS and not _rings(values, levels):
        return values != 0, notes + _joined(len(levels))
    top = float(levels[-1])
    mask, grey = values > top / 2, (values > top / 5) & (values < top * 3 / 4)
    # In a mask, only the edge is grey.
    if grey.sum() > 2 * mask.sum() or _solid(grey, 4) > 0.03 * mask.sum():
        raise _is_a_scan(name)
    note = "The edges are blurred, as by JPEG, so the outline is what is over half as bright."
    return mask, [*notes, note]


def _rings(values: NDArray[Any], levels: NDArray[Any]) -> bool:
    """Whether the faintest value is a JPEG's speckle, and not a label beside a much larger one."""
    if len(levels) < 2 or levels[-1] < 8 * max(levels[0], 4):
        return False
    faintest = values == levels[0]
    return bool(_solid(faintest, 2) < faintest.sum() / 2)


def _solid(mask: Mask, side: int) -> int:
    """How many squares of ``side`` fit in the mask's slices."""
    from scipy.ndimage import binary_erosion

    return int(binary_erosion(mask, np.ones((1, side, side), bool)).sum())


def _joined(labels: int) -> list[str]:
    return [f"The {labels} labels were joined into one outline."] if labels > 1 else []


def _is_a_scan(name: str) -> InputError:
    return InputError(
        f"{name} has many grey values, so it is a scan or a photograph and not an outline. "
        "Give a mask that is 0 outside the outline, and save labels as PNG or NIfTI, not JPEG."
    )
