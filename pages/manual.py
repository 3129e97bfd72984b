"""The manual, for pages to link to. It is not in the menu."""

import re

import streamlit as st

from pages.parts.state import links
from uncertainty_core.locations import app_root

chapters = {path.stem: path for path in sorted((app_root() / "docs").glob("*.md"))}
titles = {name: name.replace("-", " ").capitalize() for name in chapters} | {
    "mri-review": "MRI review"
}
name = links.choice(st.sidebar.radio, "Manual", titles, "chapter", "mri-review")
text = chapters[name].read_text(encoding="utf-8")
text = re.sub(r"\]\(([\w-]+)\.md(#[\w-]+)?\)", r"](manual?chapter=\1\2)", text)
# What lies outside the manual is in the repository, and not here.
st.container(width=820).markdown(re.sub(r"!?\[([^]]*)\]\((\.\./[^)]*|\w+\.png)\)", r"\1", text))
