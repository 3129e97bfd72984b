"""The maps that an explanation can have. A new one is one file and one line in ``MAPS``."""

from collections.abc import Iterable

from uncertainty_core.attribution import AnyMethod, MethodName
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


def default_method(model: Model, maps: Iterable[str] = ()) -> MethodName:
    """What ``"auto"`` means: local opinions, if they can make ``maps``, and else FullGrad."""
    return "local" if {*ALWAYS, *maps} <= {*available(model, "local")} else "fullgrad"
