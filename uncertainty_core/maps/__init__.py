"""The maps that an explanation can have. A new one is one file and one line in ``MAPS``."""

from uncertainty_core.attribution import AnyMethod
from uncertainty_core.bundles.model import Model
from uncertainty_core.maps import belief, classes, conflict, contrast, dissonance, drivers, vacuity
from uncertainty_core.maps.protocol import MapKind

MAPS: dict[str, MapKind] = {
    kind.name: kind
    for kind in (
        classes.MAP,
        belief.MAP,
        vacuity.MAP,
        dissonance.MAP,
        contrast.MAP,
        conflict.MAP,
        drivers.MAP,
    )
}

ALWAYS = tuple(name for name, kind in MAPS.items() if kind.always)


def available(model: Model, method: AnyMethod) -> list[str]:
    """The maps that ``model`` can make by ``method``."""
    return [name for name, kind in MAPS.items() if not kind.obstacle(model, method)]
