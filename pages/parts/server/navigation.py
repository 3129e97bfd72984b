"""The navigation bar. Pages that are one job share an entry in it, and are that entry's tabs."""

from collections.abc import Mapping

import streamlit as st

Entries = Mapping[str, tuple[str, Mapping[str, str]]]
Tabs = dict[st.Page, str]


def navigate(entries: Entries, first_under_more: str) -> tuple[st.Page, Tabs]:
    """The current page, and all its entry's pages with their titles."""
    sections: dict[str, list[st.Page]] = {"": [], "More": []}
    tabs_of: dict[str, Tabs] = {}
    for entry, (icon, titles) in entries.items():
        tabs: Tabs = {}
        for name, title in titles.items():
            page = st.Page(
                f"pages/{name}.py",
                title=entry,
                icon=f":material/{icon}:",
                default=not tabs_of,
                visibility="hidden" if tabs else "visible",
            )
            tabs[page], tabs_of[page.url_path] = title, tabs
        sections["More" if sections["More"] or entry == first_under_more else ""] += tabs
    current = st.navigation(sections, position="top")
    return current, tabs_of[current.url_path]


def show_tabs(current: st.Page, tabs: Tabs) -> None:
    if len(tabs) == 1:
        return
    entry = f'[data-testid="stTopNavLink"][href$="/{next(iter(tabs)).url_path}"]'
    st.html(f"<style>{entry} {{ background: #8a94a633; span {{ font-weight: 600 }} }}</style>")
    with st.container(horizontal=True, gap="xsmall", key="tabs"):
        for page, title in tabs.items():
            with st.container(width="content", key="tab-current" if page is current else None):
                st.page_link(page, label=title, icon="")
