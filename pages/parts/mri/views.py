"""A model's view of a case: a lesion model's outlines on any plane, or a classifier's map."""

from dataclasses import replace
from functools import partial

import numpy as np
import streamlit as st

from pages.parts.feedback import input_errors_shown
from pages.parts.mri import slice_viewer as viewer
from pages.parts.mri.slice_viewer import Overlays, Shape, SliceDisplay, state_key
from pages.parts.state import links
from pages.parts.state.visit import remember
from uncertainty_core.analysis.explanation import Findings, Options
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.content.map_panels import main_panels
from uncertainty_core.inputs.image import Mask, shrink
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.maps import MAPS
from uncertainty_core.review import case_figures
from uncertainty_core.review.case import Case
from uncertainty_core.review.case_figures import BAND_COLOUR, LESION_MAPS, OWN_COLOUR, contours
from uncertainty_core.review.lesion_reading import LesionReading
from uncertainty_core.review.map_volumes import slice_maps
from uncertainty_core.review.no_answer import other_modality
from uncertainty_core.review.own_outline import disputed
from uncertainty_core.review.places import Doubt
from uncertainty_core.review.sections import Section, planes_of
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.server.uploads import volume_key
from uncertainty_core.tasks.segmentation.outlines import POSSIBLE, SURE
from uncertainty_core.text import escape

NO_MAP, DISAGREEMENT = "no map", "disagreement"
SURE_OUTLINE = "Sure outline"
CERTAIN_COLOUR = "#ff3b5c"


def open_on_doubt(case: Case, reading: LesionReading) -> None:
    """Once for each case and model; after that, the view stays where the reviewer leaves it."""
    key = state_key(case, "opened")
    if st.session_state.get(key) != reading.model_digest:
        st.session_state[key] = reading.model_digest
        show_doubt(case, reading.opening)
    remember(key)


def show_doubt(case: Case, doubt: Doubt) -> None:
    viewer.go_to(case, doubt.index, doubt.centre)
    st.session_state[state_key(case, "map")] = doubt.map


def show_lesions(
    case: Case, reading: LesionReading, section: Section, display: SliceDisplay
) -> None:
    own = None if reading.has_no_answer else case.own_outline
    names = ["vacuity"] if reading.has_no_answer else list(LESION_MAPS)
    names = [NO_MAP, *names, *([DISAGREEMENT] if own else [])]
    menu = partial(
        links.select, st.segmented_control, format_func=str.capitalize, label_visibility="collapsed"
    )
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if len(planes := planes_of(case.volume)) > 1:
            menu("Plane", planes, state_key(case, "plane"))
        which = menu("Map", names, state_key(case, "map"), names[-1])
    layers = partial(
        _layers, reading, (own.inside, reading.outline()) if own else None, which, display
    )
    drawn = which, display.window, display.outlines, id(own)
    depends_on = reading.model_digest, volume_key(case.volume), drawn
    viewer.show_stack(case, section.plane, display, layers, depends_on)
    if which in LESION_MAPS:
        quantity, _, note = case_figures.about_map(which, reading)
        st.caption(escape(f"{quantity.name} map. {note}"))


def _layers(
    reading: LesionReading,
    compared: tuple[Mask, Mask] | None,
    which: str,
    display: SliceDisplay,
    section: Section,
) -> Overlays:
    maps = section.maps(reading.maps)
    shapes = []
    for number, outline in enumerate(reading.outlines if which != DISAGREEMENT else ()):
        possible, _, sure = (contours(each, 0.5) for each in section.outlines(outline))
        name = outline.label if reading.outlines[1:] else SURE_OUTLINE
        shapes += outline_shapes(sure, possible, which == NO_MAP, name, number)
    shapes = _with_one_key(shapes)
    if compared is not None:
        mine, seen = map(section.mask, compared)
        if which == DISAGREEMENT:
            doubted, certain = disputed(mine, seen, maps)
            shapes.append(Shape("Differs, in doubt", _around(doubted), BAND_COLOUR, 0.6, 0))
            shapes.append(Shape("Differs, without doubt", _around(certain), CERTAIN_COLOUR, 0.7, 0))
        shapes.append(Shape("Your outline", _around(mine), OWN_COLOUR, width=1.2))
    return Overlays(
        case_figures.lesion_panel(which, reading, maps["belief"], maps)
        if which in LESION_MAPS
        else None,
        shapes if display.outlines else [],
        reading.about_slice(section.index) if section.plane == "axial" else "",
    )


