"""What lives on a Ray worker: a local runner, with its own copies of the models."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import ray

from uncertainty_core.backend.device import choose_device
from uncertainty_core.backend.keys import model_cache
from uncertainty_core.backend.queue import VISITOR, WAITING
from uncertainty_core.backend.runner import LocalRunner
from uncertainty_core.bundles.model import Model

Shipped = tuple[Hashable, Any]
"""A model's key, and a reference to it in Ray's object store."""


class Cancelled(Exception):
    """Nobody is waiting for the job any more."""


def fetched(reference: Any) -> Model:
    """A shipped model, on this worker's own device."""
    model: Model = ray.get(reference)
    model.module.to(choose_device())
    return model


class Replica:
    def __init__(self) -> None:
        self._runner, self._models, self._lock = LocalRunner(), model_cache(), threading.Lock()
        self._states: dict[str, tuple[str, float]] = {}

    def run(
        self,
        job: str,
        visitor: str | None,
        function: Callable[..., Any],
        shipped: Shipped,
        arguments: Sequence[Any],
    ) -> Any:
        def progress(stage: str, done: float) -> None:
            with self._lock:
                if job not in self._states:
                    raise Cancelled
                self._states[job] = stage, done

        VISITOR.set(visitor)
        try:
            with self._lock:
                self._states[job] = WAITING, 0
                model = self._models(shipped[0], lambda: fetched(shipped[1]))
            return self._runner(function, model, arguments, progress)
        finally:
            self.cancel(job)

    def state(self, job: str) -> tuple[str, float] | None:
        return self._states.get(job)

    def cancel(self, job: str) -> None:
        with self._lock:
            self._states.pop(job, None)
