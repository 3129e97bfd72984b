"""Bring a slice of any scan to one field of view and one brightness."""

import cv2
import numpy as np

from uncertainty_core.inputs.image import Pixels, resize
from uncertainty_core.inputs.volumes.head import HeadBox

TISSUE = 0.3
"""The brightness that a head's median gets, which leaves room for lesions three times as bright."""


def cropped(pixels: Pixels, head: HeadBox, size: tuple[int, int]) -> Pixels:
    """The head's box of grey ``pixels``, stretched to ``size``: so a false spacing does no harm."""
    top, left, bottom, right = head.box
    shift = np.array([[1.0, 0, -left], [0, 1, -top]])
    cut = cv2.warpAffine(pixels, shift, (right - left, bottom - top), flags=cv2.INTER_NEAREST)
    return (resize(np.asarray(cut, np.float32), size) * np.float32(TISSUE / head.level)).clip(0, 1)
