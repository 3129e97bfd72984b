"""A case's label and reviews. What is typed is kept as a draft of its case until it is saved."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

import streamlit as st

from pages.parts.controls.export import download
from pages.parts.feedback import input_errors_shown, show_error
from pages.parts.state.links import persist
from pages.parts.state.visit import Draft, work
from uncertainty_core.errors import InputError
from uncertainty_core.figures.storage.tables import to_csv
from uncertainty_core.review.case import Case, code_of
from uncertainty_core.review.store import Decision, Labels, Review, Reviews
from uncertainty_core.review.tables import reviews_table
from uncertainty_core.server.access import ACCESS
from uncertainty_core.text import escape

LISTED = 20


def saved_reviews() -> list[Review]:
    with input_errors_shown():
        return [] if ACCESS.classroom else Reviews().find()
    return []


def show_reviews(reviews: Sequence[Review], model_digest: str = "") -> None:
    """With a ``model_digest`` they are the open case's, and those of other models are marked."""
    for review in reviews[:LISTED]:
        facts, mark = [review.when], ""
        if not model_digest:
            facts += [review.label, code_of(review.case_digest), review.model_name, review.finding]
        elif review.model_digest != model_digest:
            facts += [f"{review.model} said: {review.finding}"]
            mark = " :orange-badge[Of an earlier model]"
        with st.container(border=True, gap="xxsmall"):
            st.markdown(f"**{review.decision.capitalize()}** · {escape(review.reviewer)}{mark}")
            if review.note:
                st.text(review.note)
            st.caption(escape(" · ".join(filter(None, facts))))
    if len(reviews) > LISTED:
        st.caption(f"These are the newest {LISTED} of {len(reviews):,}.")


def all_reviews(reviews: Sequence[Review], labels: Mapping[str, str], expanded: bool) -> None:
    """Each under its case's current label."""
    if ACCESS.classroom:
        return
    with st.expander(f"All saved reviews ({len(reviews):,})", expanded and bool(reviews)):
        if not reviews:
            st.caption("None yet. Saved reviews are listed here, with or without their scans.")
            return
        with st.container(horizontal=True, vertical_alignment="bottom"):
            hint = "A label, code, reviewer or word"
            wanted = st.text_input("Find", placeholder=hint, live=True, **persist("find_review"))
            download(
                "Reviews as CSV", lambda: to_csv(reviews_table(reviews, labels)), "reviews.csv"
            )
        current = (replace(each, label=labels[each.case_digest]) for each in reviews)
        show_reviews([each for each in current if wanted.casefold() in _words(each).casefold()])


def _words(review: Review) -> str:
    code = code_of(review.case_digest)
    return " ".join([review.label, code, review.reviewer, review.decision, review.note])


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
        st.text_input("Your name", max_chars=80, on_change=keep, live=True, **persist("reviewer"))
        st.segmented_control(
            question,
            get_args(Decision),
            format_func=str.capitalize,
            on_change=keep,
            **persist(decision_key),
        )
    st.text_area("Note", draft.note, height=100, on_change=keep, **persist(note_key))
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


def current_labels(reviews: Sequence[Review]) -> dict[str, str]:
    """By a case's digest: the label that was last typed, or else its newest review's."""
    state, labels = st.session_state, {each.case_digest: each.label for each in reversed(reviews)}
    if not ACCESS.classroom:
        with input_errors_shown():
            labels |= Labels().all()
    labels |= work().labels
    # Not in a callback, which a click on another case can cancel before it has run.
    for digest in {volume.digest for volume in work().uploads.volumes.values()}:
        key, label = f"label-{digest}", labels.get(digest, "")
        if key in state and state[key] != state.get(f"{key}-seen"):
            labels[digest] = state[key].strip()
            _keep(digest, labels[digest])
        elif key not in state or state[key].strip() != label:  # it was changed somewhere else
            state[key] = label
        state[f"{key}-seen"] = state[key]
    return labels


def label_field(case: Case) -> None:
    saved = "" if ACCESS.classroom else "is saved as you type and "
    st.text_input(
        f"Label for case {case.code}",
        case.label,  # the browser falls back on this if a case is reopened very soon
        max_chars=80,
        live=True,
        key=f"label-{case.volume.digest}",
        persist_state="session",
        placeholder="A study number, say",
        help=f"It {saved}goes into exports, so do not type the patient's name.",
    )


def _keep(digest: str, label: str) -> None:
    """In the file; failing that, for this visit."""
    own = work()
    own.labels = own.labels | {digest: label}
    if not ACCESS.classroom:
        with input_errors_shown():
            Labels().set(digest, label)
            own.labels = {other: each for other, each in own.labels.items() if other != digest}
