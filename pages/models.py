"""Each model's card."""

import streamlit as st

from pages.parts.feedback import input_errors_shown
from uncertainty_core.backend.catalogue import CATALOGUE
from uncertainty_core.bundles.card import card_body
from uncertainty_core.bundles.folder import read_spec
from uncertainty_core.markdown import escape

folders = CATALOGUE.models()
name = st.sidebar.selectbox("Model", list(folders), key="model", bind="query-params")

with st.container(width=900):
    st.header(escape(name), anchor=False)
    with input_errors_shown():
        st.markdown(card_body(read_spec(folders[name]), heading="###"))
        st.page_link("pages/explore.py", label="Explore with this model", icon=":material/search:")
    st.divider()
    st.subheader("Add your own", anchor=False)
    st.markdown("Train one on a folder with a subfolder per class, or show bundles that you have:")
    st.code("doubtmap train FOLDER --out my-model --open\ndoubtmap --models BUNDLES", language=None)
