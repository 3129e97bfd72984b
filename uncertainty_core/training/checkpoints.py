"""Checkpoints, from which an interrupted training or evaluation resumes."""

import hashlib
import io
import json
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load, save

from uncertainty_core.analysis.metrics import Arrays
from uncertainty_core.errors import warn
from uncertainty_core.files import real, remove_stale_temporaries, replace_file, shortened
from uncertainty_core.progress import Progress, silent

Memo = Callable[[str, Callable[[], Arrays]], Arrays]
"""Gives the arrays kept under a key, and makes them if there are none."""


def no_memo(_key: str, make: Callable[[], Arrays]) -> Arrays:
    return make()


def fingerprint(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


class Checkpoints:
    """A ``Memo`` in a folder. Keys are digests of all that the arrays depend on."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.recalled = folder, 0

    def __call__(self, key: str, make: Callable[[], Arrays]) -> Arrays:
        with suppress(OSError, SafetensorError):  # missing or damaged: the remedy is the same
            arrays = load((self._folder / key).read_bytes())
            self.recalled += 1
            return arrays
        arrays = {name: np.ascontiguousarray(values) for name, values in make().items()}
        replace_file(self._folder / key, save(arrays))
        return arrays

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def checkpoints_for(bundle: Path) -> Path:
    """The hidden folder beside a bundle that holds its training state."""
    folder = real(bundle)
    return folder.parent / f".{shortened(folder.name, 240)}.checkpoint"


def clear_checkpoints(folder: Path) -> None:
    """Remove the training state, and the folder unless it holds something else."""
    remove_stale_temporaries(folder / "model")
    with suppress(OSError):
        for path in folder.iterdir():
            if re.fullmatch("model|fold-[0-9]+", path.name):
                path.unlink()
        folder.rmdir()


@dataclass(frozen=True)
class TrainingRun:
    """Without a folder of ``checkpoints``, nothing is kept. ``name`` is this run's file there."""

    device: torch.device
    progress: Progress = silent
    checkpoints: Path | None = None
    name: str = "model"
    fingerprint: str = ""

    def on(self, facts: Iterable[str | bytes]) -> Self:
        """With a fingerprint of the recipe and the data, so that only the same run resumes."""
        digest = hashlib.sha256()
        for fact in facts:
            digest.update(fact.encode() if isinstance(fact, str) else fact)
        return replace(self, fingerprint=digest.hexdigest())

    def save(self, state: dict[str, Any]) -> None:
        if self.checkpoints:
            buffer = io.BytesIO()
            torch.save(state | {"fingerprint": self.fingerprint}, buffer)
            replace_file(self.checkpoints / self.name, buffer.getvalue())

    def load(self) -> dict[str, Any] | None:
        if not (self.checkpoints and (path := self.checkpoints / self.name).is_file()):
            return None
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
            if state["fingerprint"] == self.fingerprint:
                return state
            problem = "was made with other data or options"
        except Exception:  # whatever is wrong with it, the remedy is the same
            problem = "is damaged"
        warn(f"The checkpoint of an earlier run {problem}, so training starts afresh.")
        return None
