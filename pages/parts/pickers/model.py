"""Choosing a model."""

import re
from typing import Any

import streamlit as st

from pages.parts.feedback import input_errors_shown, progress_bar
from pages.parts.state import links
from uncertainty_core.front.base import InputError, escape
from uncertainty_core.front.models import CATALOGUE, AnyModel, Model, classifier

MRI_MODELS = ("glioma", "alzheimer")


def pick_model() -> Model:
    """The sidebar's model menu. A model that cannot be loaded says why, and the page ends there."""
    return classifier(_pick(list(CATALOGUE.models()), "model", ""))


def load(name: str) -> AnyModel:
    """With a progress bar, if its backbone must be downloaded first."""
    with progress_bar(st.empty()) as progress, st.spinner("Loading the model…"):
        return CATALOGUE.model_of_any_task(name, progress)


def recognises(name: str) -> str:
    """The first clause of the model's summary, to go on after a dash or a verb."""
    try:
        summary = CATALOGUE.description(name).about.summary
    except InputError:  # which is shown once the model is chosen
        return ""
    clause = re.split(r"[,.:;] |\.$", summary)[0]
    return (
        clause[:1].lower() + clause[1:] if clause[1:2].islower() or clause[1:2] == " " else clause
    )


def pick_mri_model(notice: str) -> Model:
    """The same, among the bundled MRI models and the user's own, and always with ``notice``."""
    names = [*MRI_MODELS, *filter(CATALOGUE.is_own, CATALOGUE.models())]
    return classifier(_pick(names, "mri_model", notice))


def pick_for_task(task: str) -> Any:
    """A regressor or a detector."""
    return _pick(list(CATALOGUE.models(task)), f"{task}_model", "")


def _pick(names: list[str], key: str, notice: str) -> AnyModel:
    titles = {name: " – ".join(filter(None, [name, recognises(name)])) for name in names}
    name = links.choice(st.sidebar.selectbox, "Model", titles, key)
    with input_errors_shown(ends_page=True):
        spec = CATALOGUE.description(name)
        if spec.about.summary:
            st.sidebar.caption(escape(spec.about.summary))
        # Nobody chose the first: they only opened the page.
        if name == names[0] and (repository := CATALOGUE.to_download(name)):
            _ask_to_download(repository)
        with st.container(key="status-loading"):
            model = load(name)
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
