"""Where jobs run. A job is ``function(model, *arguments, progress)``, and can be pickled."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar, cast

from uncertainty_core.analysis.explain import explain_fitted
from uncertainty_core.backend.batches import Batches, is_small
from uncertainty_core.backend.loading import AnyModel
from uncertainty_core.backend.queue import FairQueue
from uncertainty_core.bundles.model import Model
from uncertainty_core.progress import Progress

T = TypeVar("T")


class Runner(Protocol):
    def run(
        self,
        function: Callable[..., T],
        model: AnyModel,
        arguments: Sequence[Any],
        progress: Progress,
    ) -> T: ...


class LocalRunner:
    """In the caller's thread, in the model's queue."""

    def __init__(self) -> None:
        self.queue = FairQueue()
        self.batches = Batches(self.queue)

    def run(
        self,
        function: Callable[..., T],
        model: AnyModel,
        arguments: Sequence[Any],
        progress: Progress,
    ) -> T:
        if (
            function is explain_fitted
            and isinstance(model, Model)
            and is_small(model, *arguments[:2])
        ):
            return cast(T, self.batches.explain(model, arguments[0], arguments[1], progress))
        return self.queue.run(
            model.network, lambda tick: function(model, *arguments, progress=tick), progress
        )
