"""Getting an upload to a model that can read it."""

import streamlit as st

from pages.parts.feedback import show_warning
from pages.parts.pickers.image import decoded
from pages.parts.pickers.model import load, recognises
from pages.parts.state import links
from pages.parts.state.choice import Choice, chosen
from pages.parts.state.visit import work
from uncertainty_core.front.base import InputError, escape
from uncertainty_core.front.models import CATALOGUE, Model, better_model, suited_model


def follow_upload() -> None:
    """Set the model menu for a new upload, unless the visitor or the launcher chose a model."""
    state, choice = st.session_state, chosen()
    if choice is None or choice.source != "upload" or state.get("followed") == choice.id:
        return
    current = state.get("model") or next(iter(CATALOGUE.models()))
    if not (links.is_chosen("model") or CATALOGUE.is_own(current)):
        try:
            name = suited_model(decoded(choice))
            load(name)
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
        words = f"Doubtmap chose {model.name} for this image: it reads {recognises(model.name)}."
        st.caption(f":material/auto_awesome: {escape(words)} The sidebar has the other models.")
    if model.finds_lesions and st.button("Read every slice in MRI review", type="primary"):
        work().intake.receive([work().uploads.files[choice.id]])
        st.switch_page("pages/review.py")
    if state.get("advice", (None,))[0] != (choice.id, model.digest):
        suited = state.get("suited", {}).get(choice.id)
        state.advice = (choice.id, model.digest), better_model(decoded(choice), model, suited)
    if better := state.advice[1]:
        with st.container(horizontal=True, vertical_alignment="center", gap="small"):
            words = f"{better} suits this image better: it reads {recognises(better)}."
            st.markdown(f":material/lightbulb: {escape(words)}", width="content")
            st.button(
                f"Use {better}", on_click=state.update, args=[{"model": better}], type="primary"
            )
