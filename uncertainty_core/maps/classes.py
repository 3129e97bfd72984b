"""The classes map: which class holds each region."""

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.maps.protocol import MapInputs, MapKind, MapLegend, Quantity

CLASSES = Quantity("Classes", "what each part is taken for", "#3d7be0", hue=270, scale="classes")


def _compute(given: MapInputs) -> NDArray[np.int32]:
    return given.local.strongest[0]


def _legend(given: MapInputs) -> MapLegend:
    return MapLegend(
        CLASSES.meaning,
        "The most believed class at each place. Its colour fades with its belief, and only "
        "classes that firmly hold a region are named.",
        names={index: given.classes[index] for index in given.local.holders},
        strength=given.local.strongest[1],
    )


MAP = MapKind(
    "classes",
    CLASSES,
    "The class that is most believed at each place, by local opinions.",
    _compute,
    _legend,
    needs_positions=True,
)
