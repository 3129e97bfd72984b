"""What a task does for the library and the command line, and what it is asked with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import pandas as pd
import torch

from uncertainty_core.analysis.score import Scores, score_dataset
from uncertainty_core.bundles.architecture import Factory
from uncertainty_core.bundles.model import AnyModel
from uncertainty_core.bundles.spec import Description
from uncertainty_core.clear.calibration import Preset
from uncertainty_core.errors import InputError
from uncertainty_core.evaluation.plan import Plan
from uncertainty_core.evaluation.report import Report
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.preprocessing.fitting import Fit
from uncertainty_core.progress import Progress, silent
from uncertainty_core.training.checkpoints import Memo, TrainingRun
from uncertainty_core.training.recipe import Recipe

M = TypeVar("M", bound=AnyModel)


@dataclass(frozen=True)
class DataRequest:
    """A data set as the user named it, and any ``foreign`` sets to measure against."""

    source: str
    foreign: Sequence[str] = ()
    groups: Path | None = None
    split: str | None = None
    download: bool = False

    @property
    def path(self) -> Path:
        return Path(self.source).expanduser()

    def images(self, progress: Progress = silent) -> Dataset:
        data = read_dataset(
            self.source, groups=self.groups, download=self.download, progress=progress
        )
        if self.split:
            data = data.of(item for item in data.items if item.split == self.split)
            self.check_has_split(data.name, len(data))
        return data

    def foreign_images(self, progress: Progress) -> list[Dataset]:
        return [read_dataset(x, download=self.download, progress=progress) for x in self.foreign]

    def check_has_split(self, name: str, count: int) -> None:
        if not count:
            raise InputError(f'{name} has no "{self.split}" split. Leave out --split.')


@dataclass(frozen=True)
class TrainingRequest:
    """The options of ``doubtmap train`` and ``doubtmap adapt``."""

    data: DataRequest
    recipe: Recipe
    weights: Path | None = None
    factory: Factory | None = None
    target: str | None = None
    ignore: Sequence[str] = ()


@dataclass(frozen=True)
class ScoreOptions:
    """Those of ``uc.score`` and ``doubtmap scan``.

    Attributes:
        in_distribution: The user's word on whether the labels mean the model's classes.
        scorer: ``score_dataset``, or the like of it on a cluster.
    """

    fit: Fit = "resize"
    preset: Preset | None = None
    preprocessed: bool = False
    by_class: bool = False
    in_distribution: bool | None = None
    scorer: Callable[..., tuple[Dataset, Scores]] = score_dataset

    def suit(self, model: AnyModel) -> bool:
        """Only a model with opinions takes any."""
        return "opinion" in model.spec.gives or self in (USUAL, ScoreOptions(preset="default"))


USUAL = ScoreOptions()


class Evaluation(NamedTuple):
    """The digests of the sets that were read, and the work on them, which is still to be done."""

    digests: Sequence[str]
    run: Callable[[Memo], Report]


class Task(ABC, Generic[M]):
    """A kind of model. A new one is a subclass, and a line in ``registry.TASKS``.

    Attributes:
        name: The ``task`` of its bundles.
        description: The type of their ``model.json``.
    """

    name: str
    description: type[Description]

    @abstractmethod
    def load(
        self, spec: Any, folder: Path, device: torch.device, factory: Factory | None, name: str
    ) -> M: ...

    def suits(self, request: TrainingRequest) -> bool:
        """Whether ``doubtmap train`` should make this kind of model."""
        return False

    @abstractmethod
    def train(self, request: TrainingRequest, run: TrainingRun, memo: Memo) -> M:
        """A calibrated model, with the measures for its card."""

    @abstractmethod
    def score(self, model: M, inputs: Any, options: ScoreOptions) -> pd.DataFrame:
        """The table of ``uc.score``. It may be called from several threads."""

    @abstractmethod
    def scan(
        self, model: M, data: DataRequest, options: ScoreOptions, progress: Progress
    ) -> tuple[pd.DataFrame, list[str]]:
        """The table of ``doubtmap scan``, and its notes, which end with a summary."""

    @abstractmethod
    def evaluation(
        self, model: M, data: DataRequest, plan: Plan, progress: Progress, others: Sequence[Any]
    ) -> Evaluation:
        """For ``doubtmap evaluate ood``. ``others`` are further models, and own scores."""
