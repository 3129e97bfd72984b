"""Controls for how a result is shown. None of them runs the model."""

from dataclasses import dataclass
from typing import get_args

import streamlit as st

from pages.parts import links
from pages.parts.glossary import meaning
from uncertainty_core.figures.palette import ColourMap, Style
from uncertainty_core.maps.uam import DISSONANCE_THRESHOLD
from uncertainty_core.views.maps import Shown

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
    style: Style
    shown: Shown


def display_controls(maps: bool = True, original: str = "") -> Display:
    """The popover.

    Args:
        maps: Whether the page shows maps that spread an opinion.
        original: The label of the switch that lays them over the original, if it has one.
    """
    with st.popover("Display", icon=":material/tune:"):
        about = "How much of the input shows through the maps."
        opacity = links.slider(
            "Overlay opacity", 0.0, 1.0, Style.opacity, "opacity", step=0.05, help=about
        )
        about = "All are even in lightness except jet, which the UAM paper uses."
        colours = links.choice(
            st.selectbox, "Colour map", get_args(ColourMap), "colours", help=about
        )
        style, shown = Style(colours, opacity), Shown()
        if maps:
            about = "Shows faint detail, but two images can then no longer be compared."
            style = Style(
                colours, opacity, links.toggle("Stretch each colour scale", "stretch", help=about)
            )
            shown = _opinion_controls(original)
        presentation_toggle()
    return Display(style, shown)


def presentation_toggle() -> None:
    links.toggle("Presentation mode", "present", help="Large type and no sidebar, on every page.")


def apply_presentation() -> None:
    st.html(PRESENTING if links.switch("present") else "<style></style>")


def _opinion_controls(original: str) -> Shown:
    about = "A class counts as a rival once its belief is above this."
    # Every class above the slider's lowest value already has its map.
    threshold = links.slider(
        "Dissonance threshold", 0.01, 0.5, DISSONANCE_THRESHOLD, "threshold", step=0.01, help=about
    )
    adjusted = links.toggle(
        "Weigh maps by the opinion after CLEAR", "adjusted", help=meaning("CLEAR")
    )
    about = "Shows the image as it came, not as the model sees it, with the maps in place."
    over = bool(original) and links.toggle(original, "original", help=about)
    return Shown(threshold=threshold, adjusted_maps=adjusted, over_original=over)
