"""Small widgets of our own, each from a script, a style sheet and a skeleton in ``assets``."""

from functools import cache
from typing import Any

import streamlit as st

from uncertainty_core.locations import app_root


def component(name: str) -> Any:
    """Components are not sandboxed: give them users' text as data, and never as markup."""
    return st.components.v2.component(name, **_sources(name))


@cache
def _sources(name: str) -> dict[str, Any]:
    assets = app_root() / "assets"
    return {k: (assets / f"{name}.{k}").read_text(encoding="utf-8") for k in ("html", "css", "js")}
