"""Rows of thumbnails, each one a button."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass

import streamlit as st

from pages.parts.component import component
from uncertainty_core.front.figures import data_url
from uncertainty_core.front.images import Image, shrink

THUMBNAIL_SIDE = 128


@dataclass(frozen=True)
class Tile:
    """``label`` is the tooltip and the accessible name; ``caption`` stands under the picture."""

    id: str
    label: str
    picture: str
    caption: str = ""


def thumbnail(image: Image) -> str:
    return data_url(shrink(image.pixels, THUMBNAIL_SIDE))


def gallery(
    groups: Mapping[str, Sequence[Tile]],
    *,
    key: str,
    columns: int = 4,
    selected: str = "",
    on_click: Callable[[str], None] = lambda _tile: None,
) -> str | None:
    """Draw the tiles under their groups' titles, and return the id of one that was just clicked.

    ``on_click`` gets that id before the page is run.
    """
    rows = [{"title": title, "tiles": list(map(asdict, tiles))} for title, tiles in groups.items()]
    data = {"groups": rows, "columns": columns, "selected": selected}
    ids = [tile.id for tiles in groups.values() for tile in tiles]

    def changed() -> None:
        if st.session_state[key].clicked in ids:
            on_click(st.session_state[key].clicked)

    clicked = component("gallery")(key=key, data=data, on_clicked_change=changed).clicked
    return clicked if clicked in ids else None
