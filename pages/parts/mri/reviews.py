"""Reading the saved reviews."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import streamlit as st

from pages.parts.controls.downloads import download
from pages.parts.feedback import input_errors_shown
from pages.parts.state.links import kept
from uncertainty_core.backend.access import ACCESS
from uncertainty_core.figures.storage.spreadsheet import to_csv
from uncertainty_core.markdown import escape
from uncertainty_core.review.case import code_of
from uncertainty_core.review.report import reviews_table
from uncertainty_core.review.store import Review, Reviews

LISTED = 20


def saved_reviews() -> list[Review]:
    with input_errors_shown():
        return [] if ACCESS.classroom else Reviews().find()
    return []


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
            wanted = st.text_input("Find", placeholder=hint, **kept("find_review")).casefold()
            download(
                "Reviews as CSV", lambda: to_csv(reviews_table(reviews, labels)), "reviews.csv"
            )
        current = (replace(each, label=labels[each.case_digest]) for each in reviews)
        show_reviews([each for each in current if wanted in _words(each).casefold()])


def _words(review: Review) -> str:
    code = code_of(review.case_digest)
    return " ".join([review.label, code, review.reviewer, review.decision, review.note])
