"""Controls for how a result is shown. None of them runs the model."""

from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, get_args

import streamlit as st
from matplotlib import colormaps

from pages.parts.glossary import help_for
from pages.parts.state import links
from pages.parts.widgets import component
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


@dataclass
class Display:
    """What the Display popover is set to.

    Attributes:
        style: The browser changes it with no run of the page, so a download reads it when clicked.
        weighing: The fields of ``Options`` that change a finished explanation with no model pass.
    """

    style: Style = field(default_factory=Style)
    weighing: dict[str, Any] = field(default_factory=dict)
    over_original: bool = False


def display_controls(
    maps: bool = True, original: str = "", has_preview: bool = False, has_clear_toggle: bool = True
) -> Display:
    """The popover.

    Args:
        maps: Whether the page shows maps that spread an opinion.
        original: The label of the switch that lays them over the original, if it has one.
        has_preview: Whether it shows a figure's file, which only the server can restyle.
        has_clear_toggle: Whether it offers the maps after CLEAR, for models that draw them before.
    """
    opacity = links.fraction("opacity", Style.opacity)
    display = Display(Style(links.option("colours", get_args(ColourMap), Style.colours), opacity))
    with st.popover("Display", icon=":material/tune:"):
        _style_controls(display, has_preview)
        if maps:
            _map_controls(display, has_clear_toggle)
        if original:
            about = "Shows the image as it came, not as the model sees it, with the maps in place."
            display.over_original = links.toggle(original, "original", help=about)
        presentation_toggle()
    return display


@st.fragment
def _style_controls(display: Display, has_preview: bool) -> None:
    def chosen() -> None:
        with suppress(InputError, TypeError):  # no browser of ours sends anything else
            look = FigureOptions.of(**st.session_state.look.chosen)
            links.update("opacity", look.opacity, Style.opacity)
            links.update("colours", look.colours, Style.colours)
            display.style = replace(display.style, colours=look.colours, opacity=look.opacity)
        if has_preview:
            st.rerun()

    data = vars(display.style) | {"names": get_args(ColourMap), "palettes": _palettes()}
    component("look", "look", data, on_chosen_change=chosen)


def _map_controls(display: Display, has_clear_toggle: bool) -> None:
    about = "Shows faint detail, but two images can then no longer be compared."
    stretch = links.toggle("Stretch each colour scale", "stretch", help=about)
    about = "A class counts as a rival once its belief is above this."
    least, usual = LEAST_REDRAWN, DISSONANCE_THRESHOLD
    threshold = links.slider(
        "Dissonance threshold", least, 0.5, usual, "threshold", step=0.01, help=about
    )
    label, about = "Weigh maps by the opinion after CLEAR", help_for("CLEAR")
    adjusted = has_clear_toggle and links.toggle(label, "adjusted", help=about)
    display.style = replace(display.style, stretch=stretch)
    display.weighing = {"threshold": threshold, "adjusted_maps": adjusted or None}


def before_clear_toggle() -> bool:
    """For a segmentation model, whose maps are after CLEAR unless this is on."""
    return links.toggle("Before CLEAR", "before", help=help_for("CLEAR at each position"))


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
    st.html(PRESENTING if links.flag("present") else "<style></style>")
