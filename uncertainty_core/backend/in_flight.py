"""Identical requests that are in flight together are computed once."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from uncertainty_core.backend.queue import SECONDS_BETWEEN_REPORTS, WAITING
from uncertainty_core.progress import Progress

T = TypeVar("T")


@dataclass
class _Flight:
    landed: threading.Event = field(default_factory=threading.Event)
    state: tuple[str, float] = (WAITING, 0)
    results: list[Any] = field(default_factory=list)


class Flights:
    """The first to ask does the work. If they fail or give up, the next one starts it anew."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._flights: dict[Hashable, _Flight] = {}
        self.shared = 0

    def share(self, key: Hashable, work: Callable[[Progress], T], progress: Progress) -> T:
        own = _Flight()
        while True:
            with self._lock:
                flight = self._flights.setdefault(key, own)
            if flight is own:
                return self._lead(key, own, work, progress)
            while not flight.landed.wait(SECONDS_BETWEEN_REPORTS):
                progress(*flight.state)
            if flight.results:
                with self._lock:
                    self.shared += 1
                return flight.results[0]

    def _lead(
        self, key: Hashable, flight: _Flight, work: Callable[[Progress], T], progress: Progress
    ) -> T:
        def report(stage: str, done: float) -> None:
            flight.state = stage, done
            progress(stage, done)

        try:
            flight.results.append(work(report))
            return flight.results[0]
        finally:
            with self._lock:
                del self._flights[key]
            flight.landed.set()
