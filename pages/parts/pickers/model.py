"""Choosing a model, and getting an upload to one that can read it."""

import re
from typing import Any

import streamlit as st

from pages.parts.feedback import input_errors_shown, progress_bar, show_warning
from pages.parts.pickers.image import decoded
from pages.parts.state import links
from pages.parts.state.visit import Choice, chosen, work
from uncertainty_core.bundles.model import AnyModel, Model, require_opinions
from uncertainty_core.bundles.spec import NOTICE, Answer
from uncertainty_core.errors import InputError
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.server.suggest import better_model, suited_model
from uncertainty_core.tasks.zero_shot import checked_words
from uncertainty_core.text import escape

MAX_TYPED = 400  # characters


def pick_model() -> Model:
    """The sidebar's model menu. A model that cannot be loaded says why, and the page ends there."""
    model = require_opinions(_pick(list(SERVER.catalogue.models()), "model"))
    return _with_typed_classes(model) if "words" in model.spec.gives else model


def _with_typed_classes(model: Model) -> Model:
    about = "Two or more, parted by commas. What is none of them shows as vacuity."
    usual, kept = ", ".join(model.classes), links.persist(f"words-{model.name}")
    text = st.sidebar.text_input("Classes", usual, MAX_TYPED, help=about, **kept)
    with input_errors_shown(ends_page=True), st.spinner("Reading the words…"):
        if (words := checked_words(text)) == model.classes:  # which keeps a calibration
            return model
        return SERVER.catalogue.model(f"{model.name}: {' | '.join(words)}")


def load_with_progress(name: str) -> AnyModel:
    """With a progress bar, if its backbone must be downloaded first."""
    with progress_bar(st.empty()) as progress, st.spinner("Loading the model…"):
        return SERVER.catalogue.model_of_any_task(name, progress)


def short_summary(name: str) -> str:
    """The first clause of the model's summary, to go on after a dash or a verb."""
    try:
        summary = SERVER.catalogue.description(name).about.summary
    except InputError:  # which is shown once the model is chosen
        return ""
    clause = re.split(r"[,.:;] |\.$", summary)[0]
    is_plain_word = clause[1:2].islower() or clause[1:2] == " "
    return clause[:1].lower() + clause[1:] if is_plain_word else clause


def pick_mri_model() -> Model:
    """The same, among the bundled MRI models and the user's own, and always with a notice."""
    catalogue = SERVER.catalogue
    names = [*catalogue.reading("heads"), *catalogue.reading("brains")]
    names += filter(catalogue.is_own, catalogue.models())
    return require_opinions(_pick(names, "mri_model", NOTICE))


def pick_for_task(gives: Answer, task: str) -> Any:
    """A regressor or a detector."""
    return _pick(list(SERVER.catalogue.models(gives)), f"{task}_model")


def _pick(names: list[str], key: str, notice: str = "") -> AnyModel:
    titles = {name: " – ".join(filter(None, [name, short_summary(name)])) for name in names}
    name = links.choice(st.sidebar.selectbox, "Model", titles, key)
    with input_errors_shown(ends_page=True):
        spec = SERVER.catalogue.description(name)
        if spec.about.summary:
            st.sidebar.caption(escape(spec.about.summary))
        # Nobody chose the first: they only opened the page.
        if name == names[0] and (repository := SERVER.catalogue.to_download(name)):
            _ask_to_download(repository)
        with st.container(key="status-loading"):
            model = load_with_progress(name)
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


def choose_model_for_upload() -> None:
    """Set the model menu for a new upload, unless the visitor or the launcher chose a model."""
    state, choice = st.session_state, chosen()
    if choice is None or choice.source != "upload" or state.get("followed") == choice.id:
        return
    current = state.get("model") or next(iter(SERVER.catalogue.models()))
    if not (links.is_chosen("model") or SERVER.catalogue.is_own(current)):
        try:
            name = suited_model(decoded(choice))
            load_with_progress(name)
        except InputError as error:
            show_warning(f"{error} Until then, {current} is used.")
        else:
            state.model, state.suited = name, {choice.id: name}
            if name != current or state.get("chosen_for"):
                state.chosen_for = choice.id
    state.followed = choice.id


def show_model_advice(model: Model, choice: Choice) -> None:
    """Say that the model was chosen for the upload, or offer a better one."""
    state = st.session_state
    if choice.source != "upload":
        return
    if state.get("chosen_for") == choice.id and not links.is_chosen("model"):
        words = f"Doubtmap chose {model.name} for this image: it reads {short_summary(model.name)}."
        st.caption(f":material/auto_awesome: {escape(words)} The sidebar has the other models.")
    if "outline" in model.spec.gives and st.button(
        "Read every slice in MRI review", type="primary"
    ):
        work().intake.receive([work().uploads.files[choice.id]])
        st.switch_page("pages/review.py")
    if state.get("advice", (None,))[0] != (choice.id, model.digest):
        suited = state.get("suited", {}).get(choice.id)
        state.advice = (choice.id, model.digest), better_model(decoded(choice), model, suited)
    if better := state.advice[1]:
        with st.container(horizontal=True, vertical_alignment="center", gap="small"):
            words = f"{better} suits this image better: it reads {short_summary(better)}."
            st.markdown(f":material/lightbulb: {escape(words)}", width="content")
            st.button(
                f"Use {better}", on_click=state.update, args=[{"model": better}], type="primary"
            )
