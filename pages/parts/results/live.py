"""Maps that follow the browser's camera, or a dragged patch. No frame is kept."""

import base64
import binascii
import time
from typing import Any

import streamlit as st

from pages.parts.controls.display import Display
from pages.parts.results.large_view import panel_data
from pages.parts.widgets import component
from uncertainty_core.analysis.explain import explain_fitted
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError
from uncertainty_core.figures.content.map_panels import map_panel, over_original
from uncertainty_core.figures.content.words import verdict
from uncertainty_core.figures.drawing.image_urls import data_url
from uncertainty_core.inputs.image import Pixels, shrink
from uncertainty_core.maps import ALWAYS
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.server.uploads import Upload

SIDE, MAP_SIDE = 448, 160
MAX_FRAME_LETTERS = 2**20
CAMERA = "Frames go to this server, are answered, and are not kept."
PATCH = "Drag the patch, or use the arrow keys."


def live_view(
    model: Model, display: Display, name: str, picture: Pixels | None, patch: Pixels | None
) -> None:
    """Of the camera, without a ``picture``. Under a new ``name``, it starts afresh."""
    data: dict[str, Any] = {"side": SIDE, "hint": CAMERA, "run": time.monotonic()}
    if picture is not None and patch is not None:
        urls = {"picture": data_url(picture, "jpeg"), "patch": data_url(shrink(patch, MAP_SIDE))}
        data |= urls | {"hint": PATCH}
    _live(model, display, f"live-{model.digest[:12]}-{name}", data)


@st.fragment
def _live(model: Model, display: Display, key: str, data: dict[str, Any]) -> None:
    frame, answer = st.session_state.get(key, {}).get("frame"), None
    if isinstance(frame, dict):
        try:
            url = str(frame.get("picture"))
            answer = _answer(model, display, url, is_camera="picture" not in data)
        except InputError as error:
            answer = {"verdict": str(error), "panels": []}
        answer["number"] = frame.get("number")
    component("live", key, data | {"answer": answer}, on_frame_change=lambda: None)


def _answer(model: Model, display: Display, url: str, is_camera: bool) -> dict[str, Any]:
    try:
        content = base64.b64decode(url[:MAX_FRAME_LETTERS].partition(",")[2])
    except binascii.Error as error:
        raise InputError("The browser sent no picture. Load the page again.") from error
    image = Upload("The frame", content).read()
    fitted = model.spec.preprocessing.fit(image, "auto" if is_camera else "resize")
    options = Options.for_model(model, maps=ALWAYS, **display.weighing)
    result = SERVER.run(explain_fitted, model, fitted, options)  # no frame is cached
    ground = shrink(image.pixels, MAP_SIDE)
    panels = [over_original(map_panel(result, name), result, ground) for name in ALWAYS]
    return {
        "verdict": next(iter(fitted.warnings), "") or verdict(result),
        "panels": [panel_data(panel, display.style) for panel in panels],
    }
