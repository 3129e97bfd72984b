"""The visitor's cases, in order of need."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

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
from uncertainty_core.review.case import LESION_RULE, RULE, Case, priority_of, read_case
from uncertainty_core.review.lesion_reading import LesionReading
from uncertainty_core.review.reading import Reading
from uncertainty_core.review.store import Review
from uncertainty_core.review.studies import Filing, as_study, by_patient
from uncertainty_core.review.tables import worklist_table
from uncertainty_core.review.units import typed_unit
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
) -> dict[str, Case]:
    """Score what is new, list the cases in the sidebar, and return the current study's."""
    own, by_key = work(), dict[str, Case]()
    volumes = own.uploads.volumes
    for number, (key, volume) in enumerate(volumes.items(), start=1):
        name = f"case {number} of {len(volumes)}"
        reading = own.uploads.predictions.get(key) or _reading(model, volume, name, bar, preview)
        if key in own.spacings and isinstance(reading, LesionReading):
            reading = replace(reading, unit=typed_unit(volume, own.spacings[key]))
        label = labels.get(volume.digest, "")
        by_key[key] = Case(volume, reading, label, own_outline=own.outlines.get(key))
    filings = {key: _filing(key, volume) for key, volume in volumes.items()}
    studies = list[dict[str, Case]]()
    for patient in by_patient(filings):
        earlier = None
        for keys in patient:
            studies.append(as_study({key: by_key[key] for key in keys}, earlier))
            earlier = next(iter(studies[-1].values()))
    if not studies:
        return {}
    studies.sort(key=lambda study: priority_of(next(iter(study.values()))))
    cases = [next(iter(study.values())) for study in studies]
    if st.session_state.get("case") not in by_key:
        st.session_state.case = next(iter(studies[0]))
    table = worklist_table(cases, reviews)
    with st.sidebar:
        st.subheader("Worklist", anchor=False)
        st.caption(LESION_RULE if "outline" in model.spec.gives else RULE)
        with st.container(gap="xsmall", key="worklist"):
            decided = table[["decision", "earlier_decision"]].fillna("").to_numpy()
            for study, (now, before) in zip(studies, decided, strict=True):
                _entry(study, now or (before and f"{before} (of an earlier model)"))
        download("Worklist as CSV", lambda: to_csv(table), "worklist.csv")
        if len(by_key) > 1:
            _filing_control(st.session_state.case, by_key, filings)
        _case_controls(by_key[st.session_state.case])
    return next(study for study in studies if st.session_state.case in study)


def _filing(key: str, volume: Volume) -> Filing:
    said = work().filings.get(key)
    return said[1] if said else Filing.of(volume, key)


def _filing_control(key: str, cases: Mapping[str, Case], filings: Mapping[str, Filing]) -> None:
    own, widget = work(), f"filing-{key}"
    choices = {
        "header": ("As its header says", Filing.of(cases[key].volume, key)),
        "alone": ("No other case", Filing(key, key)),
    }
    for other, case in cases.items():
        if other != key:
            name = f"{case.title}, {source_of_case(case)}"
            choices[f"same {other}"] = f"The study of {name}", filings[other]
            choices[f"after {other}"] = (
                f"A later study than {name}",
                filings[other].followed_by(key),
            )

    def keep() -> None:
        chosen = st.session_state[widget]
        own.filings = own.filings | {key: (chosen, choices[chosen][1])}

    said = own.filings.get(key, ("header",))[0]
    st.selectbox(
        "Belongs with",
        choices,
        list(choices).index(said) if said in choices else 0,
        lambda each: choices[each][0],
        widget,
        "A study's best sequence answers, and two studies of one patient are compared.",
        keep,
    )


def _case_controls(case: Case) -> None:
    """The case's label, and the way to close it."""
    own = work()

    def close() -> None:
        closed = volume_key(case.volume)
        own.uploads.remove_volume(closed)
        own.readings = {key: each for key, each in own.readings.items() if key[1] != closed}
        own.filings = {key: each for key, each in own.filings.items() if key != closed}
        own.outlines = {key: each for key, each in own.outlines.items() if key != closed}

    label_field(case)
    about = "Frees its memory, and removes your outline of it. Its reviews, saved or not, stay."
    text_button("Close case", close, icon=":material/close:", help=about)


def _entry(study: Mapping[str, Case], decision: str) -> None:
    key, case = next(iter(study.items()))
    reading, current = case.reading, st.session_state.case in study
    more = f", and {len(study) - 1} more series" if len(study) > 1 else ""
    if work().drafts.get(case.volume.digest):
        decision = f"{decision}, unsaved changes" if decision else "review not saved"
    st.button(
        f"**{escape(case.title)}**  \n:small[{escape(source_of_case(case))}{more}]  \n"
        f"{escape(reading.status())}, {decision or 'not reviewed'}",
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
