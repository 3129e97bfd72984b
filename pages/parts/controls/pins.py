"""Pinning results, and composing a grid of them for the Figures page."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from pages.parts.state.links import persist
from pages.parts.state.visit import Pin, how_long_work_is_kept, is_edited, work
from pages.parts.widgets import text_button
from uncertainty_core.analysis.explanation import GridCell, GridRequest
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.content.blocks import Input
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.text import escape

MAX_PINS = 8
ACROSS = ("As pinned", "Methods", "Models")


def pins() -> dict[str, Pin]:
    return work().pins


def unpin(*keys: str) -> None:
    work().pins = {key: pin for key, pin in pins().items() if key not in keys}


def pin_button(pin: Pin) -> None:
    def add() -> None:
        work().pins = pins() | {pin.key: pin}

    if pin.key in pins():
        remove = partial(unpin, pin.key)
        st.button("Pinned", on_click=remove, icon=":material/check:", help="Click to unpin.")
    else:
        about = f"Keeps this result for a grid on the Figures page, which takes up to {MAX_PINS}."
        is_full = len(pins()) >= MAX_PINS
        st.button("Pin", on_click=add, disabled=is_full, icon=":material/keep:", help=about)


def pinned_rows(across: str) -> list[tuple[Pin, str]]:
    """A pin for each distinct row, in the visitor's order, with the row's label."""
    st.subheader("Rows", anchor=False)
    groups: dict[str, list[Pin]] = {}
    for pin in pins().values():
        key = pin.key if across == ACROSS[0] else pin.row_key(across == "Models")
        groups.setdefault(key, []).append(pin)
    rows, keys = [], [[pin.key for pin in group] for group in groups.values()]
    for place, (pin, *twins) in enumerate(groups.values()):
        with st.container(border=True, gap="xxsmall"):
            label = _label_field(pin)
            if twins:
                st.caption(f"{len(twins) + 1} pins, which differ only in their column.")
            with st.container(horizontal=True, gap="small"):
                text_button("Move up", _raise, keys, place, key=f"up-{pin.key}", disabled=not place)
                text_button("Remove", unpin, *keys[place], key=f"drop-{pin.key}")
        rows.append((pin, label))
    st.caption(f"Pins are {how_long_work_is_kept()}.")
    return rows


def pick_several(
    label: str, titles: Mapping[str, str], pinned: Iterable[str], **more: Any
) -> list[str]:
    """The visitor's choice among ``titles``, and whatever they have pinned since they made it."""
    state, key, pinned = st.session_state, f"grid-{label}", list(dict.fromkeys(pinned))
    offered = state.get("offered_columns", {})
    chosen = [*state.get(key, []), *(x for x in pinned if x not in offered.get(key, ()))]
    state[key] = [name for name in dict.fromkeys(chosen) if name in titles]
    state.offered_columns = offered | {key: pinned}
    return st.multiselect(
        label, list(titles), format_func=titles.__getitem__, **persist(key), **more
    )


def compose(
    rows: Sequence[tuple[Pin, str]],
    columns: Sequence[Any],
    across: str,
    panels: Sequence[str],
    weighing: dict[str, Any],
) -> tuple[GridRequest, list[Model], list[Input]]:
    """``columns`` are the names of the models or methods ``across``. Empty is the pin's own."""
    by_model = across == "Models"
    names = list(columns) if by_model else list(dict.fromkeys(pin.model for pin, _ in rows))
    models, inputs = [SERVER.catalogue.model(name) for name in names], list[Input]()

    def cell(pin: Pin, column: Any) -> GridCell:
        number = names.index(column if by_model else pin.model)
        source = pin.input_for(models[number])
        if source not in inputs:
            inputs.append(source)
        method = column if across == "Methods" else pin.options.method
        if by_model and method == "local" and not models[number].has_local_opinions:
            method = "fullgrad"
        options = pin.options_for(models[number], method).model_copy(update=weighing)
        return GridCell(model=number, input=inputs.index(source), options=options)

    cells = tuple(tuple(cell(pin, column) for column in columns) for pin, _ in rows)
    labels = tuple(label for _, label in rows)
    return GridRequest(rows=cells, labels=labels, panels=tuple(panels)), models, inputs


def _label_field(pin: Pin) -> str:
    """The label belongs to the browser, as its pin does."""
    own, state, key = work(), st.session_state, f"row-{pin.key}"

    def keep() -> None:
        if is_edited(key, typed := state.get(key)) and typed is not None:
            own.row_labels = own.row_labels | {pin.key: typed}

    keep()  # a click can cancel the callback
    # A file's name may name a patient, so it is not offered as a label.
    usual = pin.choice.item.name if pin.choice.source == "sample" else ""
    label = own.row_labels.get(pin.key, usual)
    if state.get(key) != label:
        state[key] = state[f"{key}-seen"] = label
    about = escape(f"{pin.choice.item.name} · {pin.model}")
    return st.text_input(about, label, 60, key, on_change=keep, placeholder="No label", live=True)


def _raise(rows: list[list[str]], place: int) -> None:
    order = [*rows[: place - 1], rows[place], rows[place - 1], *rows[place + 1 :]]
    work().pins = {key: pins()[key] for row in order for key in row if key in pins()} | pins()
