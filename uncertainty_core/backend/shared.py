"""The backend that every page, command and library call in a process goes through."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn

from uncertainty_core.analysis.conflict_map import conflict_map
from uncertainty_core.analysis.explain import explain_fitted
from uncertainty_core.analysis.explanation import Findings, Options
from uncertainty_core.backend.device import choose_device
from uncertainty_core.backend.keys import key_of, size_of
from uncertainty_core.backend.turns import Turns
from uncertainty_core.bundles.folder import stamp
from uncertainty_core.bundles.model import Model, load_bundle
from uncertainty_core.cache import Cache
from uncertainty_core.inputs.image import Image
from uncertainty_core.networks.architecture import Factory
from uncertainty_core.progress import Progress, silent

CACHE_BYTES = 256 * 2**20

T = TypeVar("T")


class Backend:
    """Loaded models, turns on them, and a cache of results."""

    def __init__(self, cache_bytes: int = CACHE_BYTES) -> None:
        self._turns = Turns()
        self._results: Cache[Any] = Cache(cache_bytes, size_of)
        self._models: dict[Path, tuple[object, Model]] = {}
        self._loading: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)

    def model(self, name: str, folder: Path, factory: Factory | None = None) -> Model:
        """The one shared copy of a bundle, loaded again if its files have changed."""
        with self._loading[folder]:
            current = stamp(folder)
            if folder not in self._models or self._models[folder][0] != current:
                self._models.pop(folder, None)
                loaded = load_bundle(folder, choose_device(), factory, name)
                self._models[folder] = current, loaded
            return self._models[folder][1]

    def run(
        self, network: nn.Module, job: Callable[[Progress], T], progress: Progress = silent
    ) -> T:
        """Run ``job`` with ``network`` to itself, except while it reports progress."""
        return self._turns.run(network, job, progress)

    def compute(
        self,
        function: Callable[..., T],
        model: Model,
        *arguments: object,
        progress: Progress = silent,
    ) -> T:
        """``function(model, *arguments, progress)`` in the model's turn, or recalled from before.

        The result is shared with whoever asks the same, so it must not be changed.
        """
        key = function, model.name, model.digest, _fingerprint(model.network), key_of(arguments)

        def job(tick: Progress) -> T:
            return function(model, *arguments, progress=tick)

        return self._results.get(key, lambda: self.run(model.network, job, progress))

    def explain(
        self,
        model: Model,
        image: Image,
        options: Options,
        background: Sequence[Image] = (),
        progress: Progress = silent,
    ) -> Findings:
        """Fit ``image`` to the model and explain it."""
        fitted, *others = (
            model.spec.preprocessing.fit(x, options.fit) for x in (image, *background)
        )
        return self.compute(explain_fitted, model, fitted, options, others, progress=progress)

    def with_conflict_map(self, model: Model, result: Findings) -> Findings:
        """``result`` with its conflict map, if the model can make one."""
        if model.local is None:
            return result
        return replace(result, conflict_map=self.compute(conflict_map, model, result.image))


def _fingerprint(network: nn.Module) -> tuple[int, bytes]:
    """Changes when the weights do: ``model.network`` is public, and people do scramble it.

    The edit counter misses writes through ``.data``, and the samples miss small edits.
    """
    weights = list(network.parameters())
    samples = torch.cat([w.detach().flatten()[:: w.numel() // 4 + 1] for w in weights])
    edits = sum(tensor._version for tensor in (*weights, *network.buffers()))
    return edits, samples.cpu().float().numpy().tobytes()


BACKEND = Backend()
