"""One image under local opinions, FullGrad, Integrated Gradients and SHAP."""

import streamlit as st

from pages.parts.controls.options import options_controls
from pages.parts.feedback import compute_figure, input_errors_shown
from pages.parts.image_page import ImagePage
from pages.parts.results.charts import residual_note, show_maps
from uncertainty_core.analysis.explanation import CompareRequest, ExplainRequest, Options
from uncertainty_core.attribution import METHODS, MethodName
from uncertainty_core.figures.content.explanations import labelled_rows
from uncertainty_core.figures.content.words import verdict

page = ImagePage(original="Lay the maps over the original")
compared: list[MethodName] = ["fullgrad", "ig", "shap"]
if page.model.has_local_opinions:
    compared.insert(0, "local")
with page.tools:
    asked = options_controls(page.model, compared, **page.weighing)
    st.markdown("The image's opinion is the same in every row; only its place differs.")
rows = []
with st.container(gap="xsmall"):
    for name in compared:
        with st.container(horizontal=True, key=f"method-{name}"):
            maps, about = st.container(), st.container(gap="xxsmall")
        about.subheader(METHODS[name].title, anchor=False)
        shows = f"{METHODS[name].shows.capitalize()}."
        rows.append((maps.empty(), about.caption(shows), shows, about.empty()))

done: list[Options] = []  # a row at a time: the quick need not wait for the slow
for options, row, (titles, bars) in zip(asked, rows, labelled_rows(asked), strict=True):
    slot, note, shows, status = row
    with slot.container(gap="xxsmall"), input_errors_shown():
        request = ExplainRequest(options=options)
        result = compute_figure(request, [page.model], [page.input], status).result
        if not done:
            page.headline(verdict(result))
        original, key = page.input.ground(page.display.over_original), f"maps-{options.method}"
        show_maps(result, page.style, key, titles, bars or page.style.stretch, original)
        note.caption(f"{shows} {residual_note(result)}")
        done.append(options)
if done:
    comparison = CompareRequest(options=tuple(done), over_original=page.display.over_original)
    page.offer_export(page.compute(comparison))
