"""The registry of maps, and one image's maps. A new one is one file and one line in ``MAPS``."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from uncertainty_core.attribution import AnyMethod, MethodName
from uncertainty_core.bundles.model import Model
from uncertainty_core.maps import conflict, opinion
from uncertainty_core.maps.protocol import MapInputs, MapKind
from uncertainty_core.maps.uam import Map

MAPS: dict[str, MapKind] = {
    kind.name: kind
    for kind in (
        opinion.CLASSES_MAP,
        opinion.BELIEF_MAP,
        opinion.VACUITY_MAP,
        opinion.DISSONANCE_MAP,
        opinion.DOUBT_MAP,
        opinion.CONTRAST_MAP,
        conflict.CONFLICT_MAP,
        conflict.DRIVERS_MAP,
    )
}
ALWAYS = tuple(name for name, kind in MAPS.items() if kind.always)


def available(model: Model, method: AnyMethod) -> list[str]:
    """The maps that ``model`` can make by ``method``."""
    return [name for name, kind in MAPS.items() if not kind.obstacle(model, method)]


def default_method(model: Model, maps: Iterable[str] = ()) -> MethodName:
    """What ``"auto"`` means: local opinions, if they can make ``maps``, and else FullGrad."""
    return "local" if {*ALWAYS, *maps} <= {*available(model, "local")} else "fullgrad"


@dataclass(frozen=True, eq=False)
class Maps:
    """Each map is ``(H, W)`` of the model input and read-only, as ``maps[name]`` or ``maps.name``.

    Attributes:
        by_class: By class index, the predicted one first: attributions in [0, 1], or local beliefs.
        skipped_belief: The summed belief of the classes that the vacuity map leaves out.
    """

    named: Mapping[str, NDArray[Any]]
    by_class: Mapping[int, Map]
    skipped_belief: float

    @classmethod
    def of(cls, given: MapInputs, names: Iterable[str]) -> Self:
        """The maps of ``names``, and those that every such result has. This needs no model."""
        wanted = {
            *names,
            *(x for x, kind in MAPS.items() if kind.needs_positions and given.is_local),
        }
        named = {x: kind.compute(given) for x, kind in MAPS.items() if kind.always or x in wanted}
        for array in (*named.values(), *given.by_class.values()):
            array.setflags(write=False)
        left_out = given.opinion.belief.copy()
        left_out[list(given.by_class)] = 0
        return cls(
            named,
            given.by_class,
            0.0 if given.is_local or not given.has_rivals else float(left_out.sum()),
        )

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self.named:
            raise KeyError(self._why_missing(name))
        return self.named[name]

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name not in vars(self).get("named", ()):
            raise AttributeError(self._why_missing(name) if name in MAPS else name)
        return self.named[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.named)

    def _why_missing(self, name: str) -> str:
        if name in MAPS:
            return f'This result has no {name} map. Ask for it with maps=["{name}"].'
        return f'There is no map "{name}". This result has {", ".join(self.named)}.'
