"""Run jobs on Ray actors. Ray places them, restarts one that dies, and retries its jobs."""

import copy
import secrets
import threading
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayActorError, RayTaskError

from uncertainty_core.backend.cluster.connect import Replicas
from uncertainty_core.backend.cluster.replica import Replica
from uncertainty_core.backend.keys import MODEL_BYTES, cache_of, model_key, model_size
from uncertainty_core.backend.loading import AnyModel
from uncertainty_core.backend.queue import SECONDS_BETWEEN_REPORTS, VISITOR
from uncertainty_core.backend.shared import MAX_JOBS
from uncertainty_core.errors import InputError
from uncertainty_core.progress import Progress

RETRIES = 3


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
        key, job = model_key(model), secrets.token_hex(8)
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
