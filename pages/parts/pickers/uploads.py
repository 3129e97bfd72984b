"""Taking in a visitor's files."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st
from streamlit.typing import UploadedFile

from pages.parts.pickers.gallery import Tile, thumbnail
from pages.parts.state.visit import Choice, choose, forget, how_long_work_is_kept, work
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.datasets.dataset import Item
from uncertainty_core.inputs.formats import FORMATS
from uncertainty_core.server.uploads import Upload
from uncertainty_core.text import escape, for_visitors

MAX_IN_ALERT = 100


def uploader(label: str) -> None:
    """A drop zone for images. The last good one becomes the current image."""
    drop_zone(label, f"Use {FORMATS}.", _take)


def drop_zone(
    label: str,
    about: str,
    take: Callable[[list[Upload]], None],
    folders: bool = False,
    name: str = "uploader",
    megabytes: int | None = None,
) -> None:
    """Hand files to ``take``, and empty the zone again."""
    about += f" Uploads are never written to disk. They are {how_long_work_is_kept()}."
    key = f"{name}-{st.session_state.setdefault('uploads_taken', 0)}-{folders}"

    def arrived() -> None:
        # A click made while files are being taken sends the old drop zone's state once more.
        files = [file for file in st.session_state[key] if isinstance(file, UploadedFile)]
        if files:
            take([Upload(file.name, file.getvalue()) for file in files])
            st.session_state.uploads_taken += 1
        _release(files)

    # Any name is let through: a file is told by its content, and gets a proper message if wrong.
    many: Any = "directory" if folders else True
    st.file_uploader(
        label,
        key=key,
        accept_multiple_files=many,
        on_change=arrived,
        help=about,
        max_upload_size=megabytes,
    )


def show_upload_errors() -> None:
    show_file_errors(st.session_state.get("upload_errors", []))


def show_file_errors(messages: Sequence[str]) -> None:
    """All of them, in a box that scrolls: a count would hide the one file that matters."""
    if not messages:
        return
    lines = [escape(for_visitors(message)) for message in messages[:MAX_IN_ALERT]]
    if len(messages) > 1:
        lines = [f"**{len(messages):,} problems with your files**\n", *(f"- {x}" for x in lines)]
    with st.container(key="file-errors"):
        st.error("\n".join(lines), icon=":material/error:")
        if rest := messages[MAX_IN_ALERT:]:
            st.text("\n".join(rest))  # thousands of lines are too slow as Markdown


def uploaded() -> list[Choice]:
    """The visitor's images, oldest first."""
    return [_choice(key, upload) for key, upload in work().uploads.files.items()]


def upload_tile(choice: Choice) -> Tile:
    return Tile(choice.id, choice.item.name, work().thumbnails.get(choice.id, ""))


def forget_uploads() -> None:
    """Remove the uploaded images, and what was made of them alone."""
    own, state = work(), st.session_state
    gone, own.uploads.files, own.thumbnails = own.uploads.files, {}, {}
    own.drawings = {key: each for key, each in own.drawings.items() if key[0] not in gone}
    own.pins = {key: pin for key, pin in own.pins.items() if pin.choice.source != "upload"}
    forget("decoded", "fitted", "photo", "upload_errors")
    if "scan" in state and any(choice.id in gone for choice in state.scan[2].values()):
        forget("scan")


def _release(files: Sequence[UploadedFile]) -> None:
    """Or Streamlit keeps its copies, outside our budget, for the visit. It has no public way."""
    try:
        from streamlit.runtime.scriptrunner import get_script_run_ctx

        context: Any = get_script_run_ctx()
        for file in files:
            context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)
    except (ImportError, AttributeError, TypeError):
        logging.getLogger(__name__).warning(
            "This version of Streamlit keeps a copy of each upload in memory until its tab is "
            "closed. Install the one that Doubtmap requires."
        )


def _choice(key: str, upload: Upload) -> Choice:
    return Choice("upload", key, Item(upload.name, upload.read), "Your upload")


def _take(uploads: list[Upload]) -> None:
    own, errors = work(), []
    for upload in uploads:
        try:
            image = upload.read()
            key = own.uploads.add(upload)
        except InputError as error:
            errors.append(str(error))
        else:
            own.thumbnails = own.thumbnails | {key: thumbnail(image)}
            st.session_state.decoded = key, image  # for the run that follows
            choose(_choice(key, upload))
    st.session_state.upload_errors = errors
