"""Scrolling through a case: the slice under its map, and the strip chart beside it."""

from dataclasses import dataclass

import numpy as np
import streamlit as st

from pages.parts.component import component
from pages.parts.links import kept
from pages.parts.viewer import show_chart
from uncertainty_core.figures.palette import Style
from uncertainty_core.figures.panels import Panel
from uncertainty_core.figures.screen import colour_strip, data_url
from uncertainty_core.inputs.image import shrink
from uncertainty_core.inputs.volume import Window
from uncertainty_core.review.case import Case
from uncertainty_core.review.report import strip_chart

MAX_SIDE = 1024
VIEWS = ("Radiological", "Neurological")


@dataclass(frozen=True)
class View:
    """How a slice is shown. None of it reaches the model."""

    window: Window
    zoom: float
    opacity: float
    mirrored: bool


def view_controls(case: Case) -> View:
    volume = case.volume
    low, high = volume.window or volume.scale
    ends = (low, high, *volume.scale)
    reach = max(ends) - min(ends)
    step = float(10 ** np.floor(np.log10(reach / 100)))

    def slider(label: str, least: float, most: float, value: float, about: str) -> float:
        least, most, value = (step * round(x / step) for x in (least, most, value))
        key = f"{label}-{case.code}"
        return st.slider(label, least, most, value, step, "%.4g", help=about, **kept(key))

    with st.popover("View", icon=":material/tune:"):
        level = slider("Level", min(ends), max(ends), (low + high) / 2, "The value shown as grey.")
        width = slider("Window", step, 2 * reach, max(high - low, step), "From black to white.")
        st.caption("These change the display only, never the model's input.")
        zoom = st.slider("Zoom", 1.0, 6.0, 1.0, 0.25, help="Drag to pan.", **kept("zoom"))
        opacity = st.slider("Overlay opacity", 0.0, 1.0, 0.7, 0.05, **kept("slice_opacity"))
        side = st.radio(
            "Convention",
            VIEWS,
            captions=[
                "The patient's right is on the left.",
                "The patient's right is on the right.",
            ],
            disabled=not volume.is_axial,
            **kept("convention"),
        )
    window = level - width / 2, level + width / 2
    return View(window, zoom, opacity, mirrored=volume.is_axial and side == VIEWS[1])


def navigate(case: Case) -> int:
    """The strip chart, the slider and the jump. Returns the current slice's index."""
    key, order = _key(case), case.reading.by_doubt()
    index = st.session_state.setdefault(key, order[0] + 1) - 1
    show_chart(
        strip_chart(case.reading, index), "strip", 220, on_click=lambda x: _go(case, round(x) - 1)
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if len(case.volume) > 1:
            st.slider("Slice", 1, len(case.volume), **kept(key))
            st.button("Most doubtful", on_click=_go, args=(case, order[0]), help=_ORDER)
            following = order[(order.index(index) + 1) % len(order)] if index in order else order[0]
            st.button("Next", on_click=_go, args=(case, following), help="The next most doubtful.")
    return index


def show_slice(case: Case, index: int, view: View, panel: Panel | None) -> None:
    """The slice at ``index``, under ``panel``'s map, which is on the slice's own grid."""
    left, right = ("LR" if view.mirrored else "RL") if case.volume.is_axial else "??"
    data = {
        "picture": data_url(shrink(case.volume.shown(index, view.window), MAX_SIDE)),
        "alt": f"Slice {index + 1} of {len(case.volume)}",
        "overlay": panel and _overlay(panel),
        "index": index,
        "count": len(case.volume),
        "left": left,
        "right": right,
    } | vars(view)
    key = f"viewer-{case.code}"
    component("slice")(
        key=key, data=data, on_wanted_change=lambda: _go(case, st.session_state[key].wanted)
    )


_ORDER = "Unfamiliar slices first, then by dissonance plus vacuity."


def _overlay(panel: Panel) -> dict[str, str]:
    style = Style()
    low, high = panel.bar_ends(style)
    bar = colour_strip(style.colour_map(panel.quantity))
    return {"picture": data_url(panel.veil(style)), "bar": bar, "low": low, "high": high}


def _key(case: Case) -> str:
    return f"slice-{case.code}"


def _go(case: Case, index: object) -> None:
    if isinstance(index, int):
        st.session_state[_key(case)] = min(max(index, 0), len(case.volume) - 1) + 1
