"""Tell the visitor what is going on: errors, notes, and a job's progress with a way to stop it."""

import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.parts.state import links
from uncertainty_core.analysis.explanation import Request
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError
from uncertainty_core.figures.content.blocks import Input, ResultFigure
from uncertainty_core.figures.requests import make_figure
from uncertainty_core.progress import Progress
from uncertainty_core.server.jobs import SERVER, Busy
from uncertainty_core.text import escape, for_visitors

MAX_NOTES = 50
QUIET_SECONDS = 0.3  # a job that can be cancelled and is over sooner shows no bar
SECONDS_BETWEEN_REPORTS = 0.5  # under 0.3, React never gets to show the widgets of a new page
REMEMBERED_REQUESTS = 50

R = TypeVar("R")


def show_error(message: str) -> None:
    st.error(escape(for_visitors(message)), icon=":material/error:")


def show_warning(message: str) -> None:
    st.warning(escape(for_visitors(message)), icon=":material/warning:")


def show_notes(notes: Sequence[str]) -> None:
    """What was left out, merged or renamed on the way."""
    if notes:
        with st.expander(f"{len(notes):,} to note", len(notes) <= 2):
            st.caption("\n\n".join(escape(for_visitors(x)) for x in notes[:MAX_NOTES]))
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
def progress_bar(slot: DeltaGenerator, job: Hashable = None) -> Iterator[Progress]:
    """A bar in ``slot`` while the block runs, with a Cancel button if ``job`` names the work.

    Streamlit interrupts a script at its next drawing call, so any click stops a job at its next
    report. Cancelling only keeps the new run from starting it again: the page ends here instead.
    """
    state = st.session_state
    if job and state.get("cancelled") == job:
        with slot.container(horizontal=True, vertical_alignment="center"):
            st.markdown("Cancelled.")
            st.button("Run again", on_click=state.pop, args=["cancelled"], icon=":material/replay:")
        links.stop()

    due, bar = time.monotonic() + QUIET_SECONDS * bool(job), None if job else slot

    def report(stage: str, done: float) -> None:
        nonlocal due, bar
        if time.monotonic() < due:
            state.get("cancelled")  # Streamlit may interrupt here too
            return
        if bar is None:
            with slot.container(horizontal=True, vertical_alignment="center"):
                bar = st.container(width="stretch").empty()
                cancel = partial(state.update, cancelled=job)
                st.button("Cancel", f"cancel-{hash(job)}", on_click=cancel)
        bar.progress(min(done, 1.0), f"{escape(stage)}: {done:.0%}")
        due = time.monotonic() + SECONDS_BETWEEN_REPORTS

    try:
        yield report
    except Exception:  # Streamlit's own interruptions are no Exceptions, and must not draw
        slot.empty()
        raise
    slot.empty()


def compute_figure(
    request: Request[R], models: Sequence[Model], inputs: Sequence[Input], slot: DeltaGenerator
) -> ResultFigure[R]:
    """Through the server's queue and cache, with a progress bar in ``slot``."""
    job, state = _job(request, models, inputs), st.session_state
    with progress_bar(slot, job) as progress:
        figure = make_figure(request, models, inputs, progress, SERVER.cached)
    state.computed = (hash(job), *state.get("computed", ()))[:REMEMBERED_REQUESTS]
    return figure


def was_computed(request: Request[R], models: Sequence[Model], inputs: Sequence[Input]) -> bool:
    """Lately and for this tab, so that it is likely to be in the cache."""
    return hash(_job(request, models, inputs)) in st.session_state.get("computed", ())


def was_cancelled(request: Request[R], models: Sequence[Model], inputs: Sequence[Input]) -> bool:
    return bool(st.session_state.get("cancelled") == _job(request, models, inputs))


def _job(request: Request[R], models: Sequence[Model], inputs: Sequence[Input]) -> Hashable:
    return request, *(model.digest for model in models), *(each.image.digest for each in inputs)
