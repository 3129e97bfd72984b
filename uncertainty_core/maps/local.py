"""An opinion at every position of an image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from uncertainty_core.evidence import opinion
from uncertainty_core.evidence.readout import Evidential, Readout
from uncertainty_core.evidence.regions import region_weights
from uncertainty_core.maps.uam import Map
from uncertainty_core.maps.upsampling import JointBilateral

PAIRED_CLASSES = 32
PAIRS_AT_ONCE = 2**22  # over all positions; a fine grid pairs fewer classes
LEAST_PAIRED = 4
_PLAIN = Evidential(activation="relu")

NOT_THE_MEAN = (
    "This model's head is not linear in its positions, so the local opinions do not average to the "
    "opinion of the whole image."
)
NO_POSITIONS = (
    "has no opinion at each position, because its head reads the whole feature map at once "
    "instead of pooling it."
)


@dataclass(frozen=True, eq=False)
class LocalOpinions:
    """Opinions on the network's grid, whose maps are enlarged to the image's ``size``.

    Attributes:
        unscaled: ``(h, w, K)`` evidence.
        ground: The background class, which names no region.
        things: The classes that are objects, if the model knows which.
        clear: A segmenter's ``(h, w)`` factors on the evidence, by CLEAR at each position.
        upsample: A first step of enlarging, which follows the image's edges.
        scale: The factor that is applied.
        label: For a multi-label ``readout``, the one whose vacuity and dissonance are shown.
    """

    unscaled: Tensor
    size: tuple[int, int]
    ground: int | None = None
    things: Sequence[int] = ()
    clear: Tensor | None = None
    upsample: JointBilateral | None = None
    scale: Tensor | float = 1.0
    readout: Readout = _PLAIN
    label: int | None = None

    def after_clear(self, whole: float) -> Self:
        """Scaled by each position's own factor, or if it has none, by the ``whole`` image's."""
        if self.clear is None:
            return replace(self, scale=whole)
        return (
            self if isinstance(self.scale, Tensor) else replace(self, scale=self.clear[..., None])
        )

    @cached_property
    def evidence(self) -> Tensor:
        return self.unscaled * self.scale

    @cached_property
    def beliefs(self) -> Tensor:
        return self.readout.beliefs(self.unscaled, self.scale)

    def contest(self, index: int | None) -> Tensor:
        """The evidence of that class and its rivals."""
        if self.readout.has_rivals:
            return self.evidence
        return self.readout.contest(self.unscaled, index) * self.scale

    def doubt(self) -> Map:
        """One minus the highest belief, which for a label may be that it is absent."""
        if self.readout.has_rivals:
            return 1 - self.strongest[1]
        return self._enlarged(1 - opinion.belief(self.contest(self.label)).amax(-1).numpy())

    def region(self, index: int) -> Tensor:
        """``(h, w, 1)`` weights for a segmenter's mean over that class's region, after CLEAR."""
        return region_weights(self.after_clear(1).beliefs, index)[..., None]

    def belief(self, index: int) -> Map:
        return self._enlarged(self.beliefs[..., index].numpy())

    def vacuity(self) -> Map:
        return self._enlarged(opinion.vacuity(self.contest(self.label)).numpy())

    def dissonance(self) -> Map:
        affordable = max(LEAST_PAIRED, math.isqrt(PAIRS_AT_ONCE // self.evidence[..., 0].numel()))
        paired = min(PAIRED_CLASSES, affordable)
        return self._enlarged(opinion.dissonance(self.contest(self.label), paired).numpy())

    @cached_property
    def strongest(self) -> tuple[NDArray[np.int32], Map]:
        """Each pixel's most believed class, and that belief."""
        classes, beliefs = np.zeros(self.size, np.int32), np.full(self.size, -1, np.float32)
        for index in self.beliefs.argmax(-1).unique().tolist():
            own = self.belief(index)
            np.copyto(classes, index, where=own > beliefs)
            np.maximum(beliefs, own, out=beliefs)
        return classes, beliefs

    def rivals(self) -> NDArray[np.int32]:
        """Each pixel's most believed class apart from its ``strongest``."""
        first, second = (
            cv2.resize(each, self.size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            for each in self.beliefs.topk(2).indices.movedim(-1, 0).int().contiguous().numpy()
        )
        return np.where(first == self.strongest[0], second, first).astype(np.int32)

    def _enlarged(self, grid: NDArray[Any]) -> Map:
        """Linear, so that at every pixel the beliefs and the vacuity still sum to 1."""
        grid = grid.astype(np.float32)
        enlarged = cv2.resize(self.upsample(grid) if self.upsample else grid, self.size[::-1])
        return enlarged.clip(0, 1).astype(np.float32, copy=False)
