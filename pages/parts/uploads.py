"""Taking in a visitor's files."""

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.typing import UploadedFile

from pages.parts.choice import Choice, choose, chosen
from pages.parts.feedback import show_error
from pages.parts.gallery import Tile, thumbnail
from uncertainty_core.backend.uploads import Upload, Uploads
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.datasets.dataset import Item

MAX_ERRORS_SHOWN = 5


def uploader(label: str) -> None:
    """A drop zone. The last good file becomes the current image, and the zone empties again."""
    key = f"uploader-{st.session_state.get('uploads_taken', 0)}"
    # Any name is let through: a file is told by its content, and gets a proper message if wrong.
    st.file_uploader(
        label,
        key=key,
        accept_multiple_files=True,
        on_change=lambda: _take(st.session_state[key]),
        help="PNG, JPEG, WebP, BMP or TIFF. Uploads stay in memory and are never written to disk.",
    )


def show_upload_errors() -> None:
    errors = st.session_state.get("upload_errors", [])
    for message in errors[:MAX_ERRORS_SHOWN]:
        show_error(message)
    if len(errors) > MAX_ERRORS_SHOWN:
        show_error(f"{len(errors) - MAX_ERRORS_SHOWN} more files could not be read.")


def uploaded() -> list[Choice]:
    """The visitor's images, oldest first."""
    return [_choice(key, upload) for key, upload in _store().files.items()]


def upload_tile(choice: Choice) -> Tile:
    return Tile(choice.id, choice.item.name, st.session_state.upload_thumbnails[choice.id])


def forget_uploads() -> None:
    _store().clear()
    st.session_state.upload_thumbnails = {}
    for derived in ("fitted", "scan"):
        st.session_state.pop(derived, None)
    if (current := chosen()) and current.source == "upload":
        choose(None)


def _choice(key: str, upload: Upload) -> Choice:
    return Choice("upload", key, Item(upload.name, upload.read), "Your upload")


def _store() -> Uploads:
    if "uploads" not in st.session_state:
        st.session_state.uploads, st.session_state.upload_thumbnails = Uploads(), {}
    return st.session_state.uploads


def _take(files: list[UploadedFile]) -> None:
    # A click made while files are being taken sends the old drop zone's state once more.
    files = [file for file in files if isinstance(file, UploadedFile)]
    if not files:
        return
    store, errors, context = _store(), [], get_script_run_ctx()
    for file in files:
        upload = Upload(file.name, file.getvalue())
        try:
            picture = thumbnail(upload.read())
            key = store.add(upload)
        except InputError as error:
            errors.append(str(error))
        else:
            st.session_state.upload_thumbnails[key] = picture
            choose(_choice(key, upload))
        if context:  # or Streamlit would keep its copy, outside our budget, for the whole visit
            context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)  # type: ignore[attr-defined]
    st.session_state.upload_errors = errors
    st.session_state.uploads_taken = st.session_state.get("uploads_taken", 0) + 1