def first_look(model: Model, volume: Volume) -> None:
    """The middle slice by itself, to be on the screen while the others are read."""
    section, shapes = Section(volume, "axial", len(volume) // 2), []
    options = Options(method="local", target=1)
    result = SERVER.explain(model, volume.slices[section.index], options)
    if not (result.latent.unfamiliar or other_modality(model, volume)):
        assert result.image.crop
        belief = result.image.crop.lay(result.maps.belief, outside=0)
        shapes = outline_shapes(contours(belief, SURE), contours(belief, POSSIBLE), filled=True)
    caption = "A first look at the middle slice, while the others are read."
    viewer.show_preview(section, f"first-look-{volume_key(volume)}", caption, shapes)


def outline_shapes(
    sure: list[np.ndarray],
    possible: list[np.ndarray],
    filled: bool,
    name: str = SURE_OUTLINE,
    number: int = 0,
) -> list[Shape]:
    """Under a map, the band is not ``filled``."""
    colour = case_figures.outline_colour(number)
    band = Shape("Doubtful band", sure + possible, BAND_COLOUR, fill=0.35, width=0)
    edge = Shape("" if filled else "Possible outline", possible, BAND_COLOUR, width=1, dashed=True)
    if name != SURE_OUTLINE:  # of several classes
        edge = replace(edge, name=f"{name}, possible" * (not sure), colour=colour)
    return [
        *([band] if filled else []),
        edge,
        Shape(name, sure, colour),
    ]


def _with_one_key(shapes: list[Shape]) -> list[Shape]:
    """Every class has a band, and the key names it once."""
    drawn = [each for each in shapes if len(each.lines)]
    names = [each.name for each in drawn]
    return [replace(x, name="") if x.name in names[:n] else x for n, x in enumerate(drawn)]


def _around(inside: np.ndarray) -> list[np.ndarray]:
    return contours(inside.astype(np.float32), 0.5)


def show_classified(
    model: Model, case: Case, section: Section, display: SliceDisplay
) -> Findings | None:
    """Returns the slice's explanation, if its map is on."""
    reading, image = case.reading, case.volume.slices[section.index]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        overlay = st.toggle("Map", True, **links.persist("overlay"))
        maps = {
            x: MAPS[x].quantity.name for x in _offered(model, answered=not reading.has_no_answer)
        }
        which = links.select(
            st.segmented_control,
            "Which map",
            maps,
            f"which_map-{len(maps)}-{reading.has_no_answer}",
            "conflict" if reading.has_no_answer and "conflict" in maps else "dissonance",
            disabled=not overlay,
            label_visibility="collapsed",
        )
    panel = result = None
    with input_errors_shown():
        if overlay:
            options = Options(maps=_offered(model, reading.answers_for(section.index)))
            result = SERVER.explain(model, image, options)
            panel = main_panels(result, shrink(image.pixels, viewer.MAX_SIDE)).get(which)
    viewer.show_slice(
        case, section, display, Overlays(panel, words=reading.about_slice(section.index))
    )
    if panel:
        about = f"{panel.why_empty}." if panel.why_empty else panel.note
        st.caption(escape(f"{panel.title} map. {about}"))
    elif result:
        st.caption("The model gives no answer for this slice, so it has no belief map.")
    return result


def _offered(model: Model, answered: bool) -> tuple[str, ...]:
    """The belief map is the support for an answer, so it is not shown without one."""
    return tuple(name for name in slice_maps(model) if answered or name != "belief")
