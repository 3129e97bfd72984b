"""Identical requests that are in flight together are computed once."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from uncertainty_core.backend.queue import SECONDS_BETWEEN_REPORTS, WAITING
from uncertainty_core.progress import Progress

T = TypeVar("T")


@dataclass
class _InFlightJob:
    finished: threading.Event = field(default_factory=threading.Event)
    state: tuple[str, float] = (WAITING, 0)
    results: list[Any] = field(default_factory=list)


class InFlightJobs:
    """The first to ask does the work. If they fail or give up, the next one starts it anew."""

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
                return self._lead(key, own, work, progress)
            while not job.finished.wait(SECONDS_BETWEEN_REPORTS):
                progress(*job.state)
            if job.results:
                with self._lock:
                    self.shared += 1
                return job.results[0]

    def _lead(
        self, key: Hashable, job: _InFlightJob, work: Callable[[Progress], T], progress: Progress
    ) -> T:
        def report(stage: str, done: float) -> None:
            job.state = stage, done
            progress(stage, done)

        try:
            job.results.append(work(report))
            return job.results[0]
        finally:
            with self._lock:
                del self._jobs[key]
            job.finished.set()
