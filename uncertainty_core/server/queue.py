"""One job at a time on each network, shared fairly among visitors."""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from torch import nn

from uncertainty_core.bundles.model import AnyModel
from uncertainty_core.devices import device_lock, device_lock_released, device_of
from uncertainty_core.progress import Progress

T = TypeVar("T")
VISITOR: ContextVar[str | None] = ContextVar("visitor", default=None)
"""Whom this thread works for. Without a visitor, each thread counts by itself."""
WAITING = "Waiting for the model"
SECONDS_BETWEEN_REPORTS = 0.2


@dataclass(eq=False)
class Ticket:
    """A job's place in a queue. ``arrival`` is the queue's clock when it joined."""

    visitor: Hashable = field(default_factory=lambda: VISITOR.get() or threading.get_ident())
    called: threading.Event = field(default_factory=threading.Event)
    arrival: float = 0


class _NetworkQueue:
    """Start-time fair queueing: the visitor who has had the least time goes next.

    A newcomer starts at the clock, which no long job is behind, and so waits for one chunk at most.

    Attributes:
        present: Every unfinished job, also those that are reporting and will queue again.
    """

    def __init__(self) -> None:
        self.present: set[Ticket] = set()
        self.waiting: list[Ticket] = []
        self.holder: Ticket | None = None
        self._served: dict[Hashable, float] = {}
        self._clock = self._since = 0.0

    def join(self, ticket: Ticket) -> None:
        ticket.arrival = self._clock
        self.waiting.append(ticket)
        if self.holder is None:
            self._call_next()

    def leave(self, ticket: Ticket) -> None:
        if ticket in self.waiting:
            self.waiting.remove(ticket)
        if ticket is self.holder:
            self._served[ticket.visitor] = self._now()
            self._call_next()

    def holder_is_behind(self) -> bool:
        """Whether the holder has had less time than everyone else."""
        others = [self._start(ticket) for ticket in self.present if ticket is not self.holder]
        return bool(others) and self._now() < min(others)

    def _now(self) -> float:
        return self._clock + time.perf_counter() - self._since

    def _call_next(self) -> None:
        self.holder = min(self.waiting, key=self._start, default=None)
        if self.holder is None:
            if not self.present:
                self._served.clear()
            return
        self.waiting.remove(self.holder)
        self._clock, self._since = max(self._clock, self._start(self.holder)), time.perf_counter()
        self._served = {who: end for who, end in self._served.items() if end > self._clock}
        self.holder.called.set()

    def _start(self, ticket: Ticket) -> float:
        return self._served.get(ticket.visitor, ticket.arrival)


class FairQueue:
    """Hooks and modes belong to a network, so jobs on the same one must not overlap.

    A job gives up its turn whenever it reports progress, and queues again. While it is behind the
    others it goes straight on, or each of its small chunks would wait for one of their large ones.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queues: WeakKeyDictionary[nn.Module, _NetworkQueue] = WeakKeyDictionary()

    def __call__(
        self, job: Callable[..., T], model: AnyModel, arguments: Sequence[Any], progress: Progress
    ) -> T:
        """Run ``job`` in the caller's thread. It ends if ``progress`` raises, even in a wait."""
        own, device = Ticket(), device_of(model.module)
        with self._lock:
            queue = self._queues.setdefault(model.module, _NetworkQueue())
            queue.present.add(own)

        def wait(stage: str, done: float) -> None:
            with self._lock:
                own.called.clear()
                queue.join(own)
            while not own.called.wait(SECONDS_BETWEEN_REPORTS):
                progress(stage, done)

        def between_chunks(stage: str, done: float) -> None:
            with self._lock:
                if queue.holder_is_behind():
                    return
                queue.leave(own)
            with device_lock_released(device):
                progress(stage, done)
                wait(stage, done)

        try:
            wait(WAITING, 0)
            with device_lock(device):
                return job(model, *arguments, progress=between_chunks)
        finally:
            with self._lock:
                queue.present.discard(own)
                queue.leave(own)

    def waiting(self) -> int:
        with self._lock:
            return sum(len(queue.waiting) for queue in self._queues.values())
