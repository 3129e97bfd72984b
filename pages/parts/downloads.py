"""Download buttons."""

import mimetypes
from collections.abc import Callable

import streamlit as st


def download(label: str, make: Callable[[], bytes], name: str) -> None:
    """A button that makes its file only when it is clicked, and leaves the page as it is."""
    st.download_button(
        label,
        make,
        f"doubtmap-{name}",
        mimetypes.guess_type(name)[0],
        on_click="ignore",
        icon=":material/download:",
    )
