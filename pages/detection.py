"""A detector's boxes, each with a band for how far its edges may be off."""

import pandas as pd
import streamlit as st

from pages.parts.controls.export import export_control
from pages.parts.feedback import input_errors_shown, progress_bar
from pages.parts.pickers.image import pick_photo
from pages.parts.pickers.model import pick_for_task
from pages.parts.results.charts import show_table
from pages.parts.results.strips import show_rows
from uncertainty_core.analysis.score import flagged
from uncertainty_core.figures.content.blocks import Row
from uncertainty_core.figures.content.panels import Style
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.tasks.detection.detector import BANDS, Detector, detect
from uncertainty_core.tasks.detection.figures import NOTE, SIDE, detection_figure, detection_story
from uncertainty_core.text import escape

model: Detector = pick_for_task("boxes", "detection")
with input_errors_shown(ends_page=True):
    about, image = pick_photo(model.spec.about.samples or "people")
    with progress_bar(st.empty(), image.digest) as progress:
        boxes = SERVER.cached(detect, model, image, progress=progress)
figure = detection_figure(model, image, boxes)
boxes = figure.result  # in the pixels of the visitor's file
with st.container(horizontal=True, vertical_alignment="top"):
    with st.container(gap="xsmall"):
        st.header(escape(detection_story(boxes)), anchor=False)
        st.caption(escape(about))
    export_control(figure)

with st.container(width=round(min(1400, 1000 * image.size[1] / image.size[0])), gap="xsmall"):
    show_rows([block for block in figure.blocks if isinstance(block, Row)], Style(), SIDE)
st.caption(NOTE)
if len(boxes):
    marks = flagged(boxes).map({True: ", unfamiliar", False: ""})
    table = {
        "Box": (boxes.index + 1).astype(str) + ". " + boxes["label"] + marks,
        "Detector's score": boxes["score"],
        "Mean band, in pixels": boxes[BANDS[:4]].mean(axis=1),
        "After CLEAR": boxes[BANDS[4:]].mean(axis=1),
        "Latent conflict": boxes["conflict"],
    }
    with st.container(width=1000):
        show_table(pd.DataFrame(table), "{:,.2f}")
