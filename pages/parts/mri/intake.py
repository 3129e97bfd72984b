"""From dropped files to volumes, with a choice where they hold several series or frames."""

import streamlit as st

from pages.parts.feedback import show_error, show_warning
from pages.parts.samples import FOLDER
from pages.parts.uploads import drop_zone
from pages.parts.visit import work
from uncertainty_core.backend.uploads import Upload
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.read import list_volumes, load_volume
from uncertainty_core.inputs.stacks import Contents
from uncertainty_core.markdown import escape

MAX_OFFERED = 60
MAX_SKIPPED_SHOWN = 3
HELP = (
    "A DICOM series (its files, folder or zip), NIfTI files, or exported slices. Pictures of one "
    "size that arrive together form one case."
)


def scan_uploader() -> None:
    folders = st.session_state.get("whole_folder", False)
    drop_zone("Add cases", HELP, _hold, folders=folders)
    st.toggle("Choose a whole folder", key="whole_folder")


def offer_sample() -> None:
    content = (FOLDER / "mni152.nii.gz").read_bytes
    st.button("Try the MNI152 template", on_click=lambda: _hold([Upload("template", content())]))


def open_uploads() -> None:
    """Turn the files that are waiting into volumes, asking first if there is a choice."""
    uploads, state = work().uploads, st.session_state
    if uploads.unopened:
        files = [upload.file for upload in uploads.unopened]
        try:
            with st.spinner("Reading the headers…"):
                state.contents = contents = state.get("contents") or list_volumes(files)
            state.skipped = contents.skipped
            chosen = _choose(contents)
        except InputError as error:
            state.intake_errors, chosen = [str(error)], {}
        for index, frame in (chosen or {}).items():
            try:
                with st.spinner("Decoding the slices…"):
                    state.case = uploads.add_volume(load_volume(files, index, frame))
            except InputError as error:
                state.intake_errors = [*state.get("intake_errors", []), str(error)]
        if chosen is not None:
            state.case = None if len(chosen) > 1 else state.get("case")  # of many, the neediest
            uploads.hold([])
            st.rerun()
    for message in state.get("intake_errors", []):
        show_error(message)
    if skipped := state.get("skipped"):
        more = len(skipped) - MAX_SKIPPED_SHOWN
        listed = " ".join(skipped[:MAX_SKIPPED_SHOWN])
        show_warning(f"Left out: {listed}" + f" And {more} more files." * (more > 0))


def dismiss_messages() -> None:
    st.session_state.intake_errors, st.session_state.skipped = [], ()


def _hold(uploads: list[Upload]) -> None:
    dismiss_messages()
    st.session_state.contents = st.session_state.picked = None
    try:
        work().uploads.hold(uploads)
    except InputError as error:
        st.session_state.intake_errors = [str(error)]


def _choose(contents: Contents) -> dict[int, int] | None:
    """The frame to open of each chosen volume, or ``None`` while the user is deciding."""
    stacks, state = contents.stacks[:MAX_OFFERED], st.session_state
    series = sum(stack.uid is not None for stack in stacks)
    if series < 2 and stacks == contents.stacks and all(stack.frames == 1 for stack in stacks):
        return dict.fromkeys(range(len(stacks)), 0)
    if state.get("picked") is None:
        with st.form("series"):
            st.subheader("Which do you want to open?", anchor=False)
            largest, picked = max(stacks, key=lambda stack: stack.slices), dict[int, int]()
            for index, stack in enumerate(stacks):
                with st.container(horizontal=True, vertical_alignment="center"):
                    key = f"series-{state.uploads_taken}-{index}"
                    wanted = st.checkbox(escape(str(stack)), stack is largest, key=key)
                    frame = stack.frames > 1 and st.number_input(
                        "Frame", 0, stack.frames - 1, key=f"{key}-frame", width=130
                    )
                picked |= {index: int(frame)} if wanted else {}
            if stacks != contents.stacks:
                st.caption(f"These are the first {MAX_OFFERED} of {len(contents.stacks)}.")
            with st.container(horizontal=True):
                if st.form_submit_button("Open these", type="primary"):
                    state.picked = picked
                if st.form_submit_button("Discard"):
                    state.picked = {}
    return state.get("picked")
