"""Where jobs run. A job is ``function(model, *arguments, progress)``, and can be pickled."""

from collections.abc import Callable, Sequence
from typing import Any

from uncertainty_core.analysis.explain import explain_fitted
from uncertainty_core.backend.batches import Batches, is_small
from uncertainty_core.backend.loading import AnyModel
from uncertainty_core.backend.queue import FairQueue
from uncertainty_core.bundles.model import Model
from uncertainty_core.progress import Progress

Runner = Callable[[Callable[..., Any], AnyModel, Sequence[Any], Progress], Any]


class LocalRunner:
    """In the caller's thread, in the model's queue."""

    def __init__(self) -> None:
        self.queue = FairQueue()
        self.batches = Batches(self.queue)

    def __call__(
        self, job: Callable[..., Any], model: AnyModel, given: Any, progress: Progress
    ) -> Any:
        if job is explain_fitted and isinstance(model, Model) and is_small(model, *given[:2]):
            return self.batches.explain(model, given[0], given[1], progress)
        return self.queue.run(model.module, lambda x: job(model, *given, progress=x), progress)
