"""Rows of thumbnails, each one a button."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import streamlit as st

from uncertainty_core.figures.screen import data_url
from uncertainty_core.inputs.image import Image
from uncertainty_core.locations import app_root
from uncertainty_core.networks.preprocessing import resize

THUMBNAIL_SIDE = 128


@dataclass(frozen=True)
class Tile:
    """``label`` is the tooltip and the accessible name; ``caption`` stands under the picture."""

    id: str
    label: str
    picture: str
    caption: str = ""


def thumbnail(image: Image) -> str:
    height, width = image.pixels.shape[:2]
    scale = min(1, THUMBNAIL_SIDE / max(height, width))
    return data_url(
        resize(image.pixels, (max(1, round(height * scale)), max(1, round(width * scale))))
    )


def gallery(
    groups: Mapping[str, Sequence[Tile]], *, key: str, columns: int = 4, selected: str = ""
) -> str | None:
    """Draw the tiles under their groups' titles, and return the id of one that was just clicked."""
    assets = app_root() / "assets"
    component = st.components.v2.component(
        "gallery",
        html='<div class="gallery">\n</div>',
        css=(assets / "gallery.css").read_text(encoding="utf-8"),
        js=(assets / "gallery.js").read_text(encoding="utf-8"),
    )
    rows = [{"title": title, "tiles": list(map(asdict, tiles))} for title, tiles in groups.items()]
    data = {"groups": rows, "columns": columns, "selected": selected}
    clicked = component(key=key, data=data, on_clicked_change=lambda: None).clicked
    return (
        clicked if any(tile.id == clicked for tiles in groups.values() for tile in tiles) else None
    )
