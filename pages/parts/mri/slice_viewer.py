"""One cut through a case, under its map and outlines, and moving on to another."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import streamlit as st

from pages.parts.results.charts import show_chart
from pages.parts.state.links import persist
from pages.parts.state.visit import remember
from pages.parts.widgets import component
from uncertainty_core.figures.content.panels import Panel, Style
from uncertainty_core.figures.drawing.image_urls import colour_strip, data_url
from uncertainty_core.inputs.image import shrink
from uncertainty_core.inputs.volumes.volume import Window
from uncertainty_core.review.case import Case
from uncertainty_core.review.case_figures import strip_chart
from uncertainty_core.review.sections import Orientation, Section, extent

_ORDER = "Unfamiliar slices first, then by dissonance plus vacuity."
MAX_SIDE = 1024
AHEAD = 16  # cuts that are sent in one answer
CUTS = {"axial": "Slice", "coronal": "From front to back", "sagittal": "From side to side"}
VIEWS = ("Radiological", "Neurological")


def navigate(case: Case) -> Section:
    """The strip chart, and for a classifier the jumps. Returns the current cut."""
    state, volume, order = st.session_state, case.volume, case.reading.by_doubt()
    has_planes = bool(case.outlined)
    plane: Orientation = state.get(state_key(case, "plane"), "axial") if has_planes else "axial"
    index = state.setdefault(state_key(case, "axial"), order[0] + 1) - 1
    if len(volume) > 1 or not has_planes:
        chart, height = strip_chart(case, index), 170 if has_planes else 220
        show_chart(chart, "strip", height, on_click=lambda x: go_to(case, round(x) - 1))
    if len(volume) > 1 and not has_planes:
        with st.container(horizontal=True):
            st.button("Most doubtful", on_click=go_to, args=(case, order[0]), help=_ORDER)
            later = order[(order.index(index) + 1) % len(order)] if index in order else order[0]
            st.button("Next", on_click=go_to, args=(case, later), help="The next most doubtful.")
    return current_section(case, plane)


def current_section(case: Case, plane: Orientation) -> Section:
    key = state_key(case, plane)
    number = st.session_state.setdefault(key, max(1, extent(case.volume, plane) // 2))
    remember(key)
    return Section(case.volume, plane, number - 1)


def go_to(case: Case, index: int, centre: tuple[int, int] | None = None) -> None:
    """Show that axial slice, and bring the other two planes through ``centre``."""
    st.session_state[state_key(case, "plane")] = "axial"
    move(case, "axial", index)
    if centre:
        move(case, "coronal", centre[0])
        move(case, "sagittal", centre[1])


def move(case: Case, plane: Orientation, index: object) -> None:
    if isinstance(index, int):
        st.session_state[state_key(case, plane)] = min(
            max(index + 1, 1), extent(case.volume, plane)
        )


def state_key(case: Case, name: str) -> str:
    """Of a setting that each case keeps: "plane", "map", or a plane for the number of its cut.

    The same voxels under another header may have another number of rows and columns.
    """
    return "{}-{}-{}-{}".format(name, case.code, *case.volume.size)


@dataclass(frozen=True)
class SliceDisplay:
    """How a slice is shown. None of it reaches the model."""

    window: Window
    zoom: float = 1
    opacity: float = 0.7
    mirrored: bool = False
    outlines: bool = True


@dataclass(frozen=True)
class Shape:
    """Closed lines of (column, row). What is inside an odd number of them is filled.

    Attributes:
        name: For the key.
        fill, width: The opacity of its inside, and the width of its lines in screen pixels.
    """

    name: str
    lines: Sequence[np.ndarray]
    colour: str
    fill: float = 0
    width: float = 2
    dashed: bool = False


def slice_controls(case: Case) -> SliceDisplay:
    volume = case.volume
    low, high = volume.first_window
    ends = (low, high, *volume.scale)
    reach = max(ends) - min(ends)
    step = float(10 ** np.floor(np.log10(reach / 100)))

    def slider(label: str, least: float, most: float, value: float, about: str) -> float:
        least, most, value = (step * round(x / step) for x in (least, most, value))
        key = f"{label}-{case.code}"
        return st.slider(label, least, most, value, step, "%.4g", help=about, **persist(key))

    with st.popover("View", icon=":material/tune:"):
        level = slider("Level", min(ends), max(ends), (low + high) / 2, "The value shown as grey.")
        width = slider("Window", step, 2 * reach, max(high - low, step), "From black to white.")
        st.caption("These change the display only, never the model's input.")
        zoom = st.slider("Zoom", 1.0, 6.0, 1.0, 0.25, help="Drag to pan.", **persist("zoom"))
        opacity = st.slider("Overlay opacity", 0.0, 1.0, 0.7, 0.05, **persist("slice_opacity"))
        outlines = bool(case.outlined) and st.toggle("Outlines", True, **persist("outlines"))
        captions = [f"The patient's right is on the {side}." for side in ("left", "right")]
        side = st.radio(
            "Convention",
            VIEWS,
            captions=captions,
            disabled=not volume.is_axial,
            **persist("convention"),
        )
    window = level - width / 2, level + width / 2
    return SliceDisplay(window, zoom, opacity, volume.is_axial and side == VIEWS[1], outlines)


@dataclass(frozen=True)
class Overlays:
    """What lies on a cut. ``panel``'s map covers the same ground; ``shapes`` are in its pixels."""

    panel: Panel | None = None
    shapes: Sequence[Shape] = ()
    words: str = ""


