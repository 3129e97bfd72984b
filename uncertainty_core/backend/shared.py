"""The backend that every page, command and library call in a process goes through."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import torch
from torch import nn

from uncertainty_core.analysis.explain import explain_fitted
from uncertainty_core.analysis.explanation import Findings, Options
from uncertainty_core.backend.device import choose_device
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
    """Loaded models, turns on them, and a cache of explanations."""

    def __init__(self, cache_bytes: int = CACHE_BYTES) -> None:
        self._turns = Turns()
        self._results: Cache[Findings] = Cache(cache_bytes, _size_of)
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

    def explain(
        self,
        model: Model,
        image: Image,
        options: Options,
        background: Sequence[Image] = (),
        progress: Progress = silent,
    ) -> Findings:
        """Explain ``image``, or recall the answer."""
        fitted, *others = (
            model.spec.preprocessing.fit(x, options.fit) for x in (image, *background)
        )
        pixels = tuple(each.digest for each in (fitted, *others))
        key = (
            model.name,
            model.digest,
            _fingerprint(model.network),
            pixels,
            fitted.notes,
            fitted.frame,
            options,
        )

        def job(tick: Progress) -> Findings:
            return explain_fitted(model, fitted, options, others, tick)

        return self._results.get(key, lambda: self.run(model.network, job, progress))


def _fingerprint(network: nn.Module) -> tuple[int, bytes]:
    """Changes when the weights do: ``model.network`` is public, and people do scramble it.

    The edit counter misses writes through ``.data``, and the samples miss small edits.
    """
    weights = list(network.parameters())
    samples = torch.cat([w.detach().flatten()[:: w.numel() // 4 + 1] for w in weights])
    edits = sum(tensor._version for tensor in (*weights, *network.buffers()))
    return edits, samples.cpu().float().numpy().tobytes()


def _size_of(result: Findings) -> int:
    maps = (len(result.maps.by_class) + 2) * result.maps.belief.nbytes
    return maps + result.image.pixels.nbytes + result.origin.held_out_scores.nbytes + 4096


BACKEND = Backend()
