"""The vacuity map: where evidence is lacking."""

from uncertainty_core.maps import uam
from uncertainty_core.maps.protocol import MapInputs, MapKind, MapLegend, Quantity

VACUITY = Quantity("Vacuity", "lack of evidence", "#8474e0", hue=298)


def _compute(given: MapInputs) -> uam.Map:
    if given.is_local:
        return given.local.vacuity()
    return uam.vacuity_map(*uam.weighed(given.by_class, given.opinion.belief))


def _legend(given: MapInputs) -> MapLegend:
    whole = f"{given.opinion.vacuity:.2f}"
    if given.is_local:
        note = (
            "Each place's own vacuity: high on plain background, and on things of no known class. "
            f"The whole image's is {whole}, since one good place is evidence enough."
        )
        return MapLegend(f"of each place; whole image {whole}", note)
    note = (
        f"The whole image's vacuity is {whole}. This map is bright wherever no believed class "
        "claims the pixel, however sure the model is."
    )
    return MapLegend(f"unclaimed pixels; whole image {whole}", note)


MAP = MapKind(
    "vacuity",
    VACUITY,
    "By an attribution method, the pixels that no believed class claims. By local opinions, the "
    "places that have little evidence for any class.",
    _compute,
    _legend,
    always=True,
)
