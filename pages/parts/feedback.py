"""Tell the visitor what is going on: errors, notes, and a job's progress with a way to stop it."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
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
from uncertainty_core.text import escape

MAX_NOTES = 50

QUIET_SECONDS = 0.3  # a job that is over sooner shows no bar
SECONDS_BETWEEN_REPORTS = 0.1
REMEMBERED = 50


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


R = TypeVar("R")


def show(
    request: Request[R], model: Model, inputs: Sequence[Input], slot: DeltaGenerator
) -> ResultFigure[R]:
    key = _key(request, model, inputs)
    figure = run(
        lambda progress: make_figure(request, [model], inputs, progress, SERVER.cached), key, slot
    )
    st.session_state.done = (hash(key), *st.session_state.get("done", ()))[:REMEMBERED]
    return figure


def is_done(request: Request[R], model: Model, inputs: Sequence[Input]) -> bool:
    return hash(_key(request, model, inputs)) in st.session_state.get("done", ())


def _key(request: Request[R], model: Model, inputs: Sequence[Input]) -> Hashable:
    return request, model.digest, *(each.image.digest for each in inputs)


def run(job: Callable[[Progress], R], key: Hashable, slot: DeltaGenerator) -> R:
    """``job``'s result; but if the job that ``key`` names was cancelled, the page ends here.

    Streamlit interrupts a script at its next drawing call, so any click stops a job at its next
    report. Cancelling only keeps the new run from starting it again.
    """
    state = st.session_state
    if state.get("cancelled") == key:
        with slot.container(horizontal=True, vertical_alignment="center"):
            st.markdown("Cancelled.")
            st.button("Run again", on_click=state.pop, args=["cancelled"], icon=":material/replay:")
        links.stop()

    due, bar = time.monotonic() + QUIET_SECONDS, None

    def report(stage: str, done: float) -> None:
        nonlocal due, bar
        if time.monotonic() < due:
            return
        if bar is None:
            with slot.container(horizontal=True, vertical_alignment="center"):
                bar = st.container(width="stretch").empty()
                st.button(
                    "Cancel",
                    f"cancel-{hash(key)}",
                    on_click=state.update,
                    args=[{"cancelled": key}],
                )
        bar.progress(min(done, 1.0), f"{escape(stage)}: {done:.0%}")
        due = time.monotonic() + SECONDS_BETWEEN_REPORTS

    try:
        result = job(report)
    except Exception:  # Streamlit's own interruptions are no Exceptions, and must not draw
        slot.empty()
        raise
    slot.empty()
    return result
