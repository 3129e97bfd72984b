"""A predicted number, its interval before and after CLEAR, and what makes the input unusual."""

from dataclasses import replace

import streamlit as st

from pages.parts.controls.export import export_control
from pages.parts.feedback import input_errors_shown, progress_bar
from pages.parts.glossary import help_for
from pages.parts.pickers.gallery import ANY_MODEL
from pages.parts.pickers.image import pick_photo
from pages.parts.pickers.model import pick_for_task
from pages.parts.pickers.row import pick_row
from pages.parts.results.charts import show_charts
from pages.parts.results.strips import show_rows
from uncertainty_core.figures.content.blocks import Row
from uncertainty_core.figures.content.panels import Style
from uncertainty_core.preprocessing.fitting import stack
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.tasks.regression import figures
from uncertainty_core.tasks.regression.estimate import explain_case
from uncertainty_core.tasks.regression.regressor import Regressor
from uncertainty_core.text import escape

model: Regressor = pick_for_task("number", "regression")
headline, status = st.container(horizontal=True, vertical_alignment="top"), st.empty()
with st.container(horizontal=True, gap="large", key="halves"):
    left, right = st.container(gap="xsmall"), st.container(gap="xsmall")
fitted = None
with left, input_errors_shown(ends_page=True):
    if model.spec.pictures:
        about, image = pick_photo(ANY_MODEL)
        fitted = model.spec.pictures.preprocessing.fit(image)
        one, scanned = stack([fitted]), None
    else:
        about, one, scanned = pick_row(model)
    with progress_bar(status, about) as progress:
        row, drivers = SERVER.cached(explain_case, model, one, progress=progress)
    if model.spec.takes == "images":
        show_rows([Row(figures.driver_panels(one, drivers, row["conflict"]), 2)], Style())

with headline:
    with st.container(gap="xsmall"):
        st.header(
            escape(figures.regression_story(model, row)), anchor=False, help=help_for("Interval")
        )
        st.caption(escape(f"{about} · {figures.findings_note(row)}"))
    figure = figures.regression_figure(model, one, row, drivers, fitted)
    if scanned is not None:
        # Under a name of its own, or the export menu would stay on the one row of the sliders.
        tables = {"rows": scanned, **figure.tables}
        caption = f"{about}. {figure.caption}"
        figure = replace(figure, name="regression-table", tables=tables, caption=caption)
    export_control(figure)
with right:
    show_charts([figures.interval_chart(model, row)], "interval", 170)
    if model.spec.takes == "rows":
        show_charts([figures.driver_chart(model, drivers)], "drivers", 380)
        st.caption(
            "Against a typical row with the same prediction. Bars to the left make it more "
            "ordinary."
        )
