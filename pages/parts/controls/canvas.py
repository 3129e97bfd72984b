"""Painting on an image."""

from typing import Any

import streamlit as st
from matplotlib.colors import to_rgb

from pages.parts.component import component
from pages.parts.state.links import kept
from pages.parts.state.visit import work
from uncertainty_core.front.figures import data_url
from uncertainty_core.front.images import MAX_POINTS, Image, Preprocessing, Stroke, paint, resize

MAX_STROKES = 300
DRAWING_ZOOM = 10


def brush_controls(preprocessing: Preprocessing) -> dict[str, Any]:
    fill = (preprocessing.fill * 3)[:3]
    brushes = ["White", "Erase", "Colour"] if len(preprocessing.fill) == 3 else ["White", "Erase"]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        about = "Erasing paints in the model's fill colour."
        brush = st.segmented_control(
            "Brush",
            brushes,
            default=brushes[0],
            required=True,
            help=about,
            **kept(f"brush-{len(brushes)}"),
        )
        colours = {"White": (1, 1, 1), "Erase": fill}
        colour = colours.get(brush) or to_rgb(
            st.color_picker("Colour", "#d6455d", **kept("brush-colour"))
        )
    width = st.slider("Width", 2, 30, 9, format="%d%%", **kept("brush-width"))
    return {"colour": colour, "width": width / 100}


def painted(ground: Image, brush: dict[str, Any], centre_for: Preprocessing | None) -> Image:
    """Show the canvas, and return ``ground`` under its strokes, or else a centred digit."""
    own, key = work(), f"canvas-{ground.digest[:16]}"
    data = brush | {
        "picture": data_url(ground.pixels),
        "strokes": own.drawings.get(key, []),
        "most_points": MAX_POINTS,
        "alt": "The image to paint on",
    }
    state = component("canvas")(key=key, data=data, on_strokes_change=lambda: None)
    if isinstance(state.strokes, list):
        own.drawings = own.drawings | {key: state.strokes[:MAX_STROKES]}
    strokes = [Stroke.of(**each) for each in own.drawings.get(key, [])]
    if not (centre_for and strokes):
        return paint(ground, strokes)
    large = resize(ground.pixels, (DRAWING_ZOOM * ground.size[0], DRAWING_ZOOM * ground.size[1]))
    return centre_for.fit(paint(Image(large), strokes), "auto")
