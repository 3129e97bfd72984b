"""MRI review: a worklist of cases, their slices and maps, and the reviewer's decision."""

import streamlit as st

from pages.parts import links
from pages.parts.feedback import input_errors_shown, show_warning
from pages.parts.model_picker import pick_mri_model
from pages.parts.mri.exports import case_exports, explain_slice, slice_maps
from pages.parts.mri.intake import offer_sample, open_uploads, scan_uploader
from pages.parts.mri.reviews import all_reviews, review_form, saved_reviews, show_reviews
from pages.parts.mri.slice_viewer import MAX_SIDE, navigate, show_slice, view_controls
from pages.parts.mri.worklist import worklist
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

Scans stay in this server's memory and are never written to disk. Nothing about the patient is taken
from them, not even their file names.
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
    case = None
    with input_errors_shown():
        case = worklist(model, reviews)

if case is None:
    with st.container(width=720):
        st.header("Which slices need a second look?", anchor=False)
        st.markdown(WELCOME)
        offer_sample()
    all_reviews(reviews, expanded=True)
    links.stop()

reading, volume = case.reading, case.volume
with st.container(gap="xsmall"):
    st.header(escape(reading.headline()), anchor=False)
    st.markdown(escape(reading.summary()))
    advice = [ATLAS_ADVICE] * (reading.unfamiliar and model.spec.preprocessing.atlas is not None)
    if advice or volume.notes:
        st.caption(escape(" ".join([*advice, *volume.notes])))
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
    review_form(case)
    show_reviews(own, model.digest)
with left:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        overlay = st.toggle("Map", True, **links.kept("overlay"))
        maps = slice_maps(model)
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
            panel = main_panels(result, original)[which]
    show_slice(case, index, view, panel)
    st.markdown(escape(reading.about_slice(index)))
    if panel:
        about = f"{panel.why_empty}." if panel.why_empty else panel.note
        st.caption(escape(f"{panel.title} map. {about}"))

with tools, input_errors_shown():
    case_exports(model, case, [each for each in own if each.model_digest == model.digest], result)
with st.expander("What the model is given, and technical details"):
    if result:
        with st.container(width=820):
            show_maps(result, Style(), key="maps-slice")
        st.caption(escape(" ".join(result.image.notes)))
    st.caption(escape(" · ".join(f"{title}: {text}" for title, text in case.facts().items())))
all_reviews(reviews, expanded=False)
