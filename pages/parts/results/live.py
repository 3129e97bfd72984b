"""Maps that follow the browser's camera, or a dragged patch. No frame is kept."""

import base64
import binascii
import time
from typing import Any

import streamlit as st

from pages.parts.component import component
from pages.parts.controls.display import current_style
from pages.parts.results.large_view import panel_data
from uncertainty_core.front.base import InputError
from uncertainty_core.front.explaining import ALWAYS, MapSettings, explain_frame
from uncertainty_core.front.figures import data_url, map_panel, over_original, verdict
from uncertainty_core.front.images import Pixels, Upload, shrink
from uncertainty_core.front.models import Model

SIDE, MAP_SIDE = 448, 160
MAX_FRAME_LETTERS = 2**20
CAMERA = "Frames go to this server, are answered, and are not kept."
PATCH = "Drag the patch, or use the arrow keys."


def live_view(
    model: Model, shown: MapSettings, name: str, picture: Pixels | None, patch: Pixels | None
) -> None:
    """Of the camera, without a ``picture``. Under a new ``name``, it starts afresh."""
    data: dict[str, Any] = {"side": SIDE, "hint": CAMERA, "run": time.monotonic()}
    if picture is not None and patch is not None:
        urls = {"picture": data_url(picture, "jpeg"), "patch": data_url(shrink(patch, MAP_SIDE))}
        data |= urls | {"hint": PATCH}
    _live(model, shown, f"live-{model.digest[:12]}-{name}", data)


@st.fragment
def _live(model: Model, shown: MapSettings, key: str, data: dict[str, Any]) -> None:
    frame, answer = st.session_state.get(key, {}).get("frame"), None
    if isinstance(frame, dict):
        try:
            url = str(frame.get("picture"))
            answer = _answer(model, shown, url, is_camera="picture" not in data)
        except InputError as error:
            answer = {"verdict": str(error), "panels": []}
        answer["number"] = frame.get("number")
    component("live")(key=key, data=data | {"answer": answer}, on_frame_change=lambda: None)


def _answer(model: Model, shown: MapSettings, url: str, is_camera: bool) -> dict[str, Any]:
    try:
        content = base64.b64decode(url[:MAX_FRAME_LETTERS].partition(",")[2])
    except binascii.Error as error:
        raise InputError("The browser sent no picture. Load the page again.") from error
    image = Upload("The frame", content).read()
    fitted = model.spec.preprocessing.fit(image, "auto" if is_camera else "resize")
    result = shown.applied_to(explain_frame(model, fitted))
    ground, style = shrink(image.pixels, MAP_SIDE), current_style()
    panels = [over_original(map_panel(result, name), result, ground) for name in ALWAYS]
    return {
        "verdict": next(iter(fitted.warnings), "") or verdict(result),
        "panels": [panel_data(panel, style) for panel in panels],
    }
