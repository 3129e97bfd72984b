"""What the server does apart from drawing pages."""

import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.formparsers import MultiPartParser

from pages.parts.feedback import show_error


@asynccontextmanager
async def lifespan(_app: object) -> AsyncIterator[None]:
    # Starlette would spool any upload over 1 MB to a temporary file.
    MultiPartParser.spool_max_size = sys.maxsize
    host, port = st.get_option("server.address"), st.get_option("server.port")
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    print(f"Doubtmap is at {url} (Ctrl-C stops it)", file=sys.stderr, flush=True)
    if not st.get_option("server.headless"):  # Streamlit opens no browser for an st.App
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    yield


def apologise(_error: Exception) -> bool:
    """Show a failure as a sentence. The traceback goes to the server's log and no further."""
    show_error(
        "Something went wrong on our side. Try another image, method or model; "
        "whoever started Doubtmap will find the details in its log."
    )
    return True
