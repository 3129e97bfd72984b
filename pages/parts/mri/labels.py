"""A case's label, which is saved as it is typed."""

from collections.abc import Sequence

import streamlit as st

from pages.parts.feedback import input_errors_shown
from pages.parts.state.visit import work
from uncertainty_core.front.base import ACCESS
from uncertainty_core.front.review import Case, Labels, Review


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
