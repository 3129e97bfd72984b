"""What every view has in common."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.content.result import Exhibit, Input, Source
from uncertainty_core.parameters import Parameters
from uncertainty_core.progress import Progress, silent

R = TypeVar("R")


class View(Parameters, Generic[R]):
    """A figure's every parameter. Its fields are stored in figure archives, so they must last."""

    kind: str

    def make(
        self, models: Sequence[Model], inputs: Sequence[Input], progress: Progress = silent
    ) -> Exhibit[R]:
        """Compute through the shared backend, and lay the result out."""
        names = [(model.name, model.digest) for model in models]
        source = Source(self.model_dump(mode="json"), names, inputs)
        return replace(self.exhibit(models, inputs, progress), source=source)

    @abstractmethod
    def exhibit(
        self, models: Sequence[Model], inputs: Sequence[Input], progress: Progress
    ) -> Exhibit[R]: ...
