"""From pins to a grid."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from pages.parts.links import kept
from pages.parts.pins import Pin, pins, unpin
from uncertainty_core.backend.catalogue import CATALOGUE
from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.exhibit import Input
from uncertainty_core.markdown import escape
from uncertainty_core.views.maps import Cell, GridView, Shown


def pinned_rows() -> list[tuple[Pin, str]]:
    """The pins in the visitor's order, each with the label for its row."""
    st.subheader("Rows", anchor=False)
    rows = []
    for place, (key, pin) in enumerate(pins().items()):
        with st.container(border=True, gap="xxsmall"):
            # A file's name may name a patient, so it is not offered as a label.
            usual = pin.choice.item.name if pin.choice.source == "sample" else ""
            about = escape(f"{pin.choice.item.name} · {pin.model}")
            label = st.text_input(about, usual, 60, placeholder="No label", **kept(f"row-{key}"))
            with st.container(horizontal=True, gap="small"):
                st.button(
                    "Move up",
                    f"up-{key}",
                    on_click=_raise,
                    args=[key],
                    disabled=not place,
                    type="tertiary",
                )
                st.button("Remove", f"drop-{key}", on_click=unpin, args=[key], type="tertiary")
        rows.append((pin, label))
    return rows


def compose(
    rows: Sequence[tuple[Pin, str]],
    columns: Sequence[Any],
    by_model: bool,
    panels: Sequence[str],
    shown: Shown,
) -> tuple[GridView, list[Model], list[Input]]:
    """``columns`` are the names of models if ``by_model``, and otherwise of methods."""
    names = list(columns) if by_model else list(dict.fromkeys(pin.model for pin, _ in rows))
    models, inputs = [CATALOGUE.model(name) for name in names], list[Input]()

    def cell(pin: Pin, column: Any) -> Cell:
        number = names.index(column if by_model else pin.model)
        source = pin.input_for(models[number])
        if source not in inputs:
            inputs.append(source)
        method = pin.options.method if by_model else column
        if by_model and method == "local" and not models[number].pooling:
            method = "fullgrad"
        options = pin.options_for(models[number], method)
        return Cell(model=number, input=inputs.index(source), options=options)

    cells = tuple(tuple(cell(pin, column) for column in columns) for pin, _ in rows)
    labels = tuple(label for _, label in rows)
    return GridView(rows=cells, labels=labels, panels=tuple(panels), shown=shown), models, inputs


def _raise(key: str) -> None:
    keys = list(pins())
    place = keys.index(key)
    keys.insert(max(0, place - 1), keys.pop(place))
    st.session_state.pins = {each: pins()[each] for each in keys}
