"""The visitor's cases, in order of need."""

from collections.abc import Sequence

import streamlit as st

from pages.parts.downloads import download
from pages.parts.feedback import progress_bar
from pages.parts.mri.intake import dismiss_messages
from pages.parts.visit import work
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.spreadsheet import to_csv
from uncertainty_core.inputs.volume import Volume
from uncertainty_core.markdown import escape
from uncertainty_core.progress import renamed
from uncertainty_core.review.case import RULE, Case, Reading, by_need, read_case
from uncertainty_core.review.report import worklist_table
from uncertainty_core.review.store import Review


def worklist(model: Model, reviews: Sequence[Review]) -> Case | None:
    """Score what is new, list the cases in the sidebar, and return the current one."""
    known = {each.case_digest: each.label for each in reversed(reviews)} | work().labels
    volumes = work().uploads.volumes
    cases = by_need(
        Case(volume, _reading(model, volume, f"case {n} of {len(volumes)}"), known.get(digest, ""))
        for n, (digest, volume) in enumerate(volumes.items(), start=1)
    )
    if not cases:
        return None
    by_digest = {case.volume.digest: case for case in cases}
    if st.session_state.get("case") not in by_digest:
        st.session_state.case = cases[0].volume.digest
    table = worklist_table(cases, reviews)
    with st.sidebar:
        st.subheader("Worklist", anchor=False)
        st.caption(RULE)
        with st.container(gap="xsmall", key="worklist"):
            for case, decision in zip(cases, table["decision"].fillna(""), strict=True):
                _entry(case, decision)
        download("Worklist as CSV", lambda: to_csv(table), "worklist.csv")
        _case_controls(by_digest[st.session_state.case])
    return by_digest[st.session_state.case]


def _case_controls(case: Case) -> None:
    """The case's label, and the way to close it."""
    digest, key = case.volume.digest, f"label-{case.code}"

    def relabel() -> None:
        work().labels = work().labels | {digest: st.session_state[key].strip()}

    st.text_input(
        f"Label for case {case.code}",
        case.label,
        max_chars=80,
        key=key,
        on_change=relabel,
        placeholder="A study number, say",
        help="It goes into saved reviews and exports, so do not type the patient's name.",
    )
    st.button(
        "Close case",
        on_click=work().uploads.remove_volume,
        args=[digest],
        icon=":material/close:",
        type="tertiary",
        help="Frees its memory. Its saved reviews stay.",
    )


def _entry(case: Case, decision: str) -> None:
    def choose() -> None:
        st.session_state.case = case.volume.digest
        dismiss_messages()

    reading, current = case.reading, case.volume.digest == st.session_state.case
    status = "unfamiliar" if reading.unfamiliar else f"doubt {reading.doubt:.2f}"
    st.button(
        f"**{escape(case.title)}**  \n{status}, {decision or 'not reviewed'}",
        key=f"case-{case.volume.digest}",
        on_click=choose,
        type="primary" if current else "secondary",
        icon=":material/arrow_right:" if current else None,
        width="stretch",
    )


def _reading(model: Model, volume: Volume, name: str) -> Reading:
    own, key = work(), (model.digest, volume.digest)
    if key not in own.readings:
        with progress_bar(st.empty()) as progress:
            report = renamed(progress, f"Scoring the slices of {name}")
            own.readings = own.readings | {key: read_case(model, volume, report, BACKEND.run)}
    return own.readings[key]
