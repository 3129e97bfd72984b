"""Controls for how a result is shown. None of them runs the model."""

from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from pages.parts.downloads import download
from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.figures.palette import COLOUR_MAPS, Style
from uncertainty_core.figures.plate import Plate
from uncertainty_core.figures.sheet import draw, encode
from uncertainty_core.maps.uncertainty import DISSONANCE_THRESHOLD


@dataclass(frozen=True)
class Display:
    style: Style
    threshold: float
    adjusted_maps: bool
    over_original: bool

    def applied_to(self, result: Findings) -> Findings:
        return result.redrawn(threshold=self.threshold, adjusted_maps=self.adjusted_maps)


def display_controls() -> Display:
    with st.popover("Display", icon=":material/tune:"):
        opacity = st.slider(
            "Overlay opacity",
            0.0,
            1.0,
            Style.opacity,
            0.05,
            key="opacity",
            persist_state="session",
            help="How much of the input shows through the maps.",
        )
        colours = st.selectbox(
            "Colour map",
            COLOUR_MAPS,
            key="colours",
            persist_state="session",
            help="All are even in lightness except jet, which the UAM paper uses.",
        )
        # Every class above the slider's lowest value already has its map.
        threshold = st.slider(
            "Dissonance threshold",
            0.01,
            0.5,
            DISSONANCE_THRESHOLD,
            0.01,
            key="threshold",
            persist_state="session",
            help="A class counts as a rival once its belief is above this.",
        )
        stretch = st.toggle(
            "Stretch each colour scale",
            key="stretch",
            persist_state="session",
            help="Shows faint detail, but two images can then no longer be compared.",
        )
        adjusted_maps = st.toggle(
            "Weigh maps by the opinion after CLEAR",
            key="adjusted",
            persist_state="session",
            help="Uses the beliefs that are left once CLEAR has discounted unfamiliar evidence.",
        )
        over_original = st.toggle(
            "Lay the maps over the original",
            key="original",
            persist_state="session",
            help="Shows the image as it came, not as the model sees it, with the maps in place.",
        )
    return Display(Style(colours, opacity, stretch), threshold, adjusted_maps, over_original)


def download_png(plate: Callable[[], Plate], display: Display, name: str) -> None:
    download("Download PNG", lambda: encode(draw(plate(), display.style)), f"{name}.png")
