"""What the model says about a case, or why it says nothing."""

import streamlit as st

from pages.parts.feedback import show_warning
from pages.parts.mri.intake import SYNTHETIC
from pages.parts.mri.lesion_view import show_doubt
from pages.parts.pickers.model import MRI_MODELS
from uncertainty_core.front.base import escape
from uncertainty_core.front.review import Case, LesionReading, NoAnswer


def show_headline(case: Case, source: str) -> None:
    reading = case.reading
    with st.container(gap="xsmall"):
        synthetic = " :violet-badge[Synthetic lesion]" if SYNTHETIC in case.notes else ""
        st.markdown(f"**{escape(case.title)}** · {escape(source)}{synthetic}")
        st.header(escape(reading.headline()), anchor=False)
        if reading.no_answer or not isinstance(reading, LesionReading):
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
            for number, doubt in enumerate(reading.doubts):
                st.button(
                    escape(doubt.words),
                    f"doubt-{number}",
                    on_click=show_doubt,
                    args=(case, doubt),
                    type="tertiary",
                    icon=":material/arrow_forward:",
                )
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
            changes = {"mri_model": MRI_MODELS[0]}
            label = f"Use {MRI_MODELS[0]}"
            st.button(label, on_click=st.session_state.update, args=[changes], type="primary")
