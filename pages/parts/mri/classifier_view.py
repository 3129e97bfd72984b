"""A classifier's view of a case: one slice under a map that is made when it is asked for."""

import streamlit as st

from pages.parts.feedback import input_errors_shown
from pages.parts.mri.slice_viewer import MAX_SIDE, Overlays, SliceDisplay, show_slice
from pages.parts.state import links
from uncertainty_core.front.base import escape
from uncertainty_core.front.explaining import MAPS, Findings, Options, explain
from uncertainty_core.front.figures import main_panels
from uncertainty_core.front.images import shrink
from uncertainty_core.front.models import Model
from uncertainty_core.front.review import Case, Section, slice_maps


def show_classified(
    model: Model, case: Case, section: Section, display: SliceDisplay
) -> Findings | None:
    """Returns the slice's explanation, if its map is on."""
    reading, image = case.reading, case.volume.slices[section.index]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        overlay = st.toggle("Map", True, **links.kept("overlay"))
        maps = _offered(model, answered=not reading.unfamiliar)
        which = st.segmented_control(
            "Which map",
            maps,
            default="conflict" if reading.unfamiliar and "conflict" in maps else "dissonance",
            format_func=lambda name: MAPS[name].quantity.name,
            required=True,
            **links.kept(f"which_map-{len(maps)}-{reading.unfamiliar}"),
            disabled=not overlay,
            label_visibility="collapsed",
        )
    panel = result = None
    with input_errors_shown():
        if overlay:
            options = Options(maps=_offered(model, reading.answers_for(section.index)))
            result = explain(model, image, options)
            panel = main_panels(result, shrink(image.pixels, MAX_SIDE)).get(which)
    show_slice(case, section, display, Overlays(panel, words=reading.about_slice(section.index)))
    if panel:
        about = f"{panel.why_empty}." if panel.why_empty else panel.note
        st.caption(escape(f"{panel.title} map. {about}"))
    elif result:
        st.caption("The model gives no answer for this slice, so it has no belief map.")
    return result


def _offered(model: Model, answered: bool) -> tuple[str, ...]:
    """The belief map is the support for an answer, so it is not shown without one."""
    return tuple(name for name in slice_maps(model) if answered or name != "belief")
