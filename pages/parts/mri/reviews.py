"""Reading the saved reviews."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import streamlit as st

from pages.parts.controls.downloads import download
from pages.parts.feedback import input_errors_shown
from pages.parts.state.links import kept
from uncertainty_core.front.base import ACCESS, escape
from uncertainty_core.front.figures import to_csv
from uncertainty_core.front.review import Review, Reviews, code_of, reviews_table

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
            wanted = st.text_input("Find", placeholder=hint, live=True, **kept("find_review"))
            download(
                "Reviews as CSV", lambda: to_csv(reviews_table(reviews, labels)), "reviews.csv"
            )
        current = (replace(each, label=labels[each.case_digest]) for each in reviews)
        show_reviews([each for each in current if wanted.casefold() in _words(each).casefold()])


def _words(review: Review) -> str:
    code = code_of(review.case_digest)
    return " ".join([review.label, code, review.reviewer, review.decision, review.note])
