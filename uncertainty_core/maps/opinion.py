"""The maps of an opinion: classes, belief, vacuity, dissonance, doubt and contrast."""

import numpy as np
from numpy.typing import NDArray

from uncertainty_core.attribution.protocol import ClassScore
from uncertainty_core.maps.naming import VACUOUS
from uncertainty_core.maps.protocol import MapInputs, MapKind, MapLegend, Quantity
from uncertainty_core.maps.uam import Map, dissonance_map, vacuity_map, with_beliefs

CLASSES = Quantity("Classes", "what each part is taken for", "#3d7be0", hue=270, scale="classes")
BELIEF = Quantity("Belief", "support for the answer", "#149c8c", hue=180)
VACUITY = Quantity("Vacuity", "lack of evidence", "#8474e0", hue=298)
DISSONANCE = Quantity("Dissonance", "evidence for rivals", "#e8772e", hue=55, top=0.5)
DOUBT = Quantity("Doubt", "where it may be wrong", "#c29a10", hue=85)
CONTRAST = Quantity("Contrast", "why this and not that", "#149c8c", hue=180, scale="signed")
UNKNOWN = -1  # stands for a class, where the model knows none
NO_SUPPORT = "Empty: no pixel speaks for this class"


def _classes(given: MapInputs) -> NDArray[np.int32]:
    return given.local.strongest[0]


def _classes_legend(given: MapInputs) -> MapLegend:
    naming, (classes, strength) = given.naming, given.local.strongest
    names = {each.index: given.classes[each.index] for each in naming.plain}
    guesses = {each.index: given.classes[each.index] for each in naming.hedged}
    if given.is_segmented and guesses:  # they are for one part
        guesses = {naming.hedged[0].index: " or ".join(guesses.values())}
    names |= {index: f"{name}?" for index, name in guesses.items()}
    if naming.has_unknown and (unknown := (vacuity := given.local.vacuity()) > VACUOUS).any():
        classes, strength = (
            np.where(unknown, UNKNOWN, classes),
            np.where(unknown, vacuity, strength),
        )
        names[UNKNOWN] = "unknown"
    return MapLegend(
        CLASSES.meaning,
        "The most believed class at each place. Its colour fades with its belief. Only the "
        "classes of the verdict are named, and a guess has a question mark.",
        names=names,
        strength=strength,
        values=classes,
    )


CLASSES_MAP = MapKind(
    "classes",
    CLASSES,
    "The class that is most believed at each place, by local opinions.",
    _classes,
    _classes_legend,
    needs_positions=True,
)


def _belief(given: MapInputs) -> Map:
    return given.by_class[given.focus.target]


def _belief_legend(given: MapInputs) -> MapLegend:
    name, belief = given.quoted(given.focus.target), given.opinion.belief[given.focus.target]
    if given.is_local and given.is_segmented:
        return MapLegend(f"in {name}", f"Each place's own belief in {name}.", NO_SUPPORT)
    if given.is_local:
        note = f"Each place's own belief in {name}. The whole image's is {belief:.2f}."
        return MapLegend(f"in {name}; whole image {belief:.2f}", note, NO_SUPPORT)
    if given.is_segmented and given.focus.target != given.focus.predicted:
        note = f"What speaks for {name} over its own region, drawn at full strength."
        return MapLegend(f"in {name}; at full strength", note, NO_SUPPORT)
    if given.focus.target != given.focus.predicted:
        note = (
            f"What speaks for {name}, drawn at full strength although its belief is {belief:.2f}."
        )
        return MapLegend(f"{belief:.2f} in {name}; at full strength", note, NO_SUPPORT)
    note = f"What speaks for {name}. The strongest pixel has the belief, {belief:.2f}."
    return MapLegend(f"{belief:.2f} in {name}", note, NO_SUPPORT, brightness=float(belief))


BELIEF_MAP = MapKind(
    "belief",
    BELIEF,
    "By an attribution method, the pixels that speak for a class. By local opinions, each place's "
    "own belief in it.",
    _belief,
    _belief_legend,
    always=True,
)


def _vacuity(given: MapInputs) -> Map:
    if given.is_local:
        return given.local.vacuity()
    if not given.has_rivals:  # what speaks against a label lies where what speaks for it does
        return 1 - np.float32(1 - given.opinion.vacuity) * _belief(given)
    return vacuity_map(*with_beliefs(given.by_class, given.opinion.belief))


