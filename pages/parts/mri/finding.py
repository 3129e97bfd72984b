"""What the model says about a case, or why it says nothing."""

from collections.abc import Mapping

import streamlit as st

from pages.parts.feedback import show_warning
from pages.parts.mri.intake import SYNTHETIC
from pages.parts.mri.own_files import GO
from pages.parts.mri.views import show_doubt
from pages.parts.state.visit import work
from pages.parts.widgets import text_button
from uncertainty_core.review.case import Case
from uncertainty_core.review.lesion_reading import LesionReading
from uncertainty_core.review.no_answer import NoAnswer
from uncertainty_core.review.studies import SECOND_OPINIONS, said_by
from uncertainty_core.review.units import TYPED_MM
from uncertainty_core.server.suggest import model_for
from uncertainty_core.server.uploads import volume_key
from uncertainty_core.text import escape


def show_headline(case: Case, source: str) -> None:
    reading = case.reading
    with st.container(gap="xsmall"):
        synthetic = " :violet-badge[Synthetic lesion]" if SYNTHETIC in case.notes else ""
        facts = [source, case.outlined.sequence if case.outlined else ""]
        st.markdown(
            f"**{escape(case.title)}** · {escape(' · '.join(filter(None, facts)))}{synthetic}"
        )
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
    kind, size = reading.finding_title(), reading.unit.spelt(reading.size())
    with st.container(border=True, gap="xsmall", key="answers"):
        with _row("Finding"):
            st.markdown(f"**{kind}.** {escape(reading.about_finding())}")
        with _row("Size"), st.container(gap="xsmall"):
            total = f"**{size}.** " if len(reading.labels) == 1 else ""
            st.markdown(total + escape(reading.about_size()))
            if reading.lesions and (not reading.unit.is_physical or reading.unit.note):
                _spacing_control(case)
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


def _spacing_control(case: Case) -> None:
    own, key = work(), volume_key(case.volume)
    names = ["Between slices", "Between rows", "Between columns"]

    def keep() -> None:
        step, down, across = (st.session_state[f"{name}-{key}"] for name in names)
        if step and down and across:
            own.spacings = own.spacings | {key: (step, down, across)}

    with st.popover("Type the spacing", icon=":material/straighten:", type="tertiary"):
        for name, mm in zip(names, own.spacings.get(key, [None] * 3), strict=True):
            low, high = map(float, TYPED_MM)
            st.number_input(
                f"{name}, in mm", low, high, mm, 0.1, "%g", f"{name}-{key}", on_change=keep
            )
        st.caption("Sizes are in millilitres once all three are given.")


def show_study(case: Case, others: Mapping[str, Case]) -> None:
    """What the study's other series say, by their keys, and the change since the study before."""
    if not (others or case.change):
        return
    with st.container(border=True, gap="xsmall", key="study"):
        if others:
            is_first = case.second_opinions.startswith(SECOND_OPINIONS)
            with _row("Second opinions" if is_first else "Same study"):
                for key, other in others.items():
                    words = escape(said_by(other))
                    text_button(
                        words, st.session_state.update, {"case": key}, key=f"series-{key}", icon=GO
                    )
                if not is_first:
                    st.caption("This series is a second opinion. The first of those answers.")
        if case.change:
            with _row("Change"):
                st.markdown(escape(case.change))
