"""Tell the visitor what is going on, with their own text shown as text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.parts.state import links
from uncertainty_core.front.base import InputError, Progress, escape
from uncertainty_core.front.models import Busy

MAX_NOTES = 50


def show_error(message: str) -> None:
    st.error(escape(message), icon=":material/error:")


def show_warning(message: str) -> None:
    st.warning(escape(message), icon=":material/warning:")


def show_notes(notes: Sequence[str]) -> None:
    """What was left out, merged or renamed on the way."""
    if notes:
        with st.expander(f"{len(notes):,} to note", len(notes) <= 2):
            st.caption("\n\n".join(map(escape, notes[:MAX_NOTES])))
            if len(notes) > MAX_NOTES:
                st.caption(f"These are the first {MAX_NOTES}. `doubtmap scan` prints them all.")


@contextmanager
def input_errors_shown(ends_page: bool = False) -> Iterator[None]:
    """End the block with a message on bad input, and as a rule carry on with the page."""
    try:
        yield
    except InputError as error:
        show_error(str(error))
        if isinstance(error, Busy):
            st.button("Try again", f"again-{id(error)}", icon=":material/replay:")
        if ends_page:
            links.stop()


@contextmanager
def progress_bar(slot: DeltaGenerator) -> Iterator[Progress]:
    """A bar in ``slot`` while the block runs.

    Streamlit interrupts a script at its next drawing call, so a visitor who changes their mind
    cancels the job at its next report.
    """

    def report(stage: str, done: float) -> None:
        slot.progress(min(done, 1.0), f"{escape(stage)}: {done:.0%}")

    try:
        yield report
    except InputError:
        slot.empty()
        raise
    slot.empty()
