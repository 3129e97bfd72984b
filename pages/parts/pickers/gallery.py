"""The sample images, and rows of thumbnails that are each a button."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial

import streamlit as st

from pages.parts.glossary import texts
from pages.parts.state.visit import Choice
from pages.parts.widgets import component
from uncertainty_core.analysis.score import score_images
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.drawing.image_urls import data_url
from uncertainty_core.inputs.datasets.dataset import Item
from uncertainty_core.inputs.image import Image, shrink
from uncertainty_core.inputs.read import read_image
from uncertainty_core.locations import app_root
from uncertainty_core.server.jobs import SERVER

THUMBNAIL_SIDE = 128
ANY_MODEL = "*"  # the gallery of a model that names none
FOLDER = app_root() / "assets" / "samples"
INDEX = texts("samples/samples")


@dataclass(frozen=True)
class Tile:
    """``label`` is the tooltip and the accessible name; ``caption`` stands under the picture."""

    id: str
    label: str
    picture: str
    caption: str = ""


def thumbnail(image: Image) -> str:
    return data_url(shrink(image.pixels, THUMBNAIL_SIDE))


def show_tiles(
    groups: Mapping[str, Sequence[Tile]],
    key: str,
    columns: int,
    on_click: Callable[[str], None],
    selected: str = "",
) -> None:
    """The tiles under their groups' titles. ``on_click`` gets an id before the page is run."""
    rows = [{"title": title, "tiles": list(map(asdict, tiles))} for title, tiles in groups.items()]
    data = {"groups": rows, "columns": columns, "selected": selected}
    ids = [tile.id for tiles in groups.values() for tile in tiles]

    def changed() -> None:
        if st.session_state[key].clicked in ids:
            on_click(st.session_state[key].clicked)

    component("gallery", key, data, on_clicked_change=changed)


def sample(name: str) -> Choice:
    """Raises a ``KeyError`` for any name that is not in the index."""
    entry = INDEX["samples"][name]
    item = Item(entry["title"], partial(read_image, FOLDER / f"{name}.png"), entry.get("label"))
    return Choice("sample", name, item, INDEX["credits"][entry["credit"]])


def first_sample(model: Model) -> Choice:
    """Of samples that were not chosen for ``model``, the one that it finds most ordinary."""
    samples = samples_for(model.spec.about.samples)
    if sample_groups(model.spec.about.samples) is not sample_groups(ANY_MODEL):
        return samples[0]
    if not model.calibrations:
        return sample("digit-7") if model.spec.preprocessing.is_small_and_grey else samples[0]
    scores = score_images(model, (each.item.read() for each in samples), run=SERVER.cached)
    return samples[int(scores.ood.ood_score.argmin())]


def sample_groups(gallery: str) -> dict[str, list[str]]:
    """A gallery's samples, by group. The first of all is the one to open on."""
    return INDEX["galleries"].get(gallery, INDEX["galleries"][ANY_MODEL])


def samples_for(gallery: str) -> list[Choice]:
    return [sample(name) for names in sample_groups(gallery).values() for name in names]


@cache
def sample_tile(name: str) -> Tile:
    title = INDEX["samples"][name]["title"]
    return Tile(name, title, thumbnail(read_image(FOLDER / f"{name}.png")))
