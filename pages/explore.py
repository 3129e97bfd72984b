"""One image: the verdict, its maps, and its scores."""

import streamlit as st

from pages.parts.display import display_controls, download_png
from pages.parts.feedback import input_errors_shown, progress_bar
from pages.parts.image_picker import pick_image
from pages.parts.model_picker import pick_model
from pages.parts.score_card import show_scores
from pages.parts.viewer import residual_note, show_class_maps, show_maps, show_verdict
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.attribution import METHODS
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.figures.explanations import explanation_plate

LIMITS = """
The model holds **one opinion about the whole image**, and the maps spread it over the pixels by
how much each pixel matters to each class. So when only one class is believed, the vacuity map is
the belief map upside down, and empty background always looks vacuous. The dissonance map is empty
unless at least two classes are believed.
"""

model = pick_model()
with input_errors_shown():
    picked = pick_image(model)
    headline = st.container(gap="xsmall")
    with st.container(horizontal=True, vertical_alignment="center"):
        method = st.segmented_control(
            "Attribution method",
            list(METHODS),
            default="fullgrad",
            required=True,
            format_func=lambda name: METHODS[name].title,
            key="method",
            bind="query-params",
            label_visibility="collapsed",
        )
        status = st.container(width="stretch").empty()
        download = st.empty()
        display = display_controls()  # last, so that it opens over the scores and not the maps

    with progress_bar(status) as progress:
        result = display.applied_to(
            BACKEND.explain(model, picked.image, Options(method=method), progress=progress)
        )
    with headline:
        show_verdict(result, picked.choice, model)
    original = picked.original if display.over_original else None
    with download:
        download_png(lambda: explanation_plate(result, original), display, method)

    with st.container(horizontal=True, gap="medium", key="result"):
        with st.container(key="maps-column"):
            show_maps(result, display.style, key="maps", original=original)
            st.subheader("Evidence for each class", anchor=False)
            show_class_maps(result, display.style)
            with st.expander("What these maps can and cannot say"):
                st.markdown(LIMITS)
                st.caption("Drag across a map to zoom all four; double-click to go back.")
            st.caption(f"{METHODS[method].title}. {residual_note(result)}")
        with st.container(border=True, key="scores-column", gap="xsmall"):
            show_scores(result)
