"""What a job is filed under in the cache, and how much room its result takes there."""

import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached
from torch import Tensor, nn

from uncertainty_core.backend.loading import AnyModel
from uncertainty_core.bundles.tensors import digest_of
from uncertainty_core.inputs.image import Image

OBJECT_BYTES = 256
MODEL_BYTES = 2 * 2**30


def key_of(argument: object) -> Hashable:
    """Equal for equal arguments. All but the kinds below must hash by value."""
    if isinstance(argument, AnyModel):
        return model_key(argument)
    if isinstance(argument, Image):
        facts = argument.notes, argument.warnings, argument.medical, argument.burned_in
        return argument.digest, argument.frame, *facts
    if isinstance(argument, Tensor):
        return digest_of({"": argument})
    if isinstance(argument, list | tuple):
        return tuple(map(key_of, argument))
    assert isinstance(argument, Hashable)
    return argument


def model_key(model: AnyModel) -> Hashable:
    """The same in every process."""
    return model.name, model.digest


def size_of(result: object, counted: set[int] | None = None) -> int:
    """About how many bytes ``result`` holds, with anything shared counted once."""
    if result is None or isinstance(result, str | float | int):
        return 32
    counted = set() if counted is None else counted
    if id(result) in counted:
        return 0
    counted.add(id(result))
    if isinstance(result, np.ndarray | Tensor):
        return result.nbytes + OBJECT_BYTES
    if isinstance(result, nn.Module):
        return sum(tensor.nbytes for tensor in (*result.parameters(), *result.buffers()))
    if isinstance(result, pd.DataFrame):
        return int(result.memory_usage(deep=True).sum())
    if is_dataclass(result) or isinstance(result, Mapping):
        result = list((result if isinstance(result, Mapping) else vars(result)).values())
    if isinstance(result, list | tuple):
        return OBJECT_BYTES + sum(size_of(part, counted) for part in result)
    return 32


def cache_of(budget: int, size: Callable[[Any], int] = size_of) -> Any:
    """``recall(key, compute)``, which keeps the most recently used values that fit ``budget``."""
    remembered = cached(LRUCache(budget, size), lambda key, _: key, threading.Lock(), info=True)
    return remembered(lambda _key, compute: compute())


def model_cache() -> Any:
    return cache_of(MODEL_BYTES, model_size)


def model_size(model: AnyModel) -> int:
    """A model that is over the whole budget fills it, so that it is kept alone and not never."""
    return min(MODEL_BYTES, size_of([model, model.module]))
