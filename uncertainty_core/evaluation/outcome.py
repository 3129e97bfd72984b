"""What methods made of a set's images, and keeping that on disk so that a run can resume."""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from uncertainty_core.analysis.metrics import Array, Arrays
from uncertainty_core.files import replace_file


@dataclass(frozen=True, eq=False)
class Outcome:
    """One method's results, a row per image.

    Attributes:
        scores: By name, rising with doubt. The first is the method's own.
        answers: A classifier's probabilities, or a regressor's predictions.
    """

    scores: Mapping[str, Array]
    answers: Array
    seconds: Array

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            {name: np.concatenate([x.scores[name] for x in parts]) for name in parts[0].scores},
            np.concatenate([part.answers for part in parts]),
            np.concatenate([part.seconds for part in parts]),
        )


Memo = Callable[[str, Callable[[], Arrays]], Arrays]
"""Gives the arrays kept under a key, and makes them if there are none."""


def forgetful(_key: str, make: Callable[[], Arrays]) -> Arrays:
    return make()


def fingerprint(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def as_arrays(outcomes: Mapping[str, Outcome]) -> Arrays:
    """Flat, with each name's place in it, since a file keeps no order."""
    parts = [
        ((method, name), values)
        for method, each in outcomes.items()
        for name, values in {
            **each.scores,
            "answers": each.answers,
            "seconds": each.seconds,
        }.items()
    ]
    return {json.dumps([place, *name]): values for place, (name, values) in enumerate(parts)}


def from_arrays(arrays: Arrays) -> dict[str, Outcome]:
    methods: dict[str, Arrays] = {}
    for key in sorted(arrays, key=json.loads):
        _, method, name = json.loads(key)
        methods.setdefault(method, {})[name] = arrays[key]
    return {
        name: Outcome(own, own.pop("answers"), own.pop("seconds")) for name, own in methods.items()
    }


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
