"""A sweep's frames, one at a time. All are sent, so scrubbing needs no server."""

from html import escape

import streamlit as st

from pages.parts.component import component
from pages.parts.results.strips import row_html
from pages.parts.state import links
from uncertainty_core.front.explaining import Sweep
from uncertainty_core.front.figures import Row, Style, label_of, main_panels, verdict

FRAME = "frame"
SIDE = 192


def show_frames(sweep: Sweep, style: Style) -> int:
    """Returns the frame that is shown at first."""
    count = len(sweep.frames)
    shown = links.held(FRAME, range(count), 0)
    labels = [f"{label_of(sweep, index)} · {index + 1}/{count}" for index in range(count)]
    _scrubber(labels, list(map(float, sweep.amounts)))
    frames = (
        f"<div{'' if index == shown else ' hidden'}>"
        f"{row_html(Row(list(main_panels(frame).values()), 2), style, SIDE)}"
        f"<p>{escape(verdict(frame))}</p></div>"
        for index, frame in enumerate(sweep.frames)
    )
    st.html(f'<div class="frames">{"".join(frames)}</div>')
    return shown


@st.fragment
def _scrubber(labels: list[str], amounts: list[float]) -> None:
    def chosen() -> None:
        if (index := st.session_state.scrubber.chosen) in range(len(labels)):
            links.revise(FRAME, index, 0)

    data = {"labels": labels, "amounts": amounts, "index": links.held(FRAME, range(len(labels)), 0)}
    component("scrubber")(key="scrubber", data=data, on_chosen_change=chosen)
