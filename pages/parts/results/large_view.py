"""One large map over the photo as it was uploaded, with the other maps beside it."""

import base64
from dataclasses import asdict, replace
from typing import Any

import cv2
import numpy as np
import streamlit as st

from pages.parts.component import component
from pages.parts.state import links
from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.figures.content.map_panels import INPUT, main_panels
from uncertainty_core.figures.content.panels import Panel, Style
from uncertainty_core.figures.drawing.image_urls import colour_strip, data_url, hue_of, overlay_url
from uncertainty_core.inputs.image import Image, Pixels, shrink
from uncertainty_core.maps import MAPS

PHOTO_SIDE = 1280
READOUT_SIDE = 64
COARSE = 64  # up to this side, an image keeps its square pixels
SHOWN = "show"
WHOLE = (0, 0, 1, 1)


def photo_url(pixels: Pixels) -> str:
    small = shrink(pixels, PHOTO_SIDE)
    return data_url(small, "png" if max(small.shape) <= 256 else "jpeg")


def bring_forward(name: str) -> None:
    """Make that map the large one. Call it before the view is drawn."""
    st.session_state[SHOWN] = name


def show_newest_map() -> None:
    """Bring forward the map that the visitor has just added."""
    for name in st.session_state.maps[-1:]:
        bring_forward(name)


def large_view(result: Findings, style: Style, photo: str) -> None:
    """``photo`` is from ``photo_url``."""
    panels = main_panels(result)
    panels[INPUT] = replace(panels[INPUT], title="Image", subtitle="with no map")
    usual = result.origin.options.shown[0]
    data = {
        "panels": [panel_data(panel, style) | {"name": name} for name, panel in panels.items()],
        "coarse": max(result.image.size) <= COARSE,
        "readout": _readout(result, panels),
    }
    _viewer(data | _grounds(result.image, photo), usual)


@st.fragment
def _viewer(data: dict[str, Any], usual: str) -> None:
    """The browser has switched the map already. That is only noted, for the link."""
    names = [panel["name"] for panel in data["panels"]]

    def clicked() -> None:
        if st.session_state.viewer.clicked in names:
            links.revise(SHOWN, st.session_state.viewer.clicked, usual)

    selected = {"selected": links.held(SHOWN, names, usual)}
    component("viewer")(key="viewer", data=data | selected, on_clicked_change=clicked)


def _grounds(given: Image, photo: str) -> dict[str, Any]:
    """The photo, and what the model was given, if that is not simply the photo."""
    assert given.crop
    size, aspect = given.crop.size, given.size[1] / given.size[0]
    box = (np.array(given.crop.box) / np.tile(size, 2)).tolist()
    original = {
        "picture": photo,
        "box": box,
        "aspect": size[1] / size[0],
        "coarse": max(size) <= COARSE,
    }
    if tuple(box) == WHOLE and not given.notes and abs(aspect * size[0] / size[1] - 1) < 0.02:
        return {"photo": original, "given": None}
    fitted = {"picture": data_url(given.pixels), "box": WHOLE, "aspect": aspect}
    return {"photo": original, "given": fitted | {"coarse": max(given.size) <= COARSE}}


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
    """What is drawn, on a coarser grid: class indices, or values in hundredths."""
    height, width = shrink(result.image.pixels, READOUT_SIDE).shape[:2]
    rows = []
    for name, panel in panels.items():
        if panel.values is None:
            continue
        row: dict[str, Any] = {"title": MAPS[name].quantity.name, "colour": panel.quantity.colour}
        grid = cv2.resize(panel.values, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        if panel.has_bar:
            grid = np.rint(100 * grid)
        else:
            row |= {
                "title": "Taken for",
                "names": {int(k): result.origin.classes[k] for k in np.unique(grid)},
            }
            assert panel.strength is not None
            strength = cv2.resize(
                panel.strength, (width, height), interpolation=cv2.INTER_NEAREST_EXACT
            )
            rows.append(row | {"values": _packed(grid)})
            row = {"title": "with belief", "colour": panel.quantity.colour}
            grid = np.rint(100 * strength)
        rows.append(row | {"values": _packed(grid)})
    return {"height": height, "width": width, "rows": rows}


def _packed(grid: Any) -> str:
    return base64.b64encode(grid.astype("<i2").tobytes()).decode()
