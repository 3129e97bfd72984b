"""Give freed memory back to the system.

glibc keeps a heap for every few threads, each as large as the largest job that it has ever held.
With a thread per visitor, the process would grow for as long as it is used.
"""

import ctypes
import sys
import time

SECONDS_BETWEEN_TRIMS = 2.0


class Trimmer:
    """Call it after each job. It does nothing where the C library is not glibc."""

    def __init__(self) -> None:
        library = ctypes.CDLL(None) if sys.platform == "linux" else None
        self._trim = getattr(library, "malloc_trim", None)
        self._last = time.monotonic()

    def __call__(self) -> None:
        if self._trim and time.monotonic() - self._last > SECONDS_BETWEEN_TRIMS:
            self._last = time.monotonic()
            self._trim(ctypes.c_size_t(0))
