"""Dropped files: a choice where they hold several series or frames, and what became of each."""

from dataclasses import replace
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.parts.feedback import show_error
from pages.parts.mri.slice_viewer import show_preview
from pages.parts.pickers.gallery import FOLDER
from pages.parts.pickers.uploads import drop_zone, show_file_errors
from pages.parts.state.links import persist
from pages.parts.state.visit import work
from pages.parts.widgets import text_button
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.volumes.read import read_volume
from uncertainty_core.review.sections import Section
from uncertainty_core.server.intake import MAX_OFFERED, Intake, source_of, suggested
from uncertainty_core.server.uploads import UploadBatch
from uncertainty_core.text import escape

HELP = (
    "A DICOM series (its files, folder or zip), NIfTI files, or exported slices. Pictures of one "
    "size and name form one case. Add nnU-Net's .npz files to review your own model."
)
SCROLL_UP = "document.querySelector('[data-testid=stMain]').scrollTo({top: 0})"
SYNTHETIC = "The lesion is synthetic: it was painted into the scan of a healthy head."
HEADS = {  # each button's source and file
    "Try a healthy head": ("Colin 27", "colin27"),
    "Try it with a synthetic lesion": ("Colin 27 with a painted lesion", "colin27-painted"),
}
BRAINS = {"Try the MNI152 template": ("MNI152 template", "mni152")}


def scan_uploader() -> None:
    folders = st.session_state.get("whole_folder", False)
    drop_zone("Add cases", HELP, work().intake.receive, folders=folders)
    st.toggle("Choose a whole folder", **persist("whole_folder"))


def offer_samples(model: Model, horizontal: bool) -> None:
    def add(title: str, name: str) -> None:
        volume = read_volume(FOLDER / f"{name}.nii.gz")
        notes = (SYNTHETIC,) if name.endswith("painted") else ()
        try:
            st.session_state.case = work().uploads.add_volume(replace(volume, notes=notes), title)
        except InputError as error:
            show_error(str(error))

    with st.container(horizontal=horizontal, gap="xsmall"):
        for label, sample in (BRAINS if model.spec.preprocessing.atlas else HEADS).items():
            st.button(label, on_click=add, args=sample)


def open_uploads(preview: DeltaGenerator) -> None:
    """Turn the files that are waiting into volumes, asking first if there is a choice."""
    intake, opened = work().intake, []
    with st.container():  # so that a spinner does not move what follows
        for batch in intake.uploads.unopened:
            if batch.contents is None:
                if plane := intake.preview(batch):
                    caption = "The middle of the file, while the rest is decoded."
                    with preview:
                        show_preview(Section(plane, "axial", 0), f"glimpse-{batch.number}", caption)
                with st.spinner("Reading the headers…"):
                    intake.read_headers(batch)
            for index, frame in batch.wanted.items():
                with st.spinner("Decoding the slices…"):
                    opened.append(intake.open(batch, index, frame))
    if keys := set(filter(None, opened)):
        st.session_state.case = keys.pop() if len(keys) == 1 else None  # of many, the neediest
    for batch in intake.uploads.unopened:
        if batch.undecided:
            _ask(intake, batch)


def show_messages() -> None:
    """They stand at the top of the page, so the browser scrolls there when there are new ones."""
    intake = work().intake
    if not (messages := intake.messages):
        return

    def dismiss() -> None:
        intake.messages = [each for each in intake.messages if each not in messages]

    with st.container(horizontal=True):
        with st.container(gap="xsmall"):
            show_file_errors([each.text for each in messages if each.kind == "problem"])
            if notes := [escape(each.text) for each in messages if each.kind == "note"]:
                st.container(key="file-notes").caption("  \n".join(notes))
        text_button("Dismiss", dismiss, icon=":material/close:")
        script = f"<script>/* {hash(tuple(messages))} */ {SCROLL_UP}</script>"
        st.html(script, width="content", unsafe_allow_javascript=True)


def _ask(intake: Intake, batch: UploadBatch) -> None:
    assert batch.contents
    stacks, offered = batch.contents.stacks, batch.undecided[:MAX_OFFERED]
    keys = {index: f"series-{batch.number}-{index}" for index in offered}
    usual = suggested(stacks)

    def open_ticked() -> None:
        state = st.session_state
        frames = {i: state.get(f"{key}-frame", 0) for i, key in keys.items() if state[key]}
        intake.decide(batch, offered, frames)

    with st.container(border=True):
        st.subheader("Which do you want to open?", anchor=False)
        for index, key in keys.items():
            stack = stacks[index]
            with st.container(horizontal=True, vertical_alignment="center"):
                title = f"{source_of(batch, index)}, {stack.extent}"
                st.checkbox(escape(title), index in usual, **persist(key))
                if stack.frames > 1:
                    st.number_input(
                        "Frame", 0, stack.frames - 1, width=130, **persist(f"{key}-frame")
                    )
        if later := len(batch.undecided) - len(offered):
            st.caption(f"{later:,} more are offered after these.")
        with st.container(horizontal=True):
            name = f"{batch.number}-{offered[0]}"
            st.button("Open these", f"open-{name}", type="primary", on_click=open_ticked)
            label = f"Discard all {len(batch.undecided):,}" if later else "Discard"
            discard = partial(intake.decide, batch, batch.undecided, {})
            st.button(label, f"discard-{name}", on_click=discard)
