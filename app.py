"""Doubtmap's theme and navigation. Run it with ``doubtmap`` or ``streamlit run app.py``."""

from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import Route

from pages.parts.server.guard import HEALTH, Guard
from pages.parts.server.lifespan import apologise, health, lifespan, welcome
from pages.parts.server.scripts import prepare_browser
from pages.parts.server.visitor_cookie import VisitorCookie

ASSETS = Path(__file__).parent / "assets"
PAGES = {  # by section: each page's file, title and icon
    "": [
        ("explore", "Explore", "search"),
        ("learn", "Learn", "school"),
        ("review", "MRI review", "neurology"),
    ],
    "Laboratory": [
        ("compare", "Compare methods", "view_agenda"),
        ("sweeps", "Sweeps", "rotate_left"),
        ("deletion", "Deletion", "ink_eraser"),
        ("latent", "Latent views", "scatter_plot"),
        ("regions", "Regions", "extension"),
        ("what_if", "What if", "brush"),
        ("figures", "Figures", "keep"),
    ],
    "Evaluate": [
        ("dataset", "Data set", "grid_view"),
        ("robustness", "Robustness", "shield"),
        ("models", "Models", "description"),
    ],
    "More": [
        ("regression", "Regression", "show_chart"),
        ("detection", "Detection", "frame_person"),
        ("status", "Status", "monitor_heart"),
    ],
}


def main() -> None:
    st.set_page_config(page_title="Doubtmap", page_icon=ASSETS / "icon.svg", layout="wide")
    st.logo(ASSETS / "logo.svg", icon_image=ASSETS / "icon.svg", size="large")
    st.html(ASSETS / "style.css")
    prepare_browser()
    sections = {
        section: [
            st.Page(
                f"pages/{name}.py",
                title=title,
                icon=f":material/{icon}:",
                default=name == "explore",
            )
            for name, title, icon in pages
        ]
        for section, pages in PAGES.items()
    }
    sections["More"].append(st.Page("pages/manual.py", title="Manual", visibility="hidden"))
    page = st.navigation(sections, position="top")
    welcome()
    # These need torch, which the server imports while the browser opens, not before it listens.
    from pages.parts.controls.display import apply_presentation
    from pages.parts.state import links

    links.begin(page.title)
    apply_presentation()
    page.run()
    links.publish()


# A callable, not a plain script: with pages/ beside it, Streamlit skips a script when a cold
# server's first visit is a deep link.
app = st.App(
    main,
    lifespan=lifespan,
    routes=[Route(HEALTH, health)],
    middleware=[Middleware(Guard), Middleware(VisitorCookie)],
    on_script_error=apologise,
)
