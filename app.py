"""Doubtmap's theme and navigation. Run it with ``doubtmap`` or ``streamlit run app.py``."""

from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from pages.parts.server.guard import Guard, VisitorCookie
from pages.parts.server.lifespan import identify_visitor, lifespan, show_uncaught_error
from pages.parts.widgets import load_scripts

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
    load_scripts()
    page, tabs = navigate()
    identify_visitor()
    # These need torch, which the server imports while the browser opens, not before it listens.
    from pages.parts.controls.display import apply_presentation
    from pages.parts.state import links

    links.begin(page.url_path)
    apply_presentation()
    if len(tabs) > 1:
        show_tabs(page, tabs)
    page.run()
    links.end()


def navigate() -> tuple[st.Page, dict[st.Page, str]]:
    """Draw the bar. Returns the current page, and all its entry's pages with their titles."""
    sections: dict[str, list[st.Page]] = {"": [], "More": []}
    tabs_of: dict[str, dict[st.Page, str]] = {}
    for entry, (icon, titles) in NAVIGATION.items():
        tabs: dict[st.Page, str] = {}
        for name, title in titles.items():
            page = st.Page(
                f"pages/{name}.py",
                title=entry,
                icon=f":material/{icon}:",
                default=not tabs_of,
                visibility="hidden" if tabs else "visible",
            )
            tabs[page], tabs_of[page.url_path] = title, tabs
        sections["More" if sections["More"] or entry == FIRST_UNDER_MORE else ""] += tabs
    current = st.navigation(sections, position="top")
    return current, tabs_of[current.url_path]


def show_tabs(current: st.Page, tabs: dict[st.Page, str]) -> None:
    entry = f'[data-testid="stTopNavLink"][href$="/{next(iter(tabs)).url_path}"]'
    st.html(f"<style>{entry} {{ background: #8a94a633; span {{ font-weight: 600 }} }}</style>")
    with st.container(horizontal=True, gap="xsmall", key="tabs"):
        for page, title in tabs.items():
            with st.container(width="content", key="tab-current" if page is current else None):
                st.page_link(page, label=title, icon="")


# A callable, not a plain script: with pages/ beside it, Streamlit skips a script when a cold
# server's first visit is a deep link.
app = st.App(
    main,
    lifespan=lifespan,
    middleware=[Middleware(Guard), Middleware(VisitorCookie)],
    on_script_error=show_uncaught_error,
)
