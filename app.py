"""Doubtmap's theme and navigation. Run it with ``doubtmap`` or ``streamlit run app.py``."""

from pathlib import Path

import streamlit as st

from pages.parts.server import apologise, lifespan

ASSETS = Path(__file__).parent / "assets"


def main() -> None:
    st.set_page_config(page_title="Doubtmap", page_icon=ASSETS / "icon.svg", layout="wide")
    st.logo(ASSETS / "logo.svg", icon_image=ASSETS / "icon.svg", size="large")
    st.html(ASSETS / "style.css")
    pages = [
        st.Page("pages/explore.py", title="Explore", icon=":material/search:", default=True),
        st.Page("pages/compare.py", title="Compare methods", icon=":material/view_agenda:"),
        st.Page("pages/dataset.py", title="Data set", icon=":material/grid_view:"),
        st.Page("pages/review.py", title="MRI review", icon=":material/neurology:"),
        st.Page("pages/models.py", title="Models", icon=":material/description:"),
    ]
    st.navigation(pages, position="top").run()


# A callable, not a plain script: with pages/ beside it, Streamlit skips a script when a cold
# server's first visit is a deep link.
app = st.App(main, lifespan=lifespan, on_script_error=apologise)