def _vacuity_legend(given: MapInputs) -> MapLegend:
    whole = f"{given.opinion.vacuity:.2f}"
    if given.is_local and given.is_segmented:
        note = (
            "What the model does not know. CLEAR takes evidence from each place whose features are "
            "unlike those of ordinary images; before that, there is little vacuity anywhere."
        )
        return MapLegend("of each place", note)
    if given.is_local:
        note = (
            "Each place's own vacuity: high on plain background, and on things of no known class. "
            f"The whole image's is {whole}, since one good place is evidence enough."
        )
        return MapLegend(f"of each place; whole image {whole}", note)
    note = (
        f"The whole image's vacuity is {whole}. This map is high wherever no believed class "
        "claims the pixel, however sure the model is."
    )
    return MapLegend(f"unclaimed pixels; whole image {whole}", note)


VACUITY_MAP = MapKind(
    "vacuity",
    VACUITY,
    "By an attribution method, the pixels that no believed class claims. By local opinions, the "
    "places that have little evidence for any class.",
    _vacuity,
    _vacuity_legend,
    always=True,
)


def _dissonance(given: MapInputs) -> Map:
    if given.is_local:
        return given.local.dissonance()
    if not given.has_rivals:
        return np.float32(given.opinion.dissonance) * _belief(given)
    return dissonance_map(*with_beliefs(given.by_class, given.opinion.belief), given.threshold)


def _dissonance_legend(given: MapInputs) -> MapLegend:
    whole, why_empty = f"{given.opinion.dissonance:.2f}", "Empty: no place has rival classes"
    if not given.has_rivals:
        name = given.quoted(given.focus.target)
        note = f"Where there is evidence both for and against {name}. The whole image's is {whole}."
        return MapLegend(f"{name} or not; whole image {whole}", note, why_empty, top=1.0)
    if given.is_local and given.is_segmented:
        note = "Where the model knows the look of a place, but could give it either of two names."
        return MapLegend("of each place", note, why_empty, top=1.0)
    if given.is_local:
        note = (
            "Each place's own dissonance: high where it could be either of two classes. The whole "
            f"image's is {whole}; two things in different places raise that, but not this map."
        )
        return MapLegend(f"of each place; whole image {whole}", note, why_empty, top=1.0)
    rivals = int((given.opinion.belief > given.threshold).sum())
    if rivals < 2:
        who = "only one class has" if rivals else "no class has"
        why_empty = f"Empty: {who} a belief above {given.threshold:g}"
    else:
        why_empty = "Empty: the rival classes share no pixels"
    note = f"The pixels that rival classes both claim. The whole image's dissonance is {whole}."
    return MapLegend(f"disputed pixels; whole image {whole}", note, why_empty)


DISSONANCE_MAP = MapKind(
    "dissonance",
    DISSONANCE,
    "By an attribution method, the pixels that rival classes both claim. By local opinions, the "
    "places that could be either of two classes.",
    _dissonance,
    _dissonance_legend,
    always=True,
)


DOUBT_MAP = MapKind(
    "doubt",
    DOUBT,
    "One minus each place's highest belief, by local opinions: where the model may be wrong, "
    "through vacuity or through dissonance.",
    lambda given: given.local.doubt(),
    lambda _: MapLegend(
        DOUBT.meaning,
        "One minus each place's highest belief. It is high where the model does not know the "
        "thing, and where it could be either of two.",
    ),
    needs_positions=True,
)


def _contrast(given: MapInputs) -> Map:
    if given.is_local:
        return given.local.belief(given.focus.target) - given.local.belief(given.focus.versus)
    return given.measured["contrast"]


def _contrast_legend(given: MapInputs) -> MapLegend:
    focus = given.focus
    target, versus = given.quoted(focus.target), given.quoted(focus.versus)
    if given.is_local:
        note = f"Each place's belief in {target}, less its belief in {versus}."
    else:
        note = f"What speaks for {target} and what for {versus}, as a share of the strongest pixel."
    ends = given.classes[focus.versus], given.classes[focus.target]
    return MapLegend(f"{target}, not {versus}", note, "Empty: nothing tells them apart", ends=ends)


CONTRAST_MAP = MapKind(
    "contrast",
    CONTRAST,
    "What speaks for one class against another: positive for the first, negative for the second.",
    _contrast,
    _contrast_legend,
    target=lambda focus, _: ClassScore(focus.target, focus.versus),
)
