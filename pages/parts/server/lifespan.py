"""Starting the server, and what frames each run of a page."""

import gc
import secrets
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib import import_module

import streamlit as st
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartParser
from starlette.requests import Request
from starlette.types import Message

from uncertainty_core.errors import InputError
from uncertainty_core.server.access import ACCESS, is_loopback
from uncertainty_core.text import escape, for_visitors

OUR_FAULT = (
    "Something went wrong on our side. Try another image, method or model; "
    "whoever started Doubtmap will find the details in its log."
)
_IMPORTING = threading.Lock()


@asynccontextmanager
async def lifespan(_app: object) -> AsyncIterator[None]:
    await _keep_uploads_in_memory()
    host, port = st.get_option("server.address"), st.get_option("server.port")
    ACCESS.listen_on(host)
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    url = ACCESS.link(host, port, scheme, st.get_option("server.baseUrlPath"))
    lines = [f"Doubtmap is at {url} (Ctrl-C stops it)"]
    if ACCESS.classroom:
        lines.append("Saved reviews, data-set downloads and evaluations are off.")
        alone = "Only this computer can open it. For your students, add --host 0.0.0.0."
        lines.append(alone if is_loopback(host) else "Give that link to your students.")
    print(*lines, sep="\n", file=sys.stderr, flush=True)
    if not st.get_option("server.headless"):  # Streamlit opens no browser for an st.App
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    threading.Thread(target=_warm_up, daemon=True).start()
    yield


def identify_visitor() -> None:
    """Tell the job queue whom this run works for."""
    with _IMPORTING:  # two threads that import torch at once can each find it half done
        from uncertainty_core.server.queue import VISITOR
    VISITOR.set(st.session_state.setdefault("visitor", secrets.token_hex(8)))


def show_uncaught_error(error: Exception) -> bool:
    """Show a failure as a sentence. The traceback goes to the server's log and no further."""
    message = str(error) if isinstance(error, InputError) else OUR_FAULT
    st.error(escape(for_visitors(message)), icon=":material/error:")
    return True


async def _keep_uploads_in_memory() -> None:
    """Starlette would spool an upload over 1 MB to disk. Lift that limit, and try it out."""

    async def two_megabytes() -> Message:
        head = b"--end\r\nContent-Disposition: form-data; name=trial; filename=trial\r\n\r\n"
        return {"type": "http.request", "body": head + bytes(2**21) + b"\r\n--end--\r\n"}

    MultiPartParser.spool_max_size = sys.maxsize
    headers = [(b"content-type", b"multipart/form-data; boundary=end")]
    async with Request({"type": "http", "headers": headers}, two_megabytes).form() as form:
        trial = form["trial"]
        if not isinstance(trial, UploadFile) or trial.file.name is not None:
            raise InputError(
                "This version of Starlette would write uploads to disk, so Doubtmap does not "
                'start. Install the tested one with: pip install "starlette==1.11.*"'
            )


def _warm_up() -> None:
    """Import and load while the browser is still opening."""
    # Imports make countless objects that live for ever. The collector need never look at them.
    gc.disable()
    try:
        with _IMPORTING:
            import_module("pages.parts.image_page")
            gc.freeze()
    finally:
        gc.enable()
    from uncertainty_core.server.jobs import SERVER

    with suppress(InputError):  # the page will say so
        SERVER.catalogue.model(next(iter(SERVER.catalogue.models())))
