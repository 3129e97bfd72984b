"""Doubtmap's theme and navigation. Run it with ``doubtmap`` or ``streamlit run app.py``."""

from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import Route

from pages.parts.server.guard import HEALTH, Guard, VisitorCookie
from pages.parts.server.lifespan import health, identify_visitor, lifespan, show_uncaught_error
from pages.parts.server.navigation import navigate, show_tabs
from pages.parts.server.scripts import prepare_browser

ASSETS = Path(__file__).parent / "assets"
NAVIGATION = {  # each entry's icon, and its tabs: a file in pages/, which is its route, and a title
    "Explore": ("search", {"explore": "Explore"}),
    "MRI review": ("neurology", {"review": "MRI review"}),
    "Learn": ("school", {"learn": "Learn"}),
    "What if": ("brush", {"what_if": "Paint or film", "sweeps": "Sweeps", "regions": "Regions"}),
    "Methods": ("view_agenda", {"compare": "Side by side", "deletion": "Deletion"}),
    "Check a model": (
        "shield",
        {"dataset": "Data set", "robustness": "Robustness", "models": "Card"},
    ),
    "Figures": ("keep", {"figures": "Figures"}),
    "Latent views": ("scatter_plot", {"latent": "Latent views"}),
    "Regression": ("show_chart", {"regression": "Regression"}),
    "Detection": ("frame_person", {"detection": "Detection"}),
    "Manual": ("menu_book", {"manual": "Manual"}),
    "Status": ("monitor_heart", {"status": "Status"}),
}
FIRST_UNDER_MORE = "Latent views"


def main() -> None:
    st.set_page_config(page_title="Doubtmap", page_icon=ASSETS / "icon.svg", layout="wide")
    st.logo(ASSETS / "logo.svg", icon_image=ASSETS / "icon.svg", size="large")
    st.html(ASSETS / "style.css")
    prepare_browser()
    page, tabs = navigate(NAVIGATION, FIRST_UNDER_MORE)
    identify_visitor()
    # These need torch, which the server imports while the browser opens, not before it listens.
    from pages.parts.controls.display import apply_presentation
    from pages.parts.state import links

    links.begin(page.url_path)
    apply_presentation()
    show_tabs(page, tabs)
    page.run()
    links.end()


# A callable, not a plain script: with pages/ beside it, Streamlit skips a script when a cold
# server's first visit is a deep link.
app = st.App(
    main,
    lifespan=lifespan,
    routes=[Route(HEALTH, health)],
    middleware=[Middleware(Guard), Middleware(VisitorCookie)],
    on_script_error=show_uncaught_error,
)
