"""What a job is filed under in the cache, and how much room its result takes there."""

from collections.abc import Hashable, Mapping
from dataclasses import is_dataclass

import numpy as np
import pandas as pd
from torch import Tensor

from uncertainty_core.inputs.image import Image

OBJECT_BYTES = 256


def key_of(argument: object) -> Hashable:
    """Equal for equal arguments. Anything but images and sequences must hash by its value."""
    if isinstance(argument, Image):
        return argument.digest, argument.notes, argument.frame, argument.medical
    if isinstance(argument, list | tuple):
        return tuple(map(key_of, argument))
    assert isinstance(argument, Hashable)
    return argument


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
    if isinstance(result, pd.DataFrame):
        return int(result.memory_usage(deep=True).sum())
    if is_dataclass(result) or isinstance(result, Mapping):
        result = list((result if isinstance(result, Mapping) else vars(result)).values())
    if isinstance(result, list | tuple):
        return OBJECT_BYTES + sum(size_of(part, counted) for part in result)
    return 32
