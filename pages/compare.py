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
from uncertainty_core.figures.static import comparison_figure

COMPARED: dict[MethodName, str] = {
    "fullgrad": "What every layer contributes. One pass per class.",
    "ig": "What each pixel adds on the way from an empty image to this one.",
    "shap": "What each pixel adds, compared with typical images.",
}

model = pick_model()
with input_errors_shown():
    choice, image = pick_image(model)
    headline = st.container(gap="xsmall")
    with st.container(horizontal=True, vertical_alignment="center"):
        display = display_controls()
        download = st.empty()
        st.caption("The opinion is the same in every row. Only where it is placed differs.")

    # All the slots first, so that no row of the previous image stays up while this one is computed.
    slots = {}
    for method, explanation in COMPARED.items():
        name, maps = st.columns([1, 5], gap="medium")
        name.subheader(METHODS[method].title, anchor=False)
        name.caption(explanation)
        slots[method] = name.empty(), maps.empty()

    results: list[Findings] = []
    for method, (note, slot) in slots.items():
        with slot.container(), input_errors_shown():
            with progress_bar(st.empty()) as progress:
                found = BACKEND.explain(model, image, Options(method=method), progress=progress)
            results.append(display.applied_to(found))
            show_maps(results[-1], display.style, key=f"maps-{method}")
            note.caption(residual_note(found))
            if len(results) == 1:
                with headline:
                    show_verdict(found, choice, model)
    if results:
        with download:
            download_png(lambda: comparison_figure(results, display.style), "methods")
