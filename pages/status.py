"""The server's device, queue, cache and memory."""

import pandas as pd
import streamlit as st

from pages.parts.controls.export import export_control
from uncertainty_core.figures.content.blocks import ResultFigure
from uncertainty_core.server.access import ACCESS
from uncertainty_core.server.jobs import SERVER


@st.fragment(run_every=2)
def panel() -> None:
    for heading, facts in SERVER.status().items():
        st.subheader(heading, anchor=False)
        for column, (name, value) in zip(
            st.columns(max(4, len(facts))), facts.items(), strict=False
        ):
            column.metric(name, value, border=True, height="stretch")


with st.container(horizontal=True, vertical_alignment="center"):
    st.header("One backend, shared by every visitor", anchor=False)
    facts = [fact for each in SERVER.status().values() for fact in each.items()]
    table = pd.DataFrame(facts, columns=["fact", "value"])
    export_control(ResultFigure("status", None, [], "", {"facts": table}))
st.caption(
    ("A token is needed to open it." if ACCESS.token else "Only this computer can open it.")
    + (" Classroom mode is on." if ACCESS.classroom else "")
)
with st.container(key="facts", gap="xsmall"):
    panel()
