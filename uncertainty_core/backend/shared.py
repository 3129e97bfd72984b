"""The backend that every page, command and library call in a process goes through."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar
from weakref import WeakSet

from uncertainty_core.analysis.explain import explain_fitted
from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.analysis.options import Options
from uncertainty_core.backend.device import choose_device
from uncertainty_core.backend.in_flight import InFlightJobs
from uncertainty_core.backend.keys import cache_of, key_of, model_cache
from uncertainty_core.backend.loading import AnyModel, load
from uncertainty_core.backend.memory import Trimmer
from uncertainty_core.backend.queue import VISITOR
from uncertainty_core.backend.runner import LocalRunner, Runner
from uncertainty_core.bundles.folder import stamp
from uncertainty_core.bundles.model import Model
from uncertainty_core.errors import InputError
from uncertainty_core.inputs.image import Image
from uncertainty_core.networks.architecture import Factory
from uncertainty_core.progress import Progress, silent

RESULT_BYTES = 256 * 2**20
MAX_JOBS = 64
T = TypeVar("T")


class Busy(InputError):
    """The queue is full."""


class Backend:
    """Loaded models, a queue of jobs on them, and a cache of results.

    Attributes:
        device: Where models are loaded. Set it before the first is.
        runner: ``local``, unless the launcher has put a cluster in its place.
        jobs: How many are running or waiting.
    """

    def __init__(self, result_bytes: int = RESULT_BYTES) -> None:
        self.device, self.jobs = os.environ.get("DOUBTMAP_DEVICE", "auto"), 0
        self.local = LocalRunner()
        self.runner: Runner = self.local
        self.in_flight, self.models = InFlightJobs(), model_cache()
        self.results = cache_of(result_bytes)
        self._frozen: WeakSet[AnyModel] = WeakSet()
        self._lock, self._trim = threading.Lock(), Trimmer()
        self._loading: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)

    def model(self, name: str, folder: Path, factory: Factory | None = None) -> AnyModel:
        """The one shared copy of a bundle, loaded again if its files have changed."""

        def prepared() -> AnyModel:
            model = load(folder, choose_device(self.device), factory, name)
            if isinstance(model, Model):
                _ = model.pooling  # pages ask for it, and must not run a network that others use
            self._frozen.add(model)
            return model

        with self._loading[folder]:
            return self.models((folder, stamp(folder)), prepared)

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
            return (self.local if here else self.runner)(function, model, arguments, progress)

    def compute(
        self,
        function: Callable[..., T],
        model: AnyModel,
        *arguments: object,
        progress: Progress = silent,
        here: bool = False,
    ) -> T:
        """As ``run``, but shared with whoever asks the same. So the result must not be changed.

        That holds only for the backend's own models. A caller may have edited theirs.
        """
        if model not in self._frozen:
            return self.run(function, model, *arguments, progress=progress, here=here)
        key = function, key_of(model), key_of(arguments)

        def recall_or_run(tick: Progress) -> T:
            return self.results(
                key, lambda: self.run(function, model, *arguments, progress=tick, here=here)
            )

        return self.in_flight.share(key, recall_or_run, progress)

    def explain(
        self,
        model: Model,
        image: Image,
        options: Options,
        background: Sequence[Image] = (),
        progress: Progress = silent,
    ) -> Findings:
        """Fit ``image`` to the model and explain it."""
        fitted, *others = (
            model.spec.preprocessing.fit(x, options.fit) for x in (image, *background)
        )
        return self.compute(explain_fitted, model, fitted, options, others, progress=progress)

    @contextmanager
    def _admitted(self) -> Iterator[None]:
        with self._lock:
            if self.jobs >= MAX_JOBS and VISITOR.get():  # a program's own threads just wait
                raise Busy(f"Doubtmap is busy with {self.jobs} other jobs. Try again in a moment.")
            self.jobs += 1
        try:
            yield
        finally:
            with self._lock:
                self.jobs -= 1
            if VISITOR.get():  # a program's memory is its own business
                self._trim()


BACKEND = Backend()
