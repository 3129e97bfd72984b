"""Recording a review. What is typed is kept as a draft of its case until it is saved."""

from dataclasses import dataclass
from typing import get_args

import streamlit as st

from pages.parts.feedback import show_error
from pages.parts.state.links import kept
from pages.parts.state.visit import work
from uncertainty_core.front.base import ACCESS, InputError, escape
from uncertainty_core.front.review import Case, Decision, Review, Reviews


@dataclass(frozen=True)
class Draft:
    """It is false while it is empty.

    Attributes:
        number: Goes up with each save, which gives every tab new and empty fields.
        model_digest: The model that ``decision`` is about.
    """

    number: int = 0
    note: str = ""
    decision: Decision | None = None
    model_digest: str = ""

    def __bool__(self) -> bool:
        return bool(self.note.strip() or self.decision)


def review_form(case: Case, source: str) -> None:
    if ACCESS.classroom:
        st.caption("In classroom mode, reviews are neither saved nor shown.")
        return
    with st.container(border=True, gap="xsmall", key="review-form"):
        st.markdown(f"**Your review of {escape(case.title)}**  \n{escape(source)}")
        _fields(case)


def _fields(case: Case) -> None:
    """assets/typing.js sends what is typed here. A form would wait until it is submitted."""
    own, state = work(), st.session_state
    digest, model = case.volume.digest, case.reading.model_digest
    draft = own.drafts.get(digest, Draft())
    note_key = f"note-{digest}-{draft.number}"
    decision_key = f"decision-{digest}-{draft.number}-{model}"

    def typed() -> tuple[str, Decision | None, str]:
        return state.reviewer, state[decision_key], state[note_key]

    def is_saved() -> bool:
        """These fields stay on the screen for a moment, and may send a second tap."""
        return state.get("review_saved") == (digest, draft.number)

    def keep() -> None:
        own.reviewer, decision, note = typed()
        if not is_saved():
            number = own.drafts.get(digest, draft).number
            own.drafts = own.drafts | {digest: Draft(number, note, decision, model)}

    def save() -> None:
        if is_saved():
            return
        try:
            Reviews().append(Review.of(case, *typed()))
        except InputError as error:
            state.review_errors = {(digest, *typed()): str(error)}
        else:
            own.drafts = own.drafts | {digest: Draft(own.drafts.get(digest, draft).number + 1)}
            state.update(review_saved=(digest, draft.number), review_errors={})

    state.setdefault("reviewer", own.reviewer)
    state.setdefault(decision_key, draft.decision if draft.model_digest == model else None)
    question = "Do you agree with the model?"
    if case.reading.answer is None:
        question = "This case should get no answer"
    with st.container(horizontal=True):
        st.text_input("Your name", max_chars=80, on_change=keep, live=True, **kept("reviewer"))
        st.segmented_control(
            question,
            get_args(Decision),
            format_func=str.capitalize,
            on_change=keep,
            **kept(decision_key),
        )
    st.text_area("Note", draft.note, height=100, on_change=keep, **kept(note_key))
    with st.container(horizontal=True, vertical_alignment="center"):
        # Its own key, or a tap during a change of case would save the next case's draft.
        key = f"save-review-{digest}"
        st.button("Save review", key, type="primary", icon=":material/save:", on_click=save)
        if draft:
            st.caption("Not saved yet.")
        elif state.get("review_saved") == (digest, draft.number - 1):
            st.caption(":material/check: Saved.")
    if error := state.get("review_errors", {}).get((digest, *typed())):  # until it is mended
        show_error(error)
