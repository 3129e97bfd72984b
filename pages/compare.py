"""One image under FullGrad, Integrated Gradients and SHAP (UAM figure 6)."""

import streamlit as st

from pages.parts.display import display_controls, download_png
from pages.parts.feedback import input_errors_shown, progress_bar
from pages.parts.image_picker import pick_image
from pages.parts.model_picker import pick_model
from pages.parts.viewer import residual_note, show_maps, show_verdict
from uncertainty_core.analysis.explanation import Findings, Options
from uncertainty_core.attribution import METHODS, MethodName
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.figures.explanations import comparison_plate

COMPARED: dict[MethodName, str] = {
    "fullgrad": "What every layer contributes, for or against.",
    "ig": "What each pixel adds on the way from an empty image to this one.",
    "shap": "What each pixel adds, compared with typical images.",
}

model = pick_model()
with input_errors_shown():
    picked = pick_image(model)
    headline = st.container(gap="xsmall")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            "The opinion is the same in every row; only its place differs.", width="stretch"
        )
        download = st.empty()
        display = display_controls()

    original = picked.original if display.over_original else None
    rows = {}
    with st.container(gap="xsmall"):
        for method, description in COMPARED.items():
            maps, about = st.columns([2.3, 1], gap="medium", vertical_alignment="center")
            about.subheader(METHODS[method].title, anchor=False)
            rows[method] = maps.empty(), about.caption(description), about.empty()

    results: list[Findings] = []
    for method, (slot, note, status) in rows.items():
        with slot.container(), input_errors_shown():
            with progress_bar(status) as progress:
                found = BACKEND.explain(
                    model, picked.image, Options(method=method), progress=progress
                )
            results.append(display.applied_to(found))
            first, last = len(results) == 1, method == list(COMPARED)[-1]
            bars = last or display.style.stretch
            show_maps(results[-1], display.style, f"maps-{method}", first, bars, original)
            note.caption(f"{COMPARED[method]} {residual_note(found)}")
            if first:
                with headline:
                    show_verdict(found, picked.choice, model)
    if results:
        with download:
            download_png(lambda: comparison_plate(results, original), display, "methods")
