"""The sample images that come with the app."""

import tomllib
from functools import cache, partial
from typing import Any

from pages.parts.pickers.gallery import Tile, thumbnail
from pages.parts.state.choice import Choice
from uncertainty_core.front.base import app_root
from uncertainty_core.front.explaining import most_familiar
from uncertainty_core.front.images import Item, read_image
from uncertainty_core.front.models import Model

FOLDER = app_root() / "assets" / "samples"


@cache
def _index() -> dict[str, Any]:
    return tomllib.loads((FOLDER / "samples.toml").read_text(encoding="utf-8"))


def sample(name: str) -> Choice:
    """Raises a ``KeyError`` for any name that is not in the index."""
    entry = _index()["samples"][name]
    item = Item(entry["title"], partial(read_image, FOLDER / f"{name}.png"), entry.get("label"))
    return Choice("sample", name, item, _index()["credits"][entry["credit"]])


def gallery_of(model: Model) -> str:
    """The name that a model's samples go by: its own, or that of the bundled one like it."""
    if model.name in _index()["galleries"]:
        return model.name
    if model.finds_lesions:
        return "glioma"
    return "imagenet" if "espresso" in model.classes and "tabby" in model.classes else "*"


def first_sample(model: Model) -> Choice:
    """Of samples that were not chosen for ``model``, the one that it finds most ordinary."""
    samples = samples_for(gallery_of(model))
    if gallery_of(model) != "*":
        return samples[0]
    if not model.calibrations:
        return sample("digit-7") if model.spec.preprocessing.is_small_and_grey else samples[0]
    return samples[most_familiar(model, (each.item.read() for each in samples))]


def sample_groups(model: str) -> dict[str, list[str]]:
    """The samples offered for a model, by group. The first of all is the one to open on."""
    galleries = _index()["galleries"]
    return galleries.get(model, galleries["*"])


def samples_for(model: str) -> list[Choice]:
    return [sample(name) for names in sample_groups(model).values() for name in names]


@cache
def sample_tile(name: str) -> Tile:
    title = _index()["samples"][name]["title"]
    return Tile(name, title, thumbnail(read_image(FOLDER / f"{name}.png")))
