"""Scripts that the browser runs once, while the server is still preparing the first page."""

from functools import cache
from pathlib import Path

import streamlit as st

from uncertainty_core.locations import app_root


def prepare_browser() -> None:
    st.container(key="scripts").html(_scripts(), unsafe_allow_javascript=True)


@cache
def _scripts() -> str:
    names = "history", "fragments", "downloads", "typing", "maps"
    files = (app_root() / "assets" / f"{name}.js" for name in names)
    own = [file.read_text(encoding="utf-8") for file in files]
    # Streamlit would fetch Plotly, which takes a second to start, only once there is a chart.
    plotly = Path(st.__file__).parent.glob("static/static/js/PlotlyChart.*.js")
    preloads = [f'import("./static/js/{each.name}");' for each in plotly]
    # One element each, so that a script that fails on another Streamlit stops no other.
    return "".join(f"<script>{script}</script>" for script in own + preloads)
