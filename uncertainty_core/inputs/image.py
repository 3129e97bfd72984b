"""The one form that every input takes."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Image:
    """A picture as a viewer would show it.

    Attributes:
        pixels: float32 in [0, 1], ``(H, W)`` or ``(H, W, 3)``, read-only.
        notes: What was done to get here that the user may not expect, a sentence each.
    """

    pixels: Pixels
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.pixels.setflags(write=False)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the shape and the pixels."""
        digest = hashlib.sha256(str(self.pixels.shape).encode())
        digest.update(np.ascontiguousarray(self.pixels).data)
        return digest.hexdigest()


def to_bytes(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Pixels in [0, 1] as 8-bit values."""
    return np.rint(pixels * 255).astype(np.uint8)
