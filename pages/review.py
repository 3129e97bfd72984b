"""MRI review: a worklist of cases, their slices and maps, and the reviewer's decision."""

import streamlit as st

from pages.parts import links
from pages.parts.feedback import input_errors_shown, show_warning
from pages.parts.model_picker import pick_mri_model
from pages.parts.mri.exports import case_exports, explain_slice, slice_maps
from pages.parts.mri.intake import offer_sample, open_uploads, scan_uploader
from pages.parts.mri.labels import current_labels
from pages.parts.mri.review_form import review_form
from pages.parts.mri.reviews import all_reviews, saved_reviews, show_reviews
from pages.parts.mri.slice_viewer import MAX_SIDE, navigate, show_slice, view_controls
from pages.parts.mri.worklist import source_of_case, worklist
from pages.parts.viewer import show_maps
from uncertainty_core.figures.map_panels import main_panels
from uncertainty_core.figures.palette import Style
from uncertainty_core.inputs.image import shrink
from uncertainty_core.maps import MAPS
from uncertainty_core.markdown import escape
from uncertainty_core.review.case import NOTICE

WELCOME = """
Add a DICOM series, a NIfTI volume or exported slices on the left. Every slice is scored, and the
cases that most need a second look come first.

Scans stay in this server's memory and are never written to disk. Their file names appear on your
screen, to tell the cases apart, and in no export or saved review.
"""
ATLAS_ADVICE = (
    "The model knows only skull-stripped axial T1 slices of the mid-brain, in atlas space and from "
    "the scanners that it was calibrated on. The manual's MRI review page says what to do."
)

model = pick_mri_model(NOTICE)
with st.sidebar:
    scan_uploader()
with st.container():
    open_uploads()
    reviews = saved_reviews()
    labels, case = current_labels(reviews), None
    with input_errors_shown():
        case = worklist(model, reviews, labels)

if case is None:
    with st.container(width=720):
        st.header("Which slices need a second look?", anchor=False)
        st.markdown(WELCOME)
        offer_sample()
    all_reviews(reviews, labels, expanded=True)
    links.stop()

reading, volume, source = case.reading, case.volume, source_of_case(case)
with st.container(gap="xsmall"):
    st.markdown(f"**{escape(case.title)}** · {escape(source)}")
    st.header(escape(reading.headline()), anchor=False)
    st.markdown(escape(reading.summary()))
    notes = volume.notes
    if reading.unfamiliar and reading.is_scan and model.spec.preprocessing.atlas is not None:
        notes = (ATLAS_ADVICE, *notes)
    if notes:
        st.caption(escape(" ".join(notes)))
    if volume.burned_in:
        show_warning(
            "The header declares text burned into the pixels, which may name the patient. "
            "The report leaves the pictures out."
        )

with st.container(horizontal=True, gap="medium", key="case-body"):
    left, right = st.container(gap="xsmall"), st.container(gap="xsmall")
own = [each for each in reviews if each.case_digest == volume.digest]
with right:
    tools = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    with tools:
        view = view_controls(case)  # here, so that it opens beside the slice and not over it
    index = navigate(case)
    review_form(case, source)
    show_reviews(own, model.digest)
with left:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        overlay = st.toggle("Map", True, **links.kept("overlay"))
        maps = slice_maps(model, answered=not reading.unfamiliar)
        which = st.segmented_control(
            "Which map",
            maps,
            default="conflict" if reading.unfamiliar and "conflict" in maps else "dissonance",
            format_func=lambda name: MAPS[name].quantity.name,
            required=True,
            **links.kept(f"which_map-{len(maps)}-{reading.unfamiliar}"),
            disabled=not overlay,
            label_visibility="collapsed",
        )
    panel = result = None
    with input_errors_shown():
        if overlay:
            result = explain_slice(model, case, index)
            original = shrink(volume.slices[index].pixels, MAX_SIDE)
            panel = main_panels(result, original).get(which)
    show_slice(case, index, view, panel)
    st.markdown(escape(reading.about_slice(index)))
    if panel:
        about = f"{panel.why_empty}." if panel.why_empty else panel.note
        st.caption(escape(f"{panel.title} map. {about}"))
    elif result:
        st.caption("The model gives no answer for this slice, so it has no belief map.")

with tools, input_errors_shown():
    under_model = [each for each in own if each.model_digest == model.digest]
    case_exports(model, case, under_model, index, result)
with st.expander("What the model is given, and technical details"):
    if result:
        with st.container(width=820):
            show_maps(result, Style(), key="maps-slice")
        st.caption(escape(" ".join(result.image.notes)))
    st.caption(escape(" · ".join(f"{title}: {text}" for title, text in case.facts().items())))
all_reviews(reviews, labels, expanded=False)
