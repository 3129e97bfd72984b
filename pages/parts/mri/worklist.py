"""The visitor's cases, in order of need."""

from collections.abc import Mapping, Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.parts.controls.downloads import download
from pages.parts.feedback import progress_bar
from pages.parts.mri.labels import label_field
from pages.parts.mri.lesion_view import first_look
from pages.parts.state.visit import work
from uncertainty_core.front import review
from uncertainty_core.front.base import escape, renamed
from uncertainty_core.front.figures import to_csv
from uncertainty_core.front.models import Model


def source_of_case(case: review.Case) -> str:
    """For the screen only: a file's name may be the patient's."""
    return work().uploads.sources.get(review.volume_key(case.volume), "")


def worklist(
    model: Model,
    reviews: Sequence[review.Review],
    labels: Mapping[str, str],
    bar: DeltaGenerator,
    preview: DeltaGenerator,
) -> review.Case | None:
    """Score what is new, list the cases in the sidebar, and return the current one."""
    volumes = work().uploads.volumes.values()
    cases = review.by_need(
        review.Case(
            each,
            _reading(model, each, f"case {n} of {len(volumes)}", bar, preview),
            labels.get(each.digest, ""),
        )
        for n, each in enumerate(volumes, start=1)
    )
    if not cases:
        return None
    by_key = {review.volume_key(case.volume): case for case in cases}
    if st.session_state.get("case") not in by_key:
        st.session_state.case = next(iter(by_key))
    table = review.worklist_table(cases, reviews)
    with st.sidebar:
        st.subheader("Worklist", anchor=False)
        st.caption(review.LESION_RULE if model.finds_lesions else review.RULE)
        with st.container(gap="xsmall", key="worklist"):
            decided = table[["decision", "earlier_decision"]].fillna("").to_numpy()
            for case, (now, earlier) in zip(cases, decided, strict=True):
                _entry(case, now or (earlier and f"{earlier} (of an earlier model)"))
        download("Worklist as CSV", lambda: to_csv(table), "worklist.csv")
        _case_controls(by_key[st.session_state.case])
    return by_key[st.session_state.case]


def _case_controls(case: review.Case) -> None:
    """The case's label, and the way to close it."""
    own = work()

    def close() -> None:
        closed = review.volume_key(case.volume)
        own.uploads.remove_volume(closed)
        own.readings = {key: each for key, each in own.readings.items() if key[1] != closed}
        own.outlines = {key: each for key, each in own.outlines.items() if key != closed}

    label_field(case)
    st.button(
        "Close case",
        on_click=close,
        icon=":material/close:",
        type="tertiary",
        help="Frees its memory, and removes your outline of it. Its reviews, saved or not, stay.",
    )


def _entry(case: review.Case, decision: str) -> None:
    reading, key = case.reading, review.volume_key(case.volume)
    current = key == st.session_state.case
    if work().drafts.get(case.volume.digest):
        decision = f"{decision}, unsaved changes" if decision else "review not saved"
    st.button(
        f"**{escape(case.title)}**  \n:small[{escape(source_of_case(case))}]  \n"
        f"{reading.status()}, {decision or 'not reviewed'}",
        key=f"case-{key}",
        on_click=st.session_state.update,
        args=[{"case": key}],
        type="primary" if current else "secondary",
        icon=":material/arrow_right:" if current else None,
        width="stretch",
    )


def _reading(
    model: Model, volume: review.Volume, name: str, bar: DeltaGenerator, preview: DeltaGenerator
) -> review.Reading:
    own, key = work(), (model.digest, review.volume_key(volume))
    if key not in own.readings:
        if model.finds_lesions and len(volume) > model.batch_size:
            with preview.container():
                first_look(model, volume)
        with progress_bar(bar) as progress:
            report = renamed(progress, f"Reading the slices of {name}")
            own.readings = own.readings | {key: review.read_case(model, volume, report)}
    return own.readings[key]
