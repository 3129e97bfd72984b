"""Choosing an image for a model that is no classifier: an upload, or a sample."""

from dataclasses import replace

import streamlit as st

from pages.parts.pickers.image import show_gallery
from pages.parts.pickers.samples import sample, samples_for
from pages.parts.pickers.uploads import show_upload_errors, uploader
from pages.parts.state import links
from pages.parts.state.choice import choose, chosen
from uncertainty_core.front.images import Image, shrink

MAX_SIDE = 1333  # the most that a detector looks at


def pick_photo(gallery: str) -> tuple[str, Image]:
    """What to call it, and its pixels. An upload follows the visitor here; a digit does not."""
    samples = samples_for(gallery)
    if linked := links.linked_value("sample", sample):
        choose(linked)
    choice = chosen()
    if choice is None or (choice.source != "upload" and choice.id not in [x.id for x in samples]):
        choice = samples[0]
    with st.sidebar:
        uploader("Your own image")
        show_gallery(gallery, choice)
    show_upload_errors()
    if choice.source == "sample":
        links.put("sample", choice.id)
    if st.session_state.get("photo", (None,))[0] != choice.id:
        whole = choice.item.read()
        frame = whole.frame_of((0, 0, *whole.size))
        pixels = shrink(whole.pixels, MAX_SIDE)
        small = replace(whole, pixels=pixels, frame=frame, place=None, reduced_from=None)
        st.session_state.photo = choice.id, small
    return f"{choice.item.name} · {choice.credit}", st.session_state.photo[1]
