"""Painting on an image."""

from typing import Any

import streamlit as st
from matplotlib.colors import to_rgb

from pages.parts.feedback import show_warning
from pages.parts.state import links
from pages.parts.state.visit import is_edited, work
from pages.parts.widgets import component
from uncertainty_core.figures.drawing.image_urls import data_url
from uncertainty_core.inputs.image import Image, resize
from uncertainty_core.inputs.painting import MAX_POINTS, Stroke, paint
from uncertainty_core.preprocessing.fitting import Preprocessing

MAX_STROKES = 300
DRAWING_ZOOM = 10


def brush_controls(preprocessing: Preprocessing) -> dict[str, Any]:
    brushes = ["White", "Erase", "Colour"] if len(preprocessing.fill) == 3 else ["White", "Erase"]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        about = "Erasing paints in the model's fill colour."
        key = f"brush-{len(brushes)}"
        brush = links.select(st.segmented_control, "Brush", brushes, key, help=about)
        colour = (preprocessing.fill * 3)[:3] if brush == "Erase" else (1, 1, 1)
        if brush == "Colour":
            colour = to_rgb(st.color_picker("Colour", "#d6455d", **links.persist("brush-colour")))
    width = st.slider("Width", 2, 30, 9, format="%d%%", **links.persist("brush-width"))
    return {"colour": colour, "width": width / 100}


def painted(
    ground: Image, source: str, brush: dict[str, Any], centre_for: Preprocessing | None
) -> Image:
    """Show the canvas, and return ``ground`` under its strokes, or else a centred digit.

    ``source`` is the id of the choice that ``ground`` was made from, if there is one.
    """
    own, place = work(), (source, ground.digest)
    key = f"canvas-{hash(place)}"

    def keep() -> object:
        sent = st.session_state.get(key, {}).get("strokes")
        if is_edited(key, sent) and isinstance(sent, list):
            own.drawings = own.drawings | {place: sent[:MAX_STROKES]}
        return sent

    sent, drawing = keep(), own.drawings.get(place, [])
    data = brush | {
        "picture": data_url(ground.pixels),
        "strokes": drawing,
        "is_echo": sent == drawing,
        "most_strokes": MAX_STROKES,
        "most_points": MAX_POINTS,
        "alt": "The image to paint on",
    }
    component("canvas", key, data, on_strokes_change=keep)
    if len(drawing) == MAX_STROKES:
        show_warning(f"The canvas takes {MAX_STROKES} strokes. Undo or clear some to paint more.")
    strokes = [Stroke.of(**each) for each in drawing]
    if not (centre_for and strokes):
        return paint(ground, strokes)
    large = resize(ground.pixels, (DRAWING_ZOOM * ground.size[0], DRAWING_ZOOM * ground.size[1]))
    return centre_for.fit(paint(Image(large), strokes), "auto")
