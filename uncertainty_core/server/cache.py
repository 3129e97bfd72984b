"""Compute each result once: an LRU cache within a budget, and the requests that are in flight."""

import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, is_dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached
from torch import Tensor, nn

from uncertainty_core.bundles.model import AnyModel
from uncertainty_core.bundles.weights import digest_of
from uncertainty_core.inputs.image import Image
from uncertainty_core.progress import Progress
from uncertainty_core.server.queue import SECONDS_BETWEEN_REPORTS, WAITING

OBJECT_BYTES = 256
MODEL_BYTES = 2 * 2**30


def cache_key(argument: object) -> Hashable:
    """Equal for equal arguments. All but the kinds below must hash by value."""
    if isinstance(argument, Image):
        facts = argument.notes, argument.warnings, argument.medical, argument.burned_in
        return argument.digest, argument.crop, *facts
    if isinstance(argument, Tensor):
        return digest_of({"": argument})
    if isinstance(argument, list | tuple):
        return tuple(map(cache_key, argument))
    assert isinstance(argument, Hashable)
    return argument


def size_of(result: object, counted: set[int] | None = None) -> int:
    """About how many bytes ``result`` holds, with anything shared counted once."""
    if result is None or isinstance(result, str | float | int):
        return 32
    counted = set() if counted is None else counted
    if id(result) in counted:
        return 0
    counted.add(id(result))
    if isinstance(result, np.ndarray | Tensor):
        return result.nbytes + OBJECT_BYTES
    if isinstance(result, nn.Module):
        return sum(tensor.nbytes for tensor in (*result.parameters(), *result.buffers()))
    if isinstance(result, pd.DataFrame):
        return int(result.memory_usage(deep=True).sum())
    if is_dataclass(result) or isinstance(result, Mapping):
        result = list((result if isinstance(result, Mapping) else vars(result)).values())
    if isinstance(result, list | tuple):
        return OBJECT_BYTES + sum(size_of(part, counted) for part in result)
    return 32


def cache_of(budget: int, size: Callable[[Any], int] = size_of) -> Any:
    """``recall(key, compute)``, which keeps the most recently used values that fit ``budget``."""
    remembered = cached(LRUCache(budget, size), lambda key, _: key, threading.Lock(), info=True)
    return remembered(lambda _key, compute: compute())


def model_cache() -> Any:
    return cache_of(MODEL_BYTES, model_size)


def model_size(model: AnyModel) -> int:
    """A model that is over the whole budget fills it, so that it is still cached, alone."""
    return min(MODEL_BYTES, size_of([model, model.module]))


T = TypeVar("T")


@dataclass
class _InFlightJob:
    finished: threading.Event = field(default_factory=threading.Event)
    state: tuple[str, float] = (WAITING, 0)
    results: list[Any] = field(default_factory=list)


class InFlightJobs:
    """Single flight: the first to ask does the work. If they fail or give up, the next one does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs: dict[Hashable, _InFlightJob] = {}
        self.shared = 0

    def share(self, key: Hashable, work: Callable[[Progress], T], progress: Progress) -> T:
        own = _InFlightJob()
        while True:
            with self._lock:
                job = self._jobs.setdefault(key, own)
            if job is own:
                break
            while not job.finished.wait(SECONDS_BETWEEN_REPORTS):
                progress(*job.state)
            if job.results:
                with self._lock:
                    self.shared += 1
                return job.results[0]

        def report(stage: str, done: float) -> None:
            own.state = stage, done
            progress(stage, done)

        try:
            own.results.append(work(report))
            return own.results[0]
        finally:
            with self._lock:
                del self._jobs[key]
            own.finished.set()
