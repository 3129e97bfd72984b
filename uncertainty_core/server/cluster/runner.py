"""Run jobs on Ray actors. Ray places them, restarts one that dies, and retries its jobs."""

import copy
import secrets
import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayActorError, RayTaskError

from uncertainty_core.bundles.model import AnyModel, Model
from uncertainty_core.devices import choose_device
from uncertainty_core.errors import InputError
from uncertainty_core.progress import Progress
from uncertainty_core.server.cache import MODEL_BYTES, cache_of, model_cache, model_size
from uncertainty_core.server.cluster.connect import Replicas
from uncertainty_core.server.jobs import MAX_JOBS
from uncertainty_core.server.queue import SECONDS_BETWEEN_REPORTS, VISITOR, WAITING, FairQueue

Shipped = tuple[Hashable, Any]
"""A model's key, and a reference to it in Ray's object store."""

RETRIES = 3


class Cancelled(Exception):
    """Nobody is waiting for the job any more."""


def fetched(reference: Any) -> Model:
    """A shipped model, on this worker's own device."""
    model: Model = ray.get(reference)
    model.module.to(choose_device())
    return model


class Replica:
    def __init__(self) -> None:
        self._runner, self._models, self._lock = FairQueue(), model_cache(), threading.Lock()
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


class RayRunner:
    def __init__(self, replicas: Replicas) -> None:
        actor: Any = ray.remote(Replica).options(
            num_cpus=replicas.cpus,
            num_gpus=replicas.gpus,
            max_concurrency=2 * MAX_JOBS,  # each job, and a question about its progress
            max_restarts=-1,
            max_task_retries=RETRIES,
        )
        self._replicas, self._lock = replicas, threading.Lock()
        self._loads = {actor.remote(): 0 for _ in range(replicas.count)}
        self._shipped = cache_of(MODEL_BYTES, lambda entry: entry[1])

    def __str__(self) -> str:
        return f"Ray, {self._replicas.count} {'GPU' if self._replicas.gpus else 'CPU'} replicas"

    def __call__(self, function: Any, model: AnyModel, arguments: Any, progress: Progress) -> Any:
        key, job = (model.name, model.digest), secrets.token_hex(8)
        with self._lock:
            reference, _ = self._shipped(key, lambda: (ray.put(model), model_size(model)))
            replica = min(self._loads, key=self._loads.__getitem__)
            self._loads[replica] += 1
        try:
            answer = replica.run.remote(job, VISITOR.get(), function, (key, reference), arguments)
            self._follow(replica, job, answer, progress)
            return copy.deepcopy(ray.get(answer))  # or a cached result would pin Ray's store
        except RayTaskError as error:
            raise error.cause from error
        except RayActorError as error:
            raise InputError(
                "The cluster's worker stopped while on this job, each time it was tried. "
                "Try again, or choose a smaller job."
            ) from error
        finally:
            with self._lock:
                self._loads[replica] -= 1

    def _follow(self, replica: Any, job: str, answer: Any, progress: Progress) -> None:
        state = "Waiting for the cluster", 0.0
        try:
            while not ray.wait([answer], timeout=SECONDS_BETWEEN_REPORTS)[0]:
                with suppress(GetTimeoutError, RayActorError):
                    asked = replica.state.remote(job)
                    state = ray.get(asked, timeout=SECONDS_BETWEEN_REPORTS) or state
                progress(*state)
        except BaseException:
            replica.cancel.remote(job)
            raise
