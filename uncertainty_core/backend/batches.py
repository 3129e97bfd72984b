"""Small requests that are waiting for the same model share one pass."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field

from uncertainty_core.analysis.explain import explain_fitted, explain_many
from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.analysis.options import Options
from uncertainty_core.analysis.placing import rows_per_pass
from uncertainty_core.backend.queue import FairQueue, ServedInBatch, Ticket
from uncertainty_core.bundles.model import Model
from uncertainty_core.inputs.image import Image
from uncertainty_core.progress import Progress

# In a larger network, a batch's rounding flips the odd ReLU, and a map would depend on its company.
MAX_PIXELS = 32 * 32


@dataclass(eq=False)
class _PendingImage:
    model: Model
    image: Image
    options: Options
    ticket: Ticket = field(default_factory=Ticket)
    result: Findings | None = None


def is_small(model: Model, image: Image, options: Options) -> bool:
    return options.method == "fullgrad" and image.size[0] * image.size[1] <= MAX_PIXELS


class Batches:
    """Nobody waits for company: whoever gets the turn takes along those who are in the line."""

    def __init__(self, queue: FairQueue) -> None:
        self._queue, self._lock = queue, threading.Lock()
        self._pending: list[_PendingImage] = []
        self.taken_along = 0

    def explain(self, model: Model, image: Image, options: Options, progress: Progress) -> Findings:
        own = _PendingImage(model, image, options)
        with self._lock:
            self._pending.append(own)
        try:
            with suppress(ServedInBatch):
                self._queue.run(model.module, lambda _: self._serve(own), progress, own.ticket)
        finally:
            with self._lock:
                self._pending = [each for each in self._pending if each is not own]
        assert own.result
        return own.result

    def _serve(self, own: _PendingImage) -> None:
        model, options, room = own.model, own.options, rows_per_pass(own.model) - 1
        with self._lock:
            alike = (x for x in self._pending if x.model is model and x.options == options)
            others = [each for each in alike if each is not own][:room]
            self._pending = [each for each in self._pending if each not in (own, *others)]
        if others:
            with suppress(Exception):  # then each runs alone, and only the culprit fails
                images = [each.image for each in (own, *others)]
                own.result, *results = explain_many(model, images, options)
                for other, result in zip(others, results, strict=True):
                    other.result = result
                    self._queue.serve(model.module, other.ticket)
                self.taken_along += len(others)
        own.result = own.result or explain_fitted(model, own.image, options)