def show_slice(case: Case, section: Section, display: SliceDisplay, layers: Overlays) -> None:
    """The page is run again for each other cut."""
    key = f"viewer-{case.code}-{section.plane}"

    def scrolled() -> None:
        move(case, section.plane, st.session_state[key].wanted["index"])

    data = _viewer_data(section, display, {section.index: layers})
    component("slice", key, data, on_wanted_change=scrolled)


@st.fragment
def show_stack(
    case: Case,
    plane: Orientation,
    display: SliceDisplay,
    layers_of: Callable[[Section], Overlays],
    depends_on: Hashable,
) -> None:
    """The browser fetches the cuts ahead, and scrubs through them by itself.

    Args:
        depends_on: All that the cuts depend on. When it changes, the browser forgets them.
    """
    key = f"viewer-{case.code}-{plane}"
    wanted = st.session_state.get(key, {}).get("wanted") or {}
    move(case, plane, wanted.get("index"))
    section, count = current_section(case, plane), extent(case.volume, plane)
    ahead = [index for index in wanted.get("missing", ())[:AHEAD] if index in range(count)]
    layers = {index: layers_of(replace(section, index=index)) for index in {section.index, *ahead}}
    data = _viewer_data(section, display, layers)
    data |= {"series": str(hash(depends_on)), "ahead": AHEAD}
    component("slice", key, data, on_wanted_change=lambda: None)


def show_preview(section: Section, key: str, caption: str, shapes: Sequence[Shape] = ()) -> None:
    """One cut that cannot be scrolled, to look at while the others are read."""
    display = SliceDisplay(section.volume.first_window)
    data = _viewer_data(section, display, {section.index: Overlays(shapes=shapes)})
    with st.container(width=560):
        component("slice", key, data | {"is_still": True})
        st.caption(caption)


def _viewer_data(
    section: Section, display: SliceDisplay, layers: Mapping[int, Overlays]
) -> dict[str, Any]:
    """For assets/slice.js, with a cut in ``section``'s plane for each index in ``layers``."""
    mirrored = display.mirrored and section.plane != "sagittal"
    left, right = section.sides[::-1] if mirrored else section.sides
    return {
        "plane": section.plane.capitalize(),
        "axis": CUTS[section.plane],
        "size": section.size,
        "index": section.index,
        "count": extent(section.volume, section.plane),
        "left": left,
        "right": right,
        "zoom": display.zoom,
        "opacity": display.opacity,
        "mirrored": mirrored,
        "cuts": {i: _cut(replace(section, index=i), display, x) for i, x in layers.items()},
    }


def _cut(section: Section, display: SliceDisplay, layers: Overlays) -> dict[str, Any]:
    return {
        "picture": data_url(shrink(section.picture(display.window), MAX_SIDE)),
        "overlay": layers.panel and _overlay(layers.panel),
        "shapes": [vars(x) | {"lines": _path(x.lines)} for x in layers.shapes if len(x.lines)],
        "words": layers.words,
    }


def _path(lines: Sequence[np.ndarray]) -> str:
    return "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in line) + "Z" for line in lines)


def _overlay(panel: Panel) -> dict[str, str]:
    style = Style(opacity=1)
    low, high = panel.bar_ends(style)
    bar = colour_strip(style.colour_map(panel.quantity))
    return {"picture": data_url(panel.overlay(style)), "bar": bar, "low": low, "high": high}
