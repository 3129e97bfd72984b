"""Make a figure, or run any job, with a progress bar and a way to cancel it."""

import time
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.parts.state import links
from uncertainty_core.front.base import Progress, escape
from uncertainty_core.front.explaining import FigureRequest
from uncertainty_core.front.figures import ResultFigure
from uncertainty_core.front.images import Input
from uncertainty_core.front.models import Model

R = TypeVar("R")

QUIET_SECONDS = 0.3  # a job that is over sooner shows no bar
SECONDS_BETWEEN_REPORTS = 0.1
REMEMBERED = 50


def show(
    request: FigureRequest[R], model: Model, inputs: Sequence[Input], slot: DeltaGenerator
) -> ResultFigure[R]:
    key = _key(request, model, inputs)
    figure = run(lambda progress: request.make([model], inputs, progress), key, slot)
    st.session_state.done = (hash(key), *st.session_state.get("done", ()))[:REMEMBERED]
    return figure


def is_done(request: FigureRequest[R], model: Model, inputs: Sequence[Input]) -> bool:
    return hash(_key(request, model, inputs)) in st.session_state.get("done", ())


def _key(request: FigureRequest[R], model: Model, inputs: Sequence[Input]) -> Hashable:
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
