"""Controls for how a result is shown. None of them runs the model."""

from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, get_args

import streamlit as st
from matplotlib import colormaps

from pages.parts.component import component
from pages.parts.glossary import meaning
from pages.parts.state import links
from uncertainty_core.analysis.explanation import LEAST_REDRAWN
from uncertainty_core.errors import InputError
from uncertainty_core.figures.content.panels import CHANGE, OWN_COLOURS, ColourMap, Style
from uncertainty_core.figures.drawing.image_urls import palette_of
from uncertainty_core.figures.drawing.options import FigureOptions
from uncertainty_core.maps import MAPS
from uncertainty_core.maps.uam import DISSONANCE_THRESHOLD

PRESENTING = """<style>
html { font-size: clamp(17px, 100vh * 22 / 900, 28px); }
[data-testid="stSidebar"], [data-testid="stExpandSidebarButton"] { display: none; }
[data-testid="stMainBlockContainer"] { max-width: none; padding-block: 3.9rem 0; }
.st-key-lesson-body > :has(> .st-key-lesson-words) { flex-basis: 22rem !important; }
.st-key-lesson-words { gap: 0.75rem !important; }
.legendtext, .xtick text, .ytick text, .xtitle, .ytitle { font-size: 15px !important; }
</style>"""


@dataclass(frozen=True)
class Display:
    """``weighing`` has the options that change a finished explanation, with no model pass."""

    style: Style
    weighing: dict[str, Any] = field(default_factory=dict)
    over_original: bool = False


@dataclass
class LatestStyle:
    """For a download, which is made later and in another thread."""

    style: Style = field(default_factory=Style)


def display_controls(maps: bool = True, original: str = "", has_preview: bool = False) -> Display:
    """The popover.

    Args:
        maps: Whether the page shows maps that spread an opinion.
        original: The label of the switch that lays them over the original, if it has one.
        has_preview: Whether it shows a figure's file, which only the server can restyle.
    """
    links.held_share("opacity", Style.opacity)
    st.session_state.colours = links.held("colours", get_args(ColourMap), Style.colours)
    with st.popover("Display", icon=":material/tune:"):
        _look_controls(has_preview)
        stretch, weighing, over_original = False, dict[str, Any](), False
        if maps:
            about = "Shows faint detail, but two images can then no longer be compared."
            stretch = links.toggle("Stretch each colour scale", "stretch", help=about)
            weighing = _weighing_controls()
            about = "Shows the image as it came, not as the model sees it, with the maps in place."
            over_original = bool(original) and links.toggle(original, "original", help=about)
        presentation_toggle()
    st.session_state.setdefault("style", LatestStyle()).style = _style(stretch)
    return Display(current_style(), weighing, over_original)


def current_style() -> Style:
    """Also after the browser has changed it, with no run of the page."""
    return latest_style().style


def latest_style() -> LatestStyle:
    return st.session_state.get("style", LatestStyle())


def _style(stretch: bool) -> Style:
    return Style(st.session_state.colours, st.session_state.opacity, stretch)


@st.fragment
def _look_controls(has_preview: bool) -> None:
    state = st.session_state

    def chosen() -> None:
        with suppress(InputError, TypeError):  # no browser of ours sends anything else
            look = FigureOptions.of(**state.look.chosen)
            links.revise("opacity", look.opacity, Style.opacity)
            links.revise("colours", look.colours, Style.colours)
            state.style.style = _style(current_style().stretch)

    data = {"opacity": state.opacity, "colours": state.colours, "names": get_args(ColourMap)}
    look = component("look")(
        key="look", data=data | {"palettes": _palettes()}, on_chosen_change=chosen
    )
    if look.chosen and has_preview:
        st.rerun()


@cache
def _palettes() -> dict[str, str]:
    """The shared colour maps by name, and the quantities' own by hue."""
    shared = {name: colormaps[name] for name in get_args(ColourMap) if name != OWN_COLOURS}
    quantities = [CHANGE, *(kind.quantity for kind in MAPS.values())]
    own = {str(x.hue): Style().colour_map(x) for x in quantities if x.scale == "amounts"}
    return {name: b64encode(palette_of(each)).decode() for name, each in (shared | own).items()}


def presentation_toggle() -> None:
    links.toggle("Presentation mode", "present", help="Large type and no sidebar, on every page.")


def apply_presentation() -> None:
    st.html(PRESENTING if links.switch("present") else "<style></style>")


def _weighing_controls() -> dict[str, Any]:
    about = "A class counts as a rival once its belief is above this."
    threshold = links.slider(
        "Dissonance threshold",
        LEAST_REDRAWN,
        0.5,
        DISSONANCE_THRESHOLD,
        "threshold",
        step=0.01,
        help=about,
    )
    adjusted = links.toggle(
        "Weigh maps by the opinion after CLEAR", "adjusted", help=meaning("CLEAR")
    )
    return {"threshold": threshold, "adjusted_maps": adjusted}
