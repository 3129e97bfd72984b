"""The app's allowlist: the models and data sets named at launch, and no others."""

import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from uncertainty_core import hub
from uncertainty_core.bundles.architecture import Factory
from uncertainty_core.bundles.folder import installed, modification_stamp
from uncertainty_core.bundles.model import AnyModel, Model, require_opinions
from uncertainty_core.bundles.spec import Answer, Description
from uncertainty_core.devices import choose_device
from uncertainty_core.errors import InputError
from uncertainty_core.files import unused
from uncertainty_core.inputs.datasets import named
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.datasets.read import datasets_in, read_dataset
from uncertainty_core.progress import Progress, silent
from uncertainty_core.server.cache import model_cache
from uncertainty_core.tasks.registry import describe, description_type, load
from uncertainty_core.tasks.zero_shot import ZeroShot, split_name

FIRST_MODEL = "mnist"
_with_words = lru_cache(16)(ZeroShot.with_classes)


class Catalogue:
    """Visitors choose by name from these lists; nothing that they send is used as a path."""

    def __init__(self) -> None:
        self.device, self.loaded = os.environ.get("DOUBTMAP_DEVICE", "auto"), model_cache()
        self._loading: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)
        self._model_folders: Sequence[Path] = ()
        self._factory: Factory | None = None
        self._roots: list[Path] = []
        self._sources: dict[str, str | Path] = {}
        self._datasets: dict[str, Dataset] = {}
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

    def models(self, gives: Answer | None = "opinion") -> dict[str, Path]:
        """Bundles by name: the launcher's own first, then ``FIRST_MODEL``, then the rest."""
        bundled, every = installed(), installed(self._model_folders).items()
        found = [x for x in every if gives is None or gives in description_type(x[1]).gives]
        return dict(sorted(found, key=lambda x: (x[0] in bundled, x[0] != FIRST_MODEL)))

    def reading(self, kind: str) -> list[str]:
        """The bundled models that are for that kind of image."""
        return [name for name in installed() if self.description(name).about.reads == kind]

    def model(self, name: str) -> Model:
        """The name of one with typed classes may end in those."""
        own, words = (name, []) if name in installed(self._model_folders) else split_name(name)
        model = require_opinions(self.model_of_any_task(own))
        return _with_words(model, tuple(words)) if words and isinstance(model, ZeroShot) else model

    def model_of_any_task(self, name: str, progress: Progress | None = None) -> AnyModel:
        """The shared copy, loaded again if its files change. ``progress`` follows a download."""
        if progress and (weights := self.description(name).hub) and not hub.is_cached(weights):
            hub.download(weights, progress)
        folder = self._folder(name)

        def prepared() -> AnyModel:
            model = load(folder, choose_device(self.device), self._factory, name)
            if isinstance(model, Model):
                _ = model.pooling  # pages ask for it, and must not run a network that others use
            return model

        with self._loading[folder]:
            return self.loaded((name, folder, modification_stamp(folder)), prepared)

    def description(self, name: str) -> Description:
        return describe(self._folder(name))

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
