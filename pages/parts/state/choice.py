"""The visitor's current image, which follows them from page to page."""

from dataclasses import dataclass
from typing import Literal

import streamlit as st

from pages.parts.state.visit import work
from uncertainty_core.front.images import Item


@dataclass(frozen=True)
class Choice:
    """An image and where it came from. ``id`` is unique among a visitor's."""

    source: Literal["sample", "upload", "data"]
    id: str
    item: Item
    credit: str = ""
    dataset: str | None = None


def chosen() -> Choice | None:
    """An upload is chosen no longer once it is removed, in whichever tab."""
    choice = st.session_state.get("choice")
    is_removed = choice and choice.source == "upload" and choice.id not in work().uploads.files
    return None if is_removed else choice


def choose(choice: Choice | None) -> None:
    st.session_state.choice = choice
    st.session_state.upload_errors = []
