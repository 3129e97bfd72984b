"""Recording a review, and reading the saved ones."""

from collections.abc import Sequence
from typing import get_args

import streamlit as st

from pages.parts.downloads import download
from pages.parts.feedback import input_errors_shown
from uncertainty_core.backend.access import ACCESS
from uncertainty_core.figures.spreadsheet import to_csv
from uncertainty_core.markdown import escape
from uncertainty_core.review.case import Case, code_of
from uncertainty_core.review.report import reviews_table
from uncertainty_core.review.store import Decision, Review, Reviews

LISTED = 20


def saved_reviews() -> list[Review]:
    with input_errors_shown():
        return [] if ACCESS.classroom else Reviews().find()
    return []


def review_form(case: Case) -> None:
    """After a failure, what was typed stays in the form."""
    if ACCESS.classroom:
        st.caption("In classroom mode, reviews are neither saved nor shown.")
        return
    state = st.session_state
    key = f"{case.code}-{state.get('reviews_saved', 0)}"
    with st.form(f"review-{key}", enter_to_submit=False, border=False):
        with st.container(horizontal=True):
            reviewer = st.text_input("Your name", state.get("reviewer", ""), 80, f"reviewer-{key}")
            decision = st.segmented_control(
                "Do you agree with the model?",
                get_args(Decision),
                format_func=str.capitalize,
                key=f"decision-{key}",
            )
        note = st.text_area("Note", key=f"note-{key}", height=68, max_chars=4000)
        if st.form_submit_button("Save review", type="primary", icon=":material/save:"):
            with input_errors_shown():
                Reviews().append(Review.of(case, reviewer, decision, note))
                state.reviewer, state.reviews_saved = reviewer, state.get("reviews_saved", 0) + 1
                st.rerun()


def show_reviews(reviews: Sequence[Review], model_digest: str = "") -> None:
    """Those made under ``model_digest`` need not name their case and model."""
    for review in reviews[:LISTED]:
        about = f"{review.label} · " * bool(review.label) + code_of(review.case_digest)
        context = "" if review.model_digest == model_digest else f" · {about} · {review.model_name}"
        with st.container(border=True, gap="xxsmall"):
            st.markdown(f"**{review.decision.capitalize()}** · {escape(review.reviewer)}")
            if review.note:
                st.text(review.note)
            st.caption(escape(review.when + context + f" · {review.finding}" * bool(context)))
    if len(reviews) > LISTED:
        st.caption(f"These are the newest {LISTED} of {len(reviews):,}.")


def all_reviews(reviews: Sequence[Review], expanded: bool) -> None:
    if ACCESS.classroom:
        return
    with st.expander(f"All saved reviews ({len(reviews):,})", expanded and bool(reviews)):
        if not reviews:
            st.caption("None yet. Saved reviews are listed here, with or without their scans.")
            return
        with st.container(horizontal=True, vertical_alignment="bottom"):
            wanted = st.text_input("Find", placeholder="A label, code, reviewer or word").casefold()
            download("Reviews as CSV", lambda: to_csv(reviews_table(reviews)), "reviews.csv")
        show_reviews([each for each in reviews if wanted in _words(each).casefold()])


def _words(review: Review) -> str:
    code = code_of(review.case_digest)
    return " ".join([review.label, code, review.reviewer, review.decision, review.note])
