"""Widgets of our own, and the scripts that the browser runs once for every page."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from uncertainty_core.locations import app_root

SCRIPTS = ("history", "fragments", "downloads", "typing", "maps")


def text_button(label: str, on_click: Callable[..., None], *args: object, **more: Any) -> None:
    """A button without a border, for a minor action: ``on_click(*args)``."""
    st.button(label, on_click=on_click, args=args, type="tertiary", **more)


def component(name: str, key: str, data: object, **callbacks: Callable[[], object]) -> None:
    """Mount the component whose HTML, CSS and script go by ``name`` in assets/.

    Components are not sandboxed: give them users' text as data, and never as markup.
    """
    sources: dict[str, Any] = {kind: _asset(f"{name}.{kind}") for kind in ("html", "css", "js")}
    mount: Any = st.components.v2.component(name, **sources)
    mount(key=key, data=data, on_collision_change=st.rerun, **callbacks)  # see assets/fragments.js


def load_scripts() -> None:
    """The browser runs them while the server is still preparing the first page."""
    scripts = [*(_asset(f"{name}.js") for name in SCRIPTS), _plotly_preload()]
    # One element each, so that a script that fails on another Streamlit stops no other.
    html = "".join(f"<script>{script}</script>" for script in scripts)
    st.container(key="scripts").html(html, unsafe_allow_javascript=True)


@cache
def _plotly_preload() -> str:
    """Streamlit would fetch Plotly, which takes a second to start, only once there is a chart."""
    files = Path(st.__file__).parent.glob("static/static/js/PlotlyChart.*.js")
    return "".join(f'import("./static/js/{each.name}");' for each in files)


@cache
def _asset(name: str) -> str:
    return (app_root() / "assets" / name).read_text(encoding="utf-8")
