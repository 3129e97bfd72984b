"""Choosing a model."""

import streamlit as st

from pages.parts.feedback import show_error, show_warning
from uncertainty_core.backend.catalogue import CATALOGUE
from uncertainty_core.bundles.folder import read_spec
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError
from uncertainty_core.markdown import escape
from uncertainty_core.networks.hub import is_cached


def pick_model() -> Model:
    """The sidebar's model menu. A model that cannot be loaded says why, and the page ends there."""
    folders = CATALOGUE.models()
    name = st.sidebar.selectbox("Model", list(folders), key="model", bind="query-params")
    try:
        spec = read_spec(folders[name])
        if spec.about.summary:
            st.sidebar.caption(escape(spec.about.summary))
        hub = spec.architecture.hub
        waiting = "Loading the model"
        if hub and not is_cached(hub.repository):
            waiting = f"Downloading {escape(hub.repository)} from the Hugging Face hub, once"
        with st.spinner(f"{waiting}…"):
            model = CATALOGUE.model(name)
    except InputError as error:
        show_error(str(error))
        st.stop()
    with st.container():
        if model.spec.about.notice:
            show_warning(model.spec.about.notice)
    return model
