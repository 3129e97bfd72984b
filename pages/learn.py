"""Short lessons, each around a live control, and the glossary."""

import streamlit as st

from pages.parts.controls.display import presentation_toggle
from pages.parts.controls.export import export_control
from pages.parts.feedback import input_errors_shown
from pages.parts.glossary import glossary, texts
from pages.parts.lessons import LESSONS
from pages.parts.results.charts import show_charts
from pages.parts.results.strips import show_rows
from pages.parts.state import links
from uncertainty_core.figures.content.blocks import Charts, ResultFigure, Row, Text
from uncertainty_core.figures.content.panels import Style

lessons = texts("lessons")
titles = {name: f"{n}. {lessons[name]['title']}" for n, name in enumerate(LESSONS, start=1)}
with st.container(horizontal=True, vertical_alignment="center"):
    heading, options = st.container(width="stretch"), titles | {"glossary": "Glossary"}
    name = links.choice(
        st.selectbox, "Lesson", options, "lesson", label_visibility="collapsed", width=290
    )
    presentation_toggle()
    export = st.container(width="content")

if name == "glossary":
    heading.header("Glossary", anchor=False)
    with st.container(width=900):
        st.markdown("\n\n".join(f"**{term}.** {text}" for term, text in glossary().items()))
    links.stop()

words = lessons[name]
heading.header(words["title"], anchor=False)
with st.container(horizontal=True, gap="large", key="lesson-body"):
    left, right = st.container(key="lesson-words"), st.container(key="lesson-figure", gap="xsmall")
with left, input_errors_shown(ends_page=True):
    st.markdown(words["before"])
    blocks, numbers = LESSONS[name]()
    after = " ".join(words["after"].format(**numbers).split())
    st.markdown(after)
    with st.expander(words["question"], icon=":material/quiz:"):
        st.markdown(words["answer"].format(**numbers))
with right, st.container(horizontal=name == "evidence", gap="small", key="lesson-blocks"):
    for place, block in enumerate(blocks):
        if isinstance(block, Row):
            with st.container():
                show_rows([block], Style(), side=400)
        elif isinstance(block, Charts):
            show_charts(block.charts, f"lesson-{place}", 340 if name == "evidence" else 250)
with export:
    titled = [Text(words["title"], "title"), *blocks, Text(after, "note")]
    export_control(ResultFigure(f"lesson-{name}", None, titled, f"{words['title']}. {after}"))
