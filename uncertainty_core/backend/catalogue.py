"""What the app offers its visitors: the models and data sets named at launch, and no others."""

import threading
from collections.abc import Sequence
from pathlib import Path

from uncertainty_core.analysis.ownership import Ownership, sampled_ownership
from uncertainty_core.backend.loading import AnyModel, classifier
from uncertainty_core.backend.shared import BACKEND
from uncertainty_core.bundles.folder import CLASSIFICATION, installed, read_description
from uncertainty_core.bundles.model import Model
from uncertainty_core.bundles.regressor_spec import RegressorSpec
from uncertainty_core.bundles.spec import Spec
from uncertainty_core.errors import InputError
from uncertainty_core.files import unused
from uncertainty_core.inputs.datasets import named
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.datasets.read import datasets_in, read_dataset
from uncertainty_core.networks import hub
from uncertainty_core.networks.architecture import Factory
from uncertainty_core.progress import Progress, silent

FIRST_MODEL = "mnist"


class Catalogue:
    """Visitors choose by name from these lists; nothing that they send is used as a path."""

    def __init__(self) -> None:
        self._model_folders: Sequence[Path] = ()
        self._factory: Factory | None = None
        self._roots: list[Path] = []
        self._sources: dict[str, str | Path] = {}
        self._datasets: dict[str, Dataset] = {}
        self._ownership: dict[tuple[str, str], Ownership] = {}
        self._reading = threading.Lock()

    def offer(
        self,
        model_folders: Sequence[Path],
        data: Sequence[str],
        factory: Factory | None,
        progress: Progress = silent,
    ) -> None:
        """Add the launcher's own. A set that is named outright is read now, so as to fail now."""
        self._model_folders, self._factory = model_folders, factory
        paths = [Path(source).expanduser().absolute() for source in data]
        self._roots = [path if path.is_dir() else path.parent for path in paths if path.exists()]
        for source, path in zip(data, paths, strict=True):
            collection = datasets_in(path)
            for member in collection:
                self._sources[unused(member.name, self._sources)] = member
            if not collection:
                progress("Reading data sets", 0)
                dataset = read_dataset(source, within=self._roots)
                name = unused(dataset.name, self._sources)
                self._sources[name], self._datasets[name] = source, dataset

    def models(self, task: str | None = CLASSIFICATION) -> dict[str, Path]:
        """Bundles by name: the launcher's own first, then ``FIRST_MODEL``, then the rest."""
        bundled, found = installed(), installed(self._model_folders, task)
        return dict(sorted(found.items(), key=lambda x: (x[0] in bundled, x[0] != FIRST_MODEL)))

    def model(self, name: str) -> Model:
        return classifier(self.model_of_any_task(name))

    def model_of_any_task(self, name: str, progress: Progress | None = None) -> AnyModel:
        """``progress`` follows the download, if there is one."""
        if progress and (weights := self.description(name).hub) and not hub.is_cached(weights):
            hub.download(weights, progress)
        return BACKEND.model(name, self._folder(name), self._factory)

    def description(self, name: str) -> Spec | RegressorSpec:
        return read_description(self._folder(name))

    def to_download(self, name: str) -> str | None:
        """The repository of the model's backbone, if that is not here yet."""
        weights = self.description(name).hub
        return weights.repository if weights and not hub.is_cached(weights) else None

    def _folder(self, name: str) -> Path:
        if (folder := installed(self._model_folders).get(name)) is None:
            raise InputError(f"The model {name} is no longer installed. Choose another.")
        return folder

    def is_own(self, model: str) -> bool:
        return model not in installed()

    def candidates_for(self, model: Model) -> list[str]:
        """The sets that may be the model's own: of its name, or open and with its classes."""
        by_name = [
            x for x in self.datasets() if named.source_name(x.partition(".")[0]) == model.name
        ]
        by_classes = [
            name
            for name, data in list(self._datasets.items())
            if data.classes and None not in map(model.spec.class_index, data.classes)
        ]
        return list(dict.fromkeys(by_name + by_classes))

    def ownership(self, model: Model, name: str) -> Ownership:
        key = model.digest, name
        if key not in self._ownership:
            self._ownership[key] = sampled_ownership(model, self.dataset(name), BACKEND.run)
        return self._ownership[key]

    def datasets(self) -> list[str]:
        """The launcher's sets, then the public ones that have been downloaded."""
        return list(self._all_sources())

    def dataset(self, name: str) -> Dataset:
        with self._reading:
            if name not in self._datasets:
                source = self._all_sources().get(name)
                if source is None:
                    raise InputError(f"The data set {name} is not on offer. Choose another.")
                self._datasets[name] = (
                    read_dataset(source, within=self._roots)
                    if isinstance(source, Path)
                    else named.named_dataset(source)
                )
            return self._datasets[name]

    def _all_sources(self) -> dict[str, str | Path]:
        public = {x.title: key for key, x in named.SOURCES.items() if named.is_downloaded(key)}
        return self._sources | {k: v for k, v in public.items() if k not in self._sources}


CATALOGUE = Catalogue()
