"""Each model's card."""

import streamlit as st

from pages.parts.feedback import input_errors_shown
from uncertainty_core.backend.catalogue import CATALOGUE
from uncertainty_core.bundles.card import card_body
from uncertainty_core.bundles.folder import read_spec
from uncertainty_core.markdown import escape

folders = CATALOGUE.models()
with st.sidebar:
    name = st.selectbox("Model", list(folders), key="model", bind="query-params")
    st.markdown("**Add your own**")
    st.caption("Make a model from a folder of images, with a subfolder for each class:")
    st.code("doubtmap train FOLDER --out my-model --open", language=None, wrap_lines=True)
    st.caption("Or show bundles that you have:")
    st.code("doubtmap --models FOLDER", language=None, wrap_lines=True)

with st.container(width=900):
    st.header(escape(name), anchor=False)
    with input_errors_shown():
        st.markdown(card_body(read_spec(folders[name]), heading="###"))
        st.page_link("pages/explore.py", label="Explore with this model", icon=":material/search:")
