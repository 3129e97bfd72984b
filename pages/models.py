"""Each model's card."""

import streamlit as st

from pages.parts import links
from pages.parts.export import export_control
from pages.parts.feedback import input_errors_shown
from uncertainty_core.backend.catalogue import CATALOGUE
from uncertainty_core.bundles.card import card_body, measures_table
from uncertainty_core.bundles.folder import read_spec
from uncertainty_core.figures.exhibit import Exhibit
from uncertainty_core.markdown import escape

folders = CATALOGUE.models()
name = links.choice(st.sidebar.selectbox, "Model", list(folders), "model")

with st.container(width=900):
    top = st.container(horizontal=True, vertical_alignment="center")
    top.header(escape(name), anchor=False)
    with input_errors_shown():
        spec = read_spec(folders[name])
        with top:
            export_control(Exhibit("model", spec, [], "", {"measures": measures_table(spec)}))
        st.markdown(card_body(spec, heading="###"))
        st.page_link("pages/explore.py", label="Explore with this model", icon=":material/search:")
    st.divider()
    st.subheader("Add your own", anchor=False)
    st.markdown("Train one on a folder with a subfolder per class, or show bundles that you have:")
    st.code("doubtmap train FOLDER --out my-model --open\ndoubtmap --models BUNDLES", language=None)
