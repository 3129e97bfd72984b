"""What the model says about a case, or why it says nothing, and how one's own outline compares."""

import streamlit as st

from pages.parts.feedback import show_error, show_warning
from pages.parts.mri.intake import SYNTHETIC
from pages.parts.mri.slice_viewer import go_to, state_key
from pages.parts.mri.views import DISAGREEMENT, show_doubt
from pages.parts.pickers.uploads import drop_zone
from pages.parts.state.visit import work
from pages.parts.widgets import text_button
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.outlines.read import read_outline
from uncertainty_core.review.case import Case
from uncertainty_core.review.lesion_reading import LesionReading
from uncertainty_core.review.no_answer import NoAnswer
from uncertainty_core.review.own_outline import Agreement, OwnOutline
from uncertainty_core.server.suggest import model_for
from uncertainty_core.server.uploads import Upload, volume_key
from uncertainty_core.text import escape

GO = ":material/arrow_forward:"
HELP = "A NIfTI label volume, a DICOM segmentation, or a mask picture for each slice."


def show_headline(case: Case, source: str) -> None:
    reading = case.reading
    with st.container(gap="xsmall"):
        synthetic = " :violet-badge[Synthetic lesion]" if SYNTHETIC in case.notes else ""
        st.markdown(f"**{escape(case.title)}** · {escape(source)}{synthetic}")
        st.header(escape(reading.headline()), anchor=False)
        if reading.no_answer or not case.outlined:
            st.markdown(escape(reading.summary()))
        if reading.no_answer:
            _next_step(reading.no_answer)
        if case.notes:
            st.caption(escape(" ".join(case.notes)))
        if case.volume.burned_in:
            show_warning(
                "The header declares text burned into the pixels, which may name the patient. "
                "Exports leave the pictures out, unless you ask for them."
            )


def show_answers(case: Case, reading: LesionReading) -> None:
    """Is there a finding, how large is it, and where should a person look twice?"""
    kind, size = reading.finding, reading.unit.spelt(reading.size())
    with st.container(border=True, gap="xsmall", key="answers"):
        with _row("Finding"):
            st.markdown(f"**{kind.capitalize()}.** {escape(reading.about_finding())}")
        with _row("Size"):
            st.markdown(f"{f'**{size}.** ' if reading.lesions else ''}{reading.about_size()}")
        with _row("Look twice"):
            for n, doubt in enumerate(reading.doubts):
                text_button(escape(doubt.words), show_doubt, case, doubt, key=f"doubt-{n}", icon=GO)
            if not reading.doubts:
                st.markdown("No place stands out.")
            st.caption(reading.familiarity())


def _row(question: str) -> st.delta_generator.DeltaGenerator:
    with st.container(horizontal=True, gap="xsmall"):
        st.caption(question, width=84)
        return st.container(gap=None)


def _next_step(why: NoAnswer) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        link = f"[More in the manual](manual?chapter=mri-review#{why.section})"
        st.markdown(f"**Next:** {escape(why.step)} {link}")
        if why.cause == "whole head":
            name = model_for("heads")
            label, changes = f"Use {name}", {"mri_model": name}
            st.button(label, on_click=st.session_state.update, args=[changes], type="primary")


def outline_control(case: Case) -> None:
    own, key, state = work(), volume_key(case.volume), st.session_state

    def take(uploads: list[Upload]) -> None:
        try:
            outline = OwnOutline.of(*read_outline([each.file for each in uploads], case.volume))
        except InputError as error:
            state.outline_errors = {key: str(error)}
        else:
            own.outlines, state.outline_errors = own.outlines | {key: outline}, {}
            state[state_key(case, "map")] = DISAGREEMENT

    def remove() -> None:
        own.outlines = {other: each for other, each in own.outlines.items() if other != key}

    with st.popover("Your outline", icon=":material/draw:"):
        drop_zone(f"An outline of {escape(case.title)}", HELP, take, name=f"outline-{key}")
        st.caption(HELP)
        if key in own.outlines:
            text_button("Remove it", remove, icon=":material/close:")


def show_agreement(case: Case, reading: LesionReading) -> None:
    key = volume_key(case.volume)
    if error := st.session_state.get("outline_errors", {}).get(key):
        show_error(error)
    if (outline := work().outlines.get(key)) is None:
        return
    agreement = Agreement.of(reading, outline)

    def show_worst(index: int) -> None:
        go_to(case, index)
        st.session_state[state_key(case, "map")] = DISAGREEMENT

    with st.container(border=True, gap=None, key="agreement"):
        st.markdown(f"**Against your outline.** {escape(agreement.words(reading))}")
        if agreement.worst is not None:
            label = f"The gravest disagreement, on slice {agreement.worst + 1}"
            text_button(label, show_worst, agreement.worst, icon=GO)
        if outline.notes:
            st.caption(escape(" ".join(outline.notes)))
