"""MRI review: a worklist of cases, their slices and maps, and the reviewer's decision."""

import streamlit as st

from pages.parts.feedback import input_errors_shown
from pages.parts.mri import own_files, reviews
from pages.parts.mri.exports import case_exports
from pages.parts.mri.finding import show_answers, show_headline, show_study
from pages.parts.mri.intake import offer_samples, open_uploads, scan_uploader, show_messages
from pages.parts.mri.slice_viewer import navigate, slice_controls
from pages.parts.mri.views import open_on_doubt, show_classified, show_lesions
from pages.parts.mri.worklist import source_of_case, worklist
from pages.parts.pickers.model import pick_mri_model
from pages.parts.results.charts import show_maps
from pages.parts.state import links
from uncertainty_core.figures.content.panels import Style
from uncertainty_core.review.case import Case
from uncertainty_core.text import escape

WELCOME = """
Add a DICOM series, a NIfTI volume or exported slices on the left, as they leave the scanner. Every
slice is read, and the cases that most need a second look come first. To review your own
model, of any organ, add its nnU-Net .npz files with the scan.

Scans stay in this server's memory and are never written to disk. Their file names appear on your
screen, to tell the cases apart, and in no export or saved review.
"""

model = pick_mri_model()
with st.sidebar:
    scan_uploader()
with st.container(gap="xsmall"):
    notices, bar, preview = st.container(), st.empty(), st.empty()
    with notices:
        open_uploads(preview)
        own_files.read_predictions()
        show_messages()
    saved = reviews.saved_reviews()
    labels, study = reviews.current_labels(saved), dict[str, Case]()
    with input_errors_shown():
        study = worklist(model, saved, labels, bar, preview)
    preview.empty()

if not study:
    with st.container(width=720):
        st.header("Which slices need a second look?", anchor=False)
        st.markdown(WELCOME)
        offer_samples(model, horizontal=True)
    reviews.all_reviews(saved, labels, expanded=True)
    links.stop()

with st.sidebar.expander("Samples"):
    offer_samples(model, horizontal=False)
case = study.pop(st.session_state.case)
source, result = source_of_case(case), None
lesions = case.outlined
own = [each for each in saved if each.case_digest == case.volume.digest]
show_headline(case, source)
own_files.offer_attachments(case)
if lesions:
    open_on_doubt(case, lesions)
with st.container(horizontal=True, gap="medium", key="case-body"):
    left, right = st.container(gap="xsmall"), st.container(gap="xsmall")
with right:
    tools = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    with tools:
        display = slice_controls(case)  # here, so that it opens beside the slice and not over it
        if lesions and not lesions.has_no_answer:
            own_files.outline_control(case)
        if case.reading.is_scan:
            own_files.prediction_control(case)
    with st.container(gap="xsmall"):
        if lesions and not lesions.has_no_answer:
            show_answers(case, lesions)
            own_files.show_agreement(case)
        show_study(case, study)
    section = navigate(case)
    reviews.review_form(case, source)
    reviews.show_reviews(own, case.reading.model_digest)
with left:
    if lesions:
        show_lesions(case, lesions, section, display)
    else:
        result = show_classified(model, case, section, display)
with tools, input_errors_shown():
    case_exports(model, case, own, section.index, result)
with st.expander("What the model is given, and technical details" if result else "Details"):
    if result:
        with st.container(width=820):
            show_maps(result, Style(), key="maps-slice")
        st.caption(escape(" ".join(result.image.notes)))
    st.caption(escape(" · ".join(f"{title}: {text}" for title, text in case.facts().items())))
reviews.all_reviews(saved, labels, expanded=False)
