"""The belief map: where the predicted class, or a chosen one, finds its support."""

from uncertainty_core.maps.protocol import MapInputs, MapKind, MapLegend, Quantity
from uncertainty_core.maps.uam import Map

BELIEF = Quantity("Belief", "support for the answer", "#149c8c", hue=180)
NO_SUPPORT = "Empty: no pixel speaks for this class"


def _compute(given: MapInputs) -> Map:
    return given.by_class[given.focus.target]


def _legend(given: MapInputs) -> MapLegend:
    name, belief = given.quoted(given.focus.target), given.opinion.belief[given.focus.target]
    if given.is_local:
        note = f"Each place's own belief in {name}. The whole image's is {belief:.2f}."
        return MapLegend(f"in {name}; whole image {belief:.2f}", note, NO_SUPPORT)
    if given.focus.target != given.focus.predicted:
        note = (
            f"What speaks for {name}, drawn at full strength although its belief is {belief:.2f}."
        )
        return MapLegend(f"{belief:.2f} in {name}; at full strength", note, NO_SUPPORT)
    note = f"What speaks for {name}. The brightest pixel is as bright as the belief, {belief:.2f}."
    return MapLegend(f"{belief:.2f} in {name}", note, NO_SUPPORT, brightness=float(belief))


MAP = MapKind(
    "belief",
    BELIEF,
    "By an attribution method, the pixels that speak for a class. By local opinions, each place's "
    "own belief in it.",
    _compute,
    _legend,
    always=True,
)
