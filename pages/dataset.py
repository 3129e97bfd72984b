"""An audit of the model on a whole data set, or on many uploads."""

from functools import partial

import streamlit as st

from pages.parts.feedback import input_errors_shown, progress_bar, show_notes
from pages.parts.pickers import dataset as picker
from pages.parts.pickers.gallery import samples_for
from pages.parts.pickers.model import pick_model
from pages.parts.pickers.uploads import show_upload_errors, uploaded, uploader
from pages.parts.results.scan import show_scan
from pages.parts.state import links
from uncertainty_core.analysis.score import score_dataset
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.preprocessing.fitting import Fit
from uncertainty_core.server.access import ACCESS
from uncertainty_core.server.jobs import SERVER
from uncertainty_core.tasks.classification.scan import scan_dataset
from uncertainty_core.tasks.protocol import ScoreOptions

UPLOADS, SAMPLES = "Your uploads", "The samples"
SCANNED_UNASKED = 200

model = pick_model()
own = {UPLOADS: uploaded(), SAMPLES: samples_for(model.spec.about.samples)}
with st.sidebar:
    uploader("Your own images")
    sets = [] if ACCESS.classroom else SERVER.catalogue.datasets()
    names = [UPLOADS, *sets, SAMPLES] if own[UPLOADS] else [*sets, SAMPLES]
    # A new upload starts the menu afresh, on the uploads.
    name = picker.pick_dataset(model, names, f"scan-{len(own[UPLOADS])}", usual=not own[UPLOADS])
    part_slot = st.empty()
    with st.expander("More data"):
        picker.offer_downloads(model)

st.header("Can the model be left alone with this data?", anchor=False)
with st.container():
    show_upload_errors()

with input_errors_shown():
    choices = {choice.item: choice for choice in own.get(name, [])}
    with st.spinner("Reading the data set…"):
        data = Dataset(name, tuple(choices)) if choices else SERVER.catalogue.dataset(name)
    splits = [split for split in ("test", "val", "train") if data.part(split)]
    part = "all"
    if splits:
        part = part_slot.selectbox("Split", [*splits, "all"], **links.persist(f"split-{name}"))
    if part != "all":
        data = data.of(item for item in data.items if item.split == part)

    fit: Fit = "auto" if name == UPLOADS else "resize"
    key = (model.digest, name, part, tuple(choice.id for choice in choices.values()))
    if st.session_state.get("scan", (None,))[0] != key:
        slot = st.empty()
        if len(data) > SCANNED_UNASKED and not slot.button(
            f"Score {len(data):,} images", type="primary"
        ):
            st.caption(
                "An audit: when a person should take over, which labels look wrong, what the model "
                "has never seen, and what each class rests on."
            )
            show_notes(data.notes)
            links.stop()
        with progress_bar(slot) as progress:
            options = ScoreOptions(fit, scorer=partial(score_dataset, run=SERVER.run))
            scan = scan_dataset(model, data, options, progress)
        st.session_state.scan = key, scan, choices
    _, scan, choices = st.session_state.scan
    scored = scan(picker.in_distribution_override(model, name))
    show_scan(
        model, scored, name, fit, lambda item: choices.get(item) or picker.data_choice(name, item)
    )
