"""Time contenders side by side, so that a busy machine slows them alike."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch

Contender = Callable[[Any], object]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(contenders: Sequence[Contender], inputs: Iterable[Any]) -> list[float]:
    """Each contender's median seconds, taking turns on each input. The first only warms up."""
    rounds = [[seconds(partial(each, value)) for each in contenders] for value in inputs]
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]


def machine() -> str:
    return f"torch {torch.__version__}, CPU, {torch.get_num_threads()} threads"
