"""The dissonance map: where there is evidence for rival classes."""

from uncertainty_core.maps import uam
from uncertainty_core.maps.protocol import MapInputs, MapKind, MapLegend, Quantity

DISSONANCE = Quantity("Dissonance", "evidence for rivals", "#e8772e", hue=55, top=0.5)


def _compute(given: MapInputs) -> uam.Map:
    if given.is_local:
        return given.local.dissonance()
    class_maps, belief = uam.weighed(given.by_class, given.opinion.belief)
    return uam.dissonance_map(class_maps, belief, given.threshold)


def _legend(given: MapInputs) -> MapLegend:
    whole = f"{given.opinion.dissonance:.2f}"
    if given.is_local:
        note = (
            "Each place's own dissonance: high where it could be either of two classes. The whole "
            f"image's is {whole}; two things in different places raise that, but not this map."
        )
        why_empty = "Empty: no place has rival classes"
        return MapLegend(f"of each place; whole image {whole}", note, why_empty, top=1.0)
    rivals = int((given.opinion.belief > given.threshold).sum())
    if rivals < 2:
        who = "only one class has" if rivals else "no class has"
        why_empty = f"Empty: {who} a belief above {given.threshold:g}"
    else:
        why_empty = "Empty: the rival classes share no pixels"
    note = f"The pixels that rival classes both claim. The whole image's dissonance is {whole}."
    return MapLegend(f"disputed pixels; whole image {whole}", note, why_empty)


MAP = MapKind(
    "dissonance",
    DISSONANCE,
    "By an attribution method, the pixels that rival classes both claim. By local opinions, the "
    "places that could be either of two classes.",
    _compute,
    _legend,
    always=True,
)
