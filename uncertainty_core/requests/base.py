"""What every request for a figure has in common."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from uncertainty_core.bundles.model import Model
from uncertainty_core.figures.content.result import FigureSource, Input, ResultFigure
from uncertainty_core.parameters import Parameters
from uncertainty_core.progress import Progress, silent

R = TypeVar("R")
Models = Sequence[Model]
Inputs = Sequence[Input]


class FigureRequest(Parameters, Generic[R]):
    """A figure's every parameter. Its fields are stored in figure archives, so they must last."""

    kind: str

    def make(self, models: Models, inputs: Inputs, progress: Progress = silent) -> ResultFigure[R]:
        """Compute through the shared backend, and lay the result out."""
        names = [(model.name, model.digest) for model in models]
        source = FigureSource(self.model_dump(mode="json"), names, inputs)
        return replace(self.build(models, inputs, progress), source=source)

    @abstractmethod
    def build(self, models: Models, inputs: Inputs, progress: Progress) -> ResultFigure[R]: ...
