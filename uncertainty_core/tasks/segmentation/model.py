"""A model with an opinion at every position, and so at every voxel of a volume."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.spec import Spec
from uncertainty_core.inputs.image import Crop
from uncertainty_core.maps.uam import Map
from uncertainty_core.networks.positions import Positions
from uncertainty_core.networks.unet import LesionNetwork, pooled
from uncertainty_core.tasks.segmentation.outlines import POSSIBLE, Grades, grades_of
from uncertainty_core.tasks.segmentation.sequences import SequenceProbe


class SegmentationSpec(Spec):
    """A finding under ``least_lesion_ml`` is only a place to look at."""

    gives = frozenset({"opinion", "outline"})

    task: str = "segmentation"
    least_lesion_ml: NonNegativeFloat = 0
    sequences: SequenceProbe | None = None


def sequences_of(model: Model) -> SequenceProbe | None:
    return model.spec.sequences if isinstance(model.spec, SegmentationSpec) else None


class Segmenter(Model):
    """An image's scores are pooled from the positions that least believe in the first class."""

    all_clear = "The model sees no lesion on this one slice. That does not mean healthy."
    pooling = None

    @property
    def ground(self) -> int:
        return 0

    @property
    def has_local_opinions(self) -> bool:
        return True

    def positions(self, network: nn.Module, x: Tensor) -> Positions:
        assert isinstance(network, LesionNetwork)
        by_position = network.positions(x)
        return Positions(pooled(by_position), by_position)


@dataclass(frozen=True, eq=False)
class LesionMaps:
    """Masses on a ``(slices, h, w)`` grid, which ``crop`` lays on the slices.

    Attributes:
        belief: In any class but the first.
        dissonance: If it does not follow from the others, as it does with two classes.
    """

    belief: Map
    vacuity: Map
    crop: Crop
    dissonance: Map | None = None

    @cached_property
    def by_slice(self) -> Map:
        """Each slice's highest belief."""
        return np.asarray(self.belief.max((1, 2)))

    def through(self, view: Callable[[Map], Map]) -> dict[str, Map]:
        """All three by name, as ``view`` cuts or resamples them."""
        belief, vacuity = view(self.belief), view(self.vacuity)
        if self.dissonance is None:
            dissonance = 2 * np.minimum(belief, 1 - belief - vacuity).clip(0)
        else:
            dissonance = view(self.dissonance)
        return {"belief": belief, "vacuity": vacuity, "dissonance": dissonance}

    def laid(self, index: int) -> dict[str, Map]:
        """One slice's maps on its own grid. They are 0 outside the box around the head."""
        return self.through(lambda values: self.crop.lay(values[index], outside=0))

    def slice_by_slice(self) -> dict[str, Iterator[Map]]:
        """As ``whole``, without the memory."""

        def planes(name: str) -> Iterator[Map]:
            return (self.laid(index)[name] for index in range(len(self.belief)))

        return {name: planes(name) for name in self.laid(0)}

    def whole(self) -> dict[str, Map]:
        """Each is ``(slices, H, W)``."""
        if self.belief.shape[1:] == self.crop.size == self.crop.box[2:] and not any(
            self.crop.box[:2]
        ):
            return self.through(lambda values: values.astype(np.float32, copy=False))
        shape = len(self.belief), *self.crop.size
        maps = {name: np.zeros(shape, np.float32) for name in self.laid(0)}
        for index in range(len(self.belief)):
            for name, values in self.laid(index).items():
                maps[name][index] = values
        return maps

    def grades(self) -> Grades:
        grades = np.zeros((len(self.belief), *self.crop.size), np.uint8)
        for index in np.flatnonzero(self.by_slice > POSSIBLE):
            grades[index] = grades_of(self.crop.lay(self.belief[index], outside=0))
        return grades
