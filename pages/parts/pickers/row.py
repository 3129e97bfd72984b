"""Choosing a table's row: with a slider per column, or from an uploaded file."""

import math
from typing import Any

import pandas as pd
import streamlit as st
import torch
from torch import Tensor

from pages.parts.feedback import show_error
from pages.parts.pickers.uploads import drop_zone
from pages.parts.state import links
from pages.parts.state.visit import work
from pages.parts.widgets import text_button
from uncertainty_core.analysis.score import share_unfamiliar
from uncertainty_core.errors import InputError, capture_warnings
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.server.uploads import Upload
from uncertainty_core.tasks.regression.cases import uploaded_cases
from uncertainty_core.tasks.regression.estimate import score_cases, with_inputs
from uncertainty_core.tasks.regression.regressor import Column, Regressor
from uncertainty_core.text import escape, for_visitors

MAX_UPLOAD_BYTES = 20 * 2**20
MAX_SHOWN = 5000


def pick_row(model: Regressor) -> tuple[str, Tensor, pd.DataFrame | None]:
    """What to call it, its ``(1, columns)`` values, and the scored table that it is from."""
    tables = work().tables
    with st.sidebar:
        about = "A CSV or Excel file with the model's columns, in any order."
        drop_zone(
            "Your own table",
            about,
            lambda files: _take(model, files[-1]),
            megabytes=MAX_UPLOAD_BYTES >> 20,
        )
        if model.digest in tables:
            text_button("Remove my table", _forget, model, icon=":material/delete:")
    if error := st.session_state.pop("table_error", None):
        show_error(error)
    if model.digest not in tables:
        return "The values on the sliders", _sliders(model), None
    cases, scores, notes = tables[model.digest]
    flagged = f"{len(scores):,} rows, {share_unfamiliar(scores)}."
    st.markdown(f"{flagged} The most unusual come first; tick one to see it.")
    if notes:
        st.caption(escape(" ".join(map(for_visitors, notes))))
    shown = scores.nlargest(MAX_SHOWN, "ood_score")
    columns = ["row", "true_value", "prediction", "conflict", "unfamiliar"]
    columns = [x for x in columns if x in shown and shown[x].notna().any()]
    picked = st.dataframe(
        shown[columns].rename(columns=lambda name: name.replace("_", " ").capitalize()),
        hide_index=True,
        height=480,
        on_select="rerun",
        selection_mode="single-row",
        key=f"rows-{id(scores)}",
        column_config={
            x: st.column_config.NumberColumn(format="%.2f") for x in ("Prediction", "Conflict")
        },
    ).selection.rows
    index = shown.index[picked[0] if picked else 0]
    one = cases.take(slice(index, index + 1)).inputs(model.spec)
    about = f"Row {cases.names[index]} of {cases.name}"
    return about, one, with_inputs(model, scores, cases.source)


def _forget(model: Regressor) -> None:
    work().tables = {key: each for key, each in work().tables.items() if key != model.digest}


def _take(model: Regressor, upload: Upload) -> None:
    try:
        if len(upload.content) > MAX_UPLOAD_BYTES:
            raise InputError(
                f"{upload.name} is over {MAX_UPLOAD_BYTES >> 20} MB. Use doubtmap scan."
            )
        with capture_warnings() as notes:
            cases = uploaded_cases(model.spec, upload.name, upload.content)
        scored = cases, score_cases(model, cases, run=SERVER.run), notes
        work().tables = work().tables | {model.digest: scored}
    except InputError as error:
        st.session_state.table_error = str(error)


def _sliders(model: Regressor) -> Tensor:
    columns = {f"column-{model.digest[:8]}-{n}": x for n, x in enumerate(model.spec.columns)}
    scales = {key: _scale(column) for key, column in columns.items()}
    typical = {key: usual for key, (_, _, usual, _) in scales.items()}
    unusual = typical | {key: high for key, (_, high, _, _) in list(scales.items())[:2]}
    with st.container(horizontal=True):
        st.button("A typical row", on_click=st.session_state.update, args=[typical])
        about = "Sets the first two values beyond nearly all of the training rows'."
        st.button("An unusual row", on_click=st.session_state.update, args=[unusual], help=about)
    values = []
    with st.container(horizontal=True, gap="medium", key="columns"):
        for n, (key, (low, high, usual, digits)) in enumerate(scales.items()):
            steps: dict[str, Any] = {"step": 10.0**-digits, "format": f"%.{max(0, digits)}f"}
            label = escape(columns[key].name)
            values.append(links.slider(label, low, high, usual, f"x{n}", key, **steps))
    return torch.tensor([values])


def _scale(column: Column) -> tuple[float, float, float, int]:
    """Ends that reach past the training rows, the usual value, and the decimals of a step."""
    span = (column.high - column.low) or abs(column.typical) or 1
    digits = 2 - math.floor(math.log10(span))
    low = max(column.low - span / 2, 0 if column.low >= 0 else -math.inf)
    ends = (round(each, digits) for each in (low, column.high + span / 2, column.typical))
    low, high, usual = map(float, ends)
    return low, high, usual, digits
