"""One job at a time on each network, first come, first served."""

import threading
from collections import deque
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

from torch import nn

from uncertainty_core.progress import Progress

T = TypeVar("T")


class Turns:
    """Hooks and modes belong to a network, so jobs on the same one must not overlap.

    A job gives up its turn whenever it reports progress, and queues again at the back. A plain
    lock would not do: it lets the thread that has just released it jump the queue.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queues: WeakKeyDictionary[nn.Module, deque[int]] = WeakKeyDictionary()

    def run(self, network: nn.Module, job: Callable[[Progress], T], progress: Progress) -> T:
        """Run ``job`` in the caller's thread. If ``progress`` raises, the job ends there."""
        ticket = threading.get_ident()
        with self._changed:
            queue = self._queues.setdefault(network, deque())
            has_turn = ticket in queue
        if has_turn:  # as when the images given to uc.score are made by uc.explain
            return job(progress)

        def join() -> None:
            with self._changed:
                queue.append(ticket)
                self._changed.wait_for(lambda: queue[0] == ticket)

        def leave() -> None:
            with self._changed:
                if ticket in queue:
                    queue.remove(ticket)
                self._changed.notify_all()

        def between_chunks(stage: str, done: float) -> None:
            leave()
            progress(stage, done)
            join()

        try:
            join()
            return job(between_chunks)
        finally:
            leave()
