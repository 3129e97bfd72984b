"""The manual."""

import re

import streamlit as st

from pages.parts.state import links
from uncertainty_core.locations import app_root

FIRST = ("reading-the-maps", "recipes", "troubleshooting")
paths = sorted((app_root() / "docs").glob("*.md"), key=lambda x: (x.stem not in FIRST, x.stem))
chapters = {path.stem: path.read_text(encoding="utf-8") for path in paths}
titles = {name: text.partition("\n")[0].removeprefix("# ") for name, text in chapters.items()}
name = links.choice(st.sidebar.radio, "Manual", titles, "chapter", "reading-the-maps")
text = re.sub(r"\]\(([\w-]+)\.md(#[\w-]+)?\)", r"](manual?chapter=\1\2)", chapters[name])
# What lies outside the manual is in the repository, and not here.
st.container(width=820).markdown(re.sub(r"!?\[([^]]*)\]\((\.\./[^)]*|\w+\.png)\)", r"\1", text))
