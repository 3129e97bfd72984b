"""Choosing an image: an upload, a sample, or one from a data set."""

from dataclasses import replace

import streamlit as st

from pages.parts.pickers import gallery, uploads
from pages.parts.pickers.dataset import browse_data, first_of_own_data
from pages.parts.state import links
from pages.parts.state.visit import Choice, choose, chosen
from pages.parts.widgets import text_button
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.content.blocks import Input
from uncertainty_core.figures.content.map_panels import ORIGINAL_SIDE
from uncertainty_core.figures.drawing.image_urls import data_url
from uncertainty_core.inputs.image import Image, Pixels, shrink
from uncertainty_core.preprocessing.fitting import Fit

RECENT_UPLOADS = 8
PHOTO_SIDE = 1280  # the most that a browser is sent
NOT_CARRIED = (
    "This link was made with somebody's own image, which no link carries. A sample is shown in its "
    "place, with the same settings."
)
MAX_SIDE = 1333  # the most that a detector looks at


def pick_image(model: Model) -> tuple[Choice, Input, str]:
    """The sidebar's pickers. Returns the current image: fitted to ``model``, and for a browser."""
    choice = _current(model)
    with st.sidebar:
        uploads.uploader("Your own image")
        fit = _upload_controls(model, choice)
        _show_gallery(model.spec.about.samples, choice)
        browse_data(model)
    with st.container():
        uploads.show_upload_errors()
    _put_in_link(choice)

    # A large photo takes longer to decode than to explain, so keep the last one.
    key = (choice.id, model.digest, fit)
    if st.session_state.get("fitted", (None,))[0] != key:
        image = decoded(choice)
        fitted = Input(
            model.spec.preprocessing.fit(image, fit), shrink(image.pixels, ORIGINAL_SIDE)
        )
        st.session_state.fitted = key, fitted, _photo_url(image.pixels)
    _, fitted, photo = st.session_state.fitted
    return choice, fitted, photo


def _put_in_link(choice: Choice) -> None:
    """A link carries a sample. Of any other image, it says only that there was one."""
    if links.linked_value("image", str) and choice.source == "sample":
        st.toast(NOT_CARRIED, icon=":material/link_off:", duration="infinite")
    links.put(*(("sample", choice.id) if choice.source == "sample" else ("image", "own")))


def decoded(choice: Choice) -> Image:
    """Every pixel of ``choice``. They are kept for one run only, as they may be many."""
    if st.session_state.get("decoded", (None,))[0] != choice.id:
        st.session_state.decoded = choice.id, choice.item.read()
    return st.session_state.decoded[1]


def pick_second_image(model: Model, first: Choice, role: str = "Towards") -> Input:
    """A menu of the samples and the uploads. Only a sample goes into the link."""
    samples = {x.id: x for x in gallery.samples_for(model.spec.about.samples) if x.id != first.id}
    own = {x.id: x for x in uploads.uploaded() if x.id != first.id}
    titles = {key: f"{role}: {each.item.name}" for key, each in (samples | own).items()}
    key = links.choice(
        st.selectbox, "Second image", titles, "towards", width=220, label_visibility="collapsed"
    )
    if key in own:
        links.omit("towards")
    image = (samples | own)[key].item.read()
    return Input(model.spec.preprocessing.fit(image, "auto" if key in own else "resize"))


def _photo_url(pixels: Pixels) -> str:
    small = shrink(pixels, PHOTO_SIDE)
    return data_url(small, "png" if max(small.shape) <= 256 else "jpeg")


def _current(model: Model) -> Choice:
    """The last choice; but a sample belongs to its model, and gives way when the model changes."""
    choice, samples = chosen(), gallery.samples_for(model.spec.about.samples)
    same_model = st.session_state.get("samples_of", model.name) == model.name
    if choice is None:
        choice = links.linked_value("sample", gallery.sample)
    elif choice.source == "sample" and not same_model and choice.id not in [x.id for x in samples]:
        choice = None
    st.session_state.choice = choice or first_of_own_data(model) or gallery.first_sample(model)
    st.session_state.samples_of = model.name  # last, as a click may end this run at any line
    return st.session_state.choice


def _upload_controls(model: Model, choice: Choice) -> Fit:
    with st.container():
        centre = False
        if choice.source == "upload" and model.spec.preprocessing.handwriting:
            about = "Inverts, crops and centres a digit on paper. Off, the image is only resized."
            centre = st.toggle(
                "Find and centre the digit", True, help=about, **links.persist("centre")
            )
        if uploads.uploaded():
            about = "Removes your uploaded images, with their pins and what you painted on them."
            text_button(
                "Remove my uploads", uploads.forget_uploads, help=about, icon=":material/delete:"
            )
    return "auto" if centre else "resize"


def _show_gallery(name: str, choice: Choice) -> None:
    """The recent uploads, and the samples that go by ``name``."""
    every = uploads.uploaded()
    own = [x for x in every[:-RECENT_UPLOADS] if x.id == choice.id] + every[-RECENT_UPLOADS:]
    groups = {"Yours": [uploads.upload_tile(each) for each in own]} if own else {}
    groups |= {
        title: list(map(gallery.sample_tile, names))
        for title, names in gallery.sample_groups(name).items()
    }

    def clicked(tile: str) -> None:
        choose(next((each for each in own if each.id == tile), None) or gallery.sample(tile))

    gallery.show_tiles(groups, "samples", 4, clicked, choice.id)


def pick_photo(name: str) -> tuple[str, Image]:
    """A caption and pixels: an upload, which follows the visitor here, or of gallery ``name``."""
    samples = gallery.samples_for(name)
    if linked := links.linked_value("sample", gallery.sample):
        choose(linked)
    choice = chosen()
    if choice is None or (choice.source != "upload" and choice.id not in [x.id for x in samples]):
        choice = samples[0]
    with st.sidebar:
        uploads.uploader("Your own image")
        _show_gallery(name, choice)
    uploads.show_upload_errors()
    _put_in_link(choice)
    if st.session_state.get("photo", (None,))[0] != choice.id:
        whole = choice.item.read()
        crop = whole.crop_of((0, 0, *whole.size))
        pixels = shrink(whole.pixels, MAX_SIDE)
        small = replace(whole, pixels=pixels, crop=crop, place=None, reduced_from=None)
        st.session_state.photo = choice.id, small
    return f"{choice.item.name} · {choice.credit}", st.session_state.photo[1]
