"""The one object that the pages share: the catalogue, a queue of jobs, and a cache of results."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import psutil
import torch

from uncertainty_core.analysis.explain import explain_image
from uncertainty_core.analysis.explanation import Findings, Options
from uncertainty_core.bundles.model import AnyModel, Model
from uncertainty_core.devices import choose_device
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.image import Image
from uncertainty_core.progress import Progress, silent
from uncertainty_core.server.cache import InFlightJobs, cache_key, cache_of
from uncertainty_core.server.catalogue import Catalogue
from uncertainty_core.server.queue import FairQueue
from uncertainty_core.server.uploads import BYTES_IN_ALL, Uploads

RESULT_BYTES = 256 * 2**20
MAX_JOBS = 64
SECONDS_BETWEEN_TRIMS = 2.0

T = TypeVar("T")
Runner = Callable[[Callable[..., Any], AnyModel, Sequence[Any], Progress], Any]


class Busy(InputError):
    """The queue is full."""


class Server:
    """``run`` and ``cached`` are each a ``Run`` for the library's functions.

    Attributes:
        runner: ``queue``, unless the launcher has put a cluster in its place.
        jobs: How many are running or waiting.
    """

    def __init__(self, result_bytes: int = RESULT_BYTES) -> None:
        self.catalogue, self.queue, self.jobs = Catalogue(), FairQueue(), 0
        self.runner: Runner = self.queue
        self.in_flight, self.results = InFlightJobs(), cache_of(result_bytes)
        self._lock, self._trimmed = threading.Lock(), time.monotonic()

    def run(
        self,
        function: Callable[..., T],
        model: AnyModel,
        *arguments: object,
        progress: Progress = silent,
        here: bool = False,
    ) -> T:
        """``function(model, *arguments, progress)``, with the model to itself between reports.

        Args:
            here: Never on a cluster, because the job reads this computer's files.
        """
        with self._admitted():
            return (self.queue if here else self.runner)(function, model, arguments, progress)

    def cached(
        self,
        function: Callable[..., T],
        model: AnyModel,
        *arguments: object,
        progress: Progress = silent,
        here: bool = False,
    ) -> T:
        """As ``run``, but shared with whoever asks the same. So the result must not be changed."""
        key = function, model.name, model.digest, cache_key(arguments)

        def recall_or_run(tick: Progress) -> T:
            return self.results(
                key, lambda: self.run(function, model, *arguments, progress=tick, here=here)
            )

        return self.in_flight.share(key, recall_or_run, progress)

    def explain(
        self, model: Model, image: Image, options: Options, progress: Progress = silent
    ) -> Findings:
        return explain_image(model, image, options, (), progress, self.cached)

    def status(self) -> dict[str, dict[str, str]]:
        """Facts by heading, for whoever runs it. None says anything about a visitor or an image."""
        device, results = choose_device(self.catalogue.device), self.results.cache_info()
        here = self.runner is self.queue
        queue = {
            "Device": str(device if here else self.runner),
            "Jobs": f"{self.jobs} of {MAX_JOBS}",
        }
        if here:
            queue["Waiting for a turn"] = f"{self.queue.waiting()}"
        requests = results.hits + results.misses + self.in_flight.shared
        cache = {
            "Requests": f"{requests:,}",
            "Cache hits": f"{results.hits:,} ({results.hits / max(1, requests):.0%})",
            "Shared while in flight": f"{self.in_flight.shared:,}",
        }
        memory = {"This process": _megabytes(psutil.Process().memory_info().rss)}
        for name, held in (
            ("Models", self.catalogue.loaded.cache),
            ("Results", self.results.cache),
        ):
            memory[f"{name} ({len(held):,})"] = _megabytes(held.currsize, held.maxsize)
        memory["Uploads"] = _megabytes(Uploads.bytes_in_all(), BYTES_IN_ALL)
        module = torch.get_device_module(device)
        for counter in ("memory_allocated", "current_allocated_memory"):
            if hasattr(module, counter):
                memory["On the device"] = _megabytes(getattr(module, counter)())
        return {"Queue": queue, "Cache": cache, "Memory": memory}

    @contextmanager
    def _admitted(self) -> Iterator[None]:
        with self._lock:
            if self.jobs >= MAX_JOBS:
                raise Busy(f"Doubtmap is busy with {self.jobs} other jobs. Try again in a moment.")
            self.jobs += 1
        try:
            yield
        finally:
            with self._lock:
                self.jobs -= 1
            if time.monotonic() - self._trimmed > SECONDS_BETWEEN_TRIMS:
                self._trimmed = time.monotonic()
                _trim_memory()


def _trim_memory() -> None:
    """glibc keeps a heap for every few threads, each as large as the largest job that it has held.

    With a thread per visitor, the process would grow for as long as it is used.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))


def _megabytes(*sizes: int) -> str:
    return " of ".join(f"{size / 2**20:,.0f}" for size in sizes) + " MB"


SERVER = Server()
