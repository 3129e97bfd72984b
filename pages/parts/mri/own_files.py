"""What a reviewer brings to a case: an outline to compare, or their own model's prediction."""

from collections.abc import Sequence

import streamlit as st

from pages.parts.feedback import progress_bar, show_error
from pages.parts.mri.slice_viewer import go_to, state_key
from pages.parts.mri.views import DISAGREEMENT
from pages.parts.pickers.uploads import drop_zone
from pages.parts.state.visit import work
from pages.parts.widgets import text_button
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.file import File
from uncertainty_core.inputs.outlines.read import read_outline
from uncertainty_core.review.case import Case
from uncertainty_core.review.own_outline import Agreement, OwnOutline
from uncertainty_core.server.uploads import Attachment, Upload, volume_key
from uncertainty_core.text import escape

GO = ":material/arrow_forward:"
OUTLINES = "A NIfTI label volume, a DICOM segmentation, or a mask picture for each slice."
PREDICTIONS = (
    "Your own model's output for this scan, a file for each fold: nnU-Net's .npz, or NIfTI with "
    "probabilities or labels. Add its dataset.json for the classes' names."
)


def take_outline(case: Case, files: Sequence[File]) -> bool:
    own, key, state = work(), volume_key(case.volume), st.session_state
    try:
        outline = OwnOutline.of(*read_outline(files, case.volume))
    except InputError as error:
        state.outline_errors = {key: str(error)}
        return False
    own.outlines, state.outline_errors = own.outlines | {key: outline}, {}
    state[state_key(case, "map")] = DISAGREEMENT
    return True


def outline_control(case: Case) -> None:
    own, key = work(), volume_key(case.volume)

    def take(uploads: list[Upload]) -> None:
        take_outline(case, [each.file for each in uploads])

    def remove() -> None:
        own.outlines = {other: each for other, each in own.outlines.items() if other != key}

    with st.popover("Your outline", icon=":material/draw:"):
        drop_zone(f"An outline of {escape(case.title)}", OUTLINES, take, name=f"outline-{key}")
        st.caption(OUTLINES)
        if key in own.outlines:
            text_button("Remove it", remove, icon=":material/close:")


def prediction_control(case: Case) -> None:
    intake, key = work().intake, volume_key(case.volume)

    def take(uploads: list[Upload]) -> None:
        intake.offer([each.file for each in uploads], intake.uploads.sources[key])

    with st.popover("Your prediction", icon=":material/upload_file:"):
        drop_zone(f"A prediction for {escape(case.title)}", PREDICTIONS, take, name=f"folds-{key}")
        st.caption(PREDICTIONS)
        if key in intake.uploads.predictions:
            text_button("Remove it", intake.uploads.remove_prediction, key, icon=":material/close:")


def read_predictions() -> None:
    """Those that wait for a scan which is open now."""
    intake = work().intake
    for attachment in intake.uploads.attachments:
        if key := intake.key_of(attachment.scan):
            with progress_bar(st.empty()) as progress:
                intake.predict(attachment, key, progress)


def offer_attachments(case: Case) -> None:
    """Masks and predictions that came among the scans."""
    uploads = work().uploads
    source = uploads.sources[volume_key(case.volume)]

    def compare(attachment: Attachment) -> None:
        if take_outline(case, attachment.files):
            uploads.detach(attachment)

    def predict(attachment: Attachment) -> None:
        attachment.scan = source

    for each in uploads.attachments:
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            kind = "a mask" if each.is_mask else "a prediction"
            st.caption(f"{escape(each.source)} is {kind}, and no case.", width="content")
            if each.is_mask and case.outlined and not case.outlined.has_no_answer:
                label = "Compare it as your outline"
                text_button(label, compare, each, key=f"compare-{id(each)}", icon=":material/draw:")
            label, icon = "Review it as this scan's prediction", ":material/upload_file:"
            text_button(label, predict, each, key=f"predict-{id(each)}", icon=icon)
            text_button(
                "Discard", uploads.detach, each, key=f"discard-{id(each)}", icon=":material/close:"
            )


def show_agreement(case: Case) -> None:
    if error := st.session_state.get("outline_errors", {}).get(volume_key(case.volume)):
        show_error(error)
    if not (case.own_outline and case.outlined):
        return
    agreement = Agreement.of(case.outlined, case.own_outline)

    def show_worst(index: int) -> None:
        go_to(case, index)
        st.session_state[state_key(case, "map")] = DISAGREEMENT

    with st.container(border=True, gap=None, key="agreement"):
        st.markdown(f"**Against your outline.** {escape(agreement.words(case.outlined))}")
        if agreement.worst is not None:
            label = f"The gravest disagreement, on slice {agreement.worst + 1}"
            text_button(label, show_worst, agreement.worst, icon=GO)
        if case.own_outline.notes:
            st.caption(escape(" ".join(case.own_outline.notes)))
