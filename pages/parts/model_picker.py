"""Choosing a model."""

from typing import Any

import streamlit as st

from pages.parts import links
from pages.parts.feedback import show_error
from uncertainty_core.backend.catalogue import CATALOGUE
from uncertainty_core.backend.loading import AnyModel, classifier
from uncertainty_core.bundles.folder import read_description
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError
from uncertainty_core.markdown import escape
from uncertainty_core.networks.hub import is_cached

MRI_MODEL = "alzheimer"


def pick_model() -> Model:
    """The sidebar's model menu. A model that cannot be loaded says why, and the page ends there."""
    return classifier(_pick(list(CATALOGUE.models()), "model", ""))


def pick_mri_model(notice: str) -> Model:
    """The same, among the bundled MRI model and the user's own, and always with ``notice``."""
    names = [MRI_MODEL, *filter(CATALOGUE.is_own, CATALOGUE.models())]
    return classifier(_pick(names, "mri_model", notice))


def pick_for_task(task: str) -> Any:
    """A regressor or a detector."""
    return _pick(list(CATALOGUE.models(task)), f"{task}_model", "")


def _pick(names: list[str], key: str, notice: str) -> AnyModel:
    name = links.choice(st.sidebar.selectbox, "Model", names, key)
    try:
        spec = read_description(CATALOGUE.models(None)[name])
        if spec.about.summary:
            st.sidebar.caption(escape(spec.about.summary))
        hub = spec.hub
        waiting = "Loading the model"
        if hub and not is_cached(hub.repository):
            if name == names[0]:  # nobody chose it: they only opened the page
                _ask_to_download(hub.repository)
            waiting = f"Downloading {escape(hub.repository)} from the Hugging Face hub, once"
        with st.spinner(f"{waiting}…"):
            model = CATALOGUE.model_of_any_task(name)
    except InputError as error:
        show_error(str(error))
        links.stop()
    with st.container():
        for each in filter(None, dict.fromkeys([notice, model.spec.about.notice])):
            st.badge(escape(each), icon=":material/warning:", color="orange")
    return model


def _ask_to_download(repository: str) -> None:
    """End the page, unless the visitor has just agreed."""
    question = st.empty()
    with question.container():
        st.header("This model needs a download.", anchor=False)
        st.markdown(f"It builds on `{repository}`, which is fetched once from Hugging Face.")
        if not st.button("Download it", type="primary", icon=":material/download:"):
            links.stop()
    question.empty()
