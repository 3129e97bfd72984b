"""A lesion model's view of a case: outlines and maps on any of three planes."""

from functools import partial

import numpy as np
import streamlit as st

from pages.parts.mri.navigation import go_to, key_of_case, plane_key
from pages.parts.mri.slice_viewer import Overlays, Shape, SliceDisplay, draw_section, show_stack
from pages.parts.state.links import kept
from pages.parts.state.visit import remember, work
from uncertainty_core.front import review
from uncertainty_core.front.base import escape
from uncertainty_core.front.explaining import POSSIBLE, SURE, Options, explain
from uncertainty_core.front.models import Model

NO_MAP, DISAGREEMENT = "no map", "disagreement"
OWN_COLOUR, CERTAIN_COLOUR = "#ffffff", "#ff3b5c"


def open_on_doubt(case: review.Case, reading: review.LesionReading) -> None:
    """Once for each case and model; after that, the view stays where the reviewer leaves it."""
    key = f"opened-{key_of_case(case)}"
    if st.session_state.get(key) != reading.model_digest:
        st.session_state[key] = reading.model_digest
        usual = review.Doubt(
            reading.by_doubt()[0], "vacuity" if reading.unfamiliar else "dissonance", ""
        )
        show_doubt(case, next(iter(reading.doubts), usual))
    remember(key)


def show_doubt(case: review.Case, doubt: review.Doubt) -> None:
    go_to(case, doubt.index, doubt.centre)
    st.session_state[map_key(case)] = doubt.map


def map_key(case: review.Case) -> str:
    return f"map-{key_of_case(case)}"


def show_lesions(
    case: review.Case, reading: review.LesionReading, section: review.Section, display: SliceDisplay
) -> None:
    own = None if reading.unfamiliar else work().outlines.get(review.volume_key(case.volume))
    names = ["vacuity"] if reading.unfamiliar else list(review.LESION_MAPS)
    names = [NO_MAP, *names, *([DISAGREEMENT] if own else [])]
    if st.session_state.get(map_key(case)) not in names:
        st.session_state[map_key(case)] = names[-1]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        for label, options, key in (
            ("Plane", review.planes_of(case.volume), plane_key(case)),
            ("Map", names, map_key(case)),
        ):
            if len(options) > 1:
                st.segmented_control(
                    label,
                    options,
                    format_func=str.capitalize,
                    required=True,
                    label_visibility="collapsed",
                    **kept(key),
                )
    which = st.session_state[map_key(case)]
    series = hash(
        (
            reading.model_digest,
            review.volume_key(case.volume),
            display.window,
            display.outlines,
            which,
            id(own),
        )
    )
    show_stack(
        case,
        section.plane,
        display,
        partial(_layers, reading, own.inside if own else None, which, display),
        str(series),
    )
    if which in review.LESION_MAPS:
        quantity, _, note = review.LESION_MAPS[which]
        st.caption(escape(f"{quantity.name} map. {note}"))


def _layers(
    reading: review.LesionReading,
    own: np.ndarray | None,
    which: str,
    display: SliceDisplay,
    section: review.Section,
) -> Overlays:
    maps = section.maps(reading.maps)
    shapes = [] if which == DISAGREEMENT else outline_shapes(maps["belief"], which == NO_MAP)
    if own is not None:
        mine = section.mask(own)
        if which == DISAGREEMENT:
            answered = np.broadcast_to(reading.answered[:, None, None], own.shape)
            doubted, certain = (x & section.mask(answered) for x in review.disputed(mine, maps))
            shapes.append(Shape("Differs, in doubt", _around(doubted), review.BAND_COLOUR, 0.6, 0))
            shapes.append(Shape("Differs, without doubt", _around(certain), CERTAIN_COLOUR, 0.7, 0))
        shapes.append(Shape("Your outline", _around(mine), OWN_COLOUR, width=1.2))
    return Overlays(
        review.lesion_panel(which, maps["belief"], maps) if which in review.LESION_MAPS else None,
        shapes if display.outlines else [],
        reading.about_slice(section.index) if section.plane == "axial" else "",
    )


def first_look(model: Model, volume: review.Volume) -> None:
    """The middle slice by itself, to be on the screen while the others are read."""
    section, shapes = review.Section(volume, "axial", len(volume) // 2), []
    options = Options(method="local", target=1)
    result = explain(model, volume.slices[section.index], options)
    if not (result.latent.unfamiliar or review.other_modality(model, volume)):
        assert result.image.frame
        shapes = outline_shapes(result.image.frame.lay(result.maps.belief, outside=0), filled=True)
    with st.container(width=560):
        display = SliceDisplay(volume.window or volume.scale)
        draw_section(
            section, display, Overlays(shapes=shapes), f"first-look-{review.volume_key(volume)}"
        )
        st.caption("A first look at the middle slice, while the others are read.")


def outline_shapes(belief: review.Map, filled: bool) -> list[Shape]:
    """Under a map, the band is not ``filled``."""
    sure, possible = (review.contours(belief, level) for level in (SURE, POSSIBLE))
    band = Shape("Doubtful band", sure + possible, review.BAND_COLOUR, fill=0.35, width=0)
    edge = Shape(
        "" if filled else "Possible outline", possible, review.BAND_COLOUR, width=1, dashed=True
    )
    return [*([band] if filled else []), edge, Shape("Sure outline", sure, review.SURE_COLOUR)]


def _around(inside: np.ndarray) -> list[np.ndarray]:
    return review.contours(inside.astype(np.float32), 0.5)
