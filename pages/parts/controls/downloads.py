"""Download buttons."""

import mimetypes
from codecs import BOM_UTF8
from collections.abc import Callable

import streamlit as st


def download(label: str, make: Callable[[], bytes], name: str) -> None:
    """A button that makes its file only when it is clicked, and leaves the page as it is."""
    # Without this mark, Excel reads UTF-8 as the computer's old code page.
    start = BOM_UTF8 if name.endswith(".csv") else b""
    st.download_button(
        label,
        lambda: start + make(),
        f"doubtmap-{name}",
        mimetypes.guess_type(name)[0],
        on_click="ignore",
        icon=":material/download:",
    )
