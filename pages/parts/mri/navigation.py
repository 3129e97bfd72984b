"""Moving through a case: the plane, the cut, and the strip chart."""

import streamlit as st

from pages.parts.results.charts import show_chart
from pages.parts.state.visit import remember
from uncertainty_core.front import review

_ORDER = "Unfamiliar slices first, then by dissonance plus vacuity."


def navigate(case: review.Case) -> review.Section:
    """The strip chart, and for a classifier the jumps. Returns the current cut."""
    state, volume, order = st.session_state, case.volume, case.reading.by_doubt()
    has_planes = isinstance(case.reading, review.LesionReading)
    plane: review.Orientation = state.get(plane_key(case), "axial") if has_planes else "axial"
    index = state.setdefault(_key(case, "axial"), order[0] + 1) - 1
    if len(volume) > 1 or not has_planes:
        chart, height = review.strip_chart(case.reading, index), 170 if has_planes else 220
        show_chart(chart, "strip", height, on_click=lambda x: go_to(case, round(x) - 1))
    if len(volume) > 1 and not has_planes:
        with st.container(horizontal=True):
            st.button("Most doubtful", on_click=go_to, args=(case, order[0]), help=_ORDER)
            later = order[(order.index(index) + 1) % len(order)] if index in order else order[0]
            st.button("Next", on_click=go_to, args=(case, later), help="The next most doubtful.")
    return current_section(case, plane)


def current_section(case: review.Case, plane: review.Orientation) -> review.Section:
    number = st.session_state.setdefault(
        _key(case, plane), max(1, review.extent(case.volume, plane) // 2)
    )
    remember(_key(case, plane))
    return review.Section(case.volume, plane, number - 1)


def go_to(case: review.Case, index: int, centre: tuple[int, int] | None = None) -> None:
    """Show that axial slice, and bring the other two planes through ``centre``."""
    st.session_state[plane_key(case)] = "axial"
    move(case, "axial", index)
    if centre:
        move(case, "coronal", centre[0])
        move(case, "sagittal", centre[1])


def move(case: review.Case, plane: review.Orientation, index: object) -> None:
    if isinstance(index, int):
        st.session_state[_key(case, plane)] = min(
            max(index + 1, 1), review.extent(case.volume, plane)
        )


def plane_key(case: review.Case) -> str:
    return f"plane-{key_of_case(case)}"


def key_of_case(case: review.Case) -> str:
    """The same voxels under another header may have another number of rows and columns."""
    return "{}-{}-{}".format(case.code, *case.volume.size)


def _key(case: review.Case, plane: review.Orientation) -> str:
    return f"{plane}-{key_of_case(case)}"
