"""The visitor's cases, in order of need."""

from collections.abc import Mapping, Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.parts.controls.export import download
from pages.parts.feedback import progress_bar
from pages.parts.mri.reviews import label_field
from pages.parts.mri.views import first_look
from pages.parts.state.visit import work
from pages.parts.widgets import text_button
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.storage.tables import to_csv
from uncertainty_core.inputs.volumes.volume import Volume
from uncertainty_core.progress import renamed
from uncertainty_core.review.case import LESION_RULE, RULE, Case, by_priority, read_case
from uncertainty_core.review.reading import Reading
from uncertainty_core.review.store import Review
from uncertainty_core.review.tables import worklist_table
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.server.uploads import volume_key
from uncertainty_core.text import escape


def source_of_case(case: Case) -> str:
    """For the screen only: a file's name may be the patient's."""
    return work().uploads.sources.get(volume_key(case.volume), "")


def worklist(
    model: Model,
    reviews: Sequence[Review],
    labels: Mapping[str, str],
    bar: DeltaGenerator,
    preview: DeltaGenerator,
) -> Case | None:
    """Score what is new, list the cases in the sidebar, and return the current one."""
    volumes = work().uploads.volumes.values()
    cases = []
    for number, volume in enumerate(volumes, start=1):
        reading = _reading(model, volume, f"case {number} of {len(volumes)}", bar, preview)
        cases.append(Case(volume, reading, labels.get(volume.digest, "")))
    cases = by_priority(cases)
    if not cases:
        return None
    by_key = {volume_key(case.volume): case for case in cases}
    if st.session_state.get("case") not in by_key:
        st.session_state.case = next(iter(by_key))
    table = worklist_table(cases, reviews)
    with st.sidebar:
        st.subheader("Worklist", anchor=False)
        st.caption(LESION_RULE if "outline" in model.spec.gives else RULE)
        with st.container(gap="xsmall", key="worklist"):
            decided = table[["decision", "earlier_decision"]].fillna("").to_numpy()
            for case, (now, earlier) in zip(cases, decided, strict=True):
                _entry(case, now or (earlier and f"{earlier} (of an earlier model)"))
        download("Worklist as CSV", lambda: to_csv(table), "worklist.csv")
        _case_controls(by_key[st.session_state.case])
    return by_key[st.session_state.case]


def _case_controls(case: Case) -> None:
    """The case's label, and the way to close it."""
    own = work()

    def close() -> None:
        closed = volume_key(case.volume)
        own.uploads.remove_volume(closed)
        own.readings = {key: each for key, each in own.readings.items() if key[1] != closed}
        own.outlines = {key: each for key, each in own.outlines.items() if key != closed}

    label_field(case)
    about = "Frees its memory, and removes your outline of it. Its reviews, saved or not, stay."
    text_button("Close case", close, icon=":material/close:", help=about)


def _entry(case: Case, decision: str) -> None:
    reading, key = case.reading, volume_key(case.volume)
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
    model: Model, volume: Volume, name: str, bar: DeltaGenerator, preview: DeltaGenerator
) -> Reading:
    own, key = work(), (model.digest, volume_key(volume))
    if key not in own.readings:
        if "outline" in model.spec.gives and len(volume) > model.batch_size:
            with preview.container():
                first_look(model, volume)
        with progress_bar(bar) as progress:
            report = renamed(progress, f"Reading the slices of {name}")
            own.readings = own.readings | {key: read_case(model, volume, report, SERVER.run)}
    return own.readings[key]
