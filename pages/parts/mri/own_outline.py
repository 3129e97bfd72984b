"""Loading a reviewer's own outline, and how it compares with the model's."""

import streamlit as st

from pages.parts.feedback import show_error
from pages.parts.mri.lesion_view import DISAGREEMENT, map_key
from pages.parts.mri.navigation import go_to
from pages.parts.pickers.uploads import drop_zone
from pages.parts.state.visit import work
from uncertainty_core.front import review
from uncertainty_core.front.base import InputError, escape
from uncertainty_core.front.images import Upload

HELP = "A NIfTI label volume, a DICOM segmentation, or a mask picture for each slice."


def outline_control(case: review.Case) -> None:
    own, key, state = work(), review.volume_key(case.volume), st.session_state

    def take(uploads: list[Upload]) -> None:
        try:
            outline = review.OwnOutline.of(
                *review.read_outline([each.file for each in uploads], case.volume)
            )
        except InputError as error:
            state.outline_errors = {key: str(error)}
        else:
            own.outlines, state.outline_errors = own.outlines | {key: outline}, {}
            state[map_key(case)] = DISAGREEMENT

    def remove() -> None:
        own.outlines = {other: each for other, each in own.outlines.items() if other != key}

    with st.popover("Your outline", icon=":material/draw:"):
        drop_zone(f"An outline of {escape(case.title)}", HELP, take, name=f"outline-{key}")
        st.caption(HELP)
        if key in own.outlines:
            st.button("Remove it", on_click=remove, icon=":material/close:", type="tertiary")


def show_agreement(case: review.Case, reading: review.LesionReading) -> None:
    key = review.volume_key(case.volume)
    if error := st.session_state.get("outline_errors", {}).get(key):
        show_error(error)
    if (outline := work().outlines.get(key)) is None:
        return
    agreement = review.Agreement.of(reading, outline)

    def show_worst(index: int) -> None:
        go_to(case, index)
        st.session_state[map_key(case)] = DISAGREEMENT

    with st.container(border=True, gap=None, key="agreement"):
        st.markdown(f"**Against your outline.** {escape(agreement.words(reading))}")
        if agreement.worst is not None:
            st.button(
                f"The gravest disagreement, on slice {agreement.worst + 1}",
                on_click=show_worst,
                args=(agreement.worst,),
                type="tertiary",
                icon=":material/arrow_forward:",
            )
        if outline.notes:
            st.caption(escape(" ".join(outline.notes)))
