"""One large map over the photo as it was uploaded, with the other maps beside it."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import cv2
import numpy as np
import streamlit as st

from pages.parts.pickers.image import PHOTO_SIDE
from pages.parts.state import links
from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.figures.content.map_panels import INPUT, main_panels
from uncertainty_core.figures.content.panels import Panel, Style
from uncertainty_core.figures.drawing.image_urls import colour_strip, data_url, hue_of, overlay_url
from uncertainty_core.inputs.image import Image, shrink
from uncertainty_core.maps import MAPS
from uncertainty_core.maps.naming import REASONS, VACUOUS, reasons_for_doubt
from uncertainty_core.maps.opinion import CLASSES, DOUBT, UNKNOWN

READOUT_SIDE = 64
COARSE = 64  # up to this side, an image keeps its square pixels
SHOWN = "show"
WHOLE = (0, 0, 1, 1)


def bring_forward(name: str) -> None:
    """Make that map the large one. Call it before the view is drawn."""
    st.session_state[SHOWN] = name


def show_newest_map() -> None:
    """Bring forward the map that the visitor has just added."""
    for name in st.session_state.maps[-1:]:
        bring_forward(name)


def large_view(result: Findings, style: Style, photo: str, on_click: Callable[[int], None]) -> None:
    """``photo`` is the data URL of the image as it came. A click on a region gives its class."""
    panels = main_panels(result)
    panels[INPUT] = replace(panels[INPUT], title="Image", subtitle="with no map")
    data = {
        "panels": [panel_data(panel, style) | {"name": name} for name, panel in panels.items()],
        "coarse": max(result.image.size) <= COARSE,
        "readout": _readout(result, panels),
    }
    data |= _backgrounds(result.image, photo)
    links.option_component(
        "viewer",
        data,
        SHOWN,
        list(panels),
        result.origin.options.shown[0],
        on_clicked_change=lambda: on_click(st.session_state.viewer.clicked),
    )


def _backgrounds(given: Image, photo: str) -> dict[str, Any]:
    """The photo, and what the model was given, if that is not simply the photo."""

    def background(picture: str, size: tuple[int, int], box: Sequence[float]) -> dict[str, Any]:
        aspect, is_coarse = size[1] / size[0], max(size) <= COARSE
        return {"picture": picture, "box": box, "aspect": aspect, "coarse": is_coarse}

    assert given.crop
    box = tuple((np.array(given.crop.box) / np.tile(given.crop.size, 2)).tolist())
    original = background(photo, given.crop.size, box)
    stretch = given.size[1] / given.size[0] / original["aspect"]
    if box == WHOLE and not given.notes and abs(stretch - 1) < 0.02:
        return {"photo": original, "given": None}
    return {"photo": original, "given": background(data_url(given.pixels), given.size, WHOLE)}


def panel_data(panel: Panel, style: Style) -> dict[str, Any]:
    words = {part: getattr(panel, part) for part in ("title", "subtitle", "note", "why_empty")}
    return words | {
        "overlay": None if panel.values is None else overlay_url(panel, style, PHOTO_SIDE),
        "opacity": style.opacity,
        "hue": hue_of(panel),
        "tags": list(map(asdict, panel.tags())),
        "bar": colour_strip(style.colour_map(panel.quantity)) if panel.has_bar else None,
        "ends": panel.bar_ends(style) if panel.has_bar else None,
    }


def _readout(result: Findings, panels: dict[str, Panel]) -> dict[str, Any]:
    """What is drawn, on a coarser grid: values in hundredths, or indices into ``names``."""
    height, width = shrink(result.image.pixels, READOUT_SIDE).shape[:2]
    rows, given = [], result.ingredients

    def coarse(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)

    def add(title: str, colour: str, grid: np.ndarray, names: Sequence[str] = ()) -> None:
        packed = base64.b64encode(np.rint(grid).astype("<i2").tobytes()).decode()
        used = {int(k): names[k] for k in np.unique(grid)} if names else None
        rows.append({"title": title, "colour": colour, "values": packed, "names": used})

    if given.places:
        classes, belief = map(coarse, given.places.strongest)
        rivals, vacuity = coarse(given.places.rivals()), coarse(given.places.vacuity())
        unknown = (vacuity > VACUOUS) & given.is_segmented
        names, reasons = [*given.classes, "unknown"], reasons_for_doubt(belief, vacuity)
        add("Taken for", CLASSES.colour, np.where(unknown, UNKNOWN, classes), names)
        add("with belief", CLASSES.colour, 100 * belief)
        add("Rival", CLASSES.colour, np.where(unknown, classes, rivals), names)
        add("Doubt", DOUBT.colour, reasons, REASONS)
    for name, panel in panels.items():
        if panel.values is not None and panel.has_bar and name != "doubt":
            add(MAPS[name].quantity.name, panel.quantity.colour, 100 * coarse(panel.values))
    return {"height": height, "width": width, "rows": rows, "clickable": given.places is not None}
