"""What some devices ask of the code that runs on them. ``backend.device`` chooses one."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import nn

ONE_THREAD_AT_A_TIME = {"mps"}  # or the process aborts (pytorch#197805)
_LOCK = threading.RLock()


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters(), torch.empty(0)).device


def alone_on(device: torch.device) -> AbstractContextManager[object]:
    """Hold this around any use of ``device``. On most, it does nothing."""
    return _LOCK if device.type in ONE_THREAD_AT_A_TIME else nullcontext()


@contextmanager
def stepping_aside(device: torch.device) -> Iterator[None]:
    """Inside ``alone_on``, let other threads use ``device`` for a while."""
    is_held = device.type in ONE_THREAD_AT_A_TIME
    if is_held:
        _LOCK.release()
    try:
        yield
    finally:
        if is_held:
            _LOCK.acquire()


def fast_layout(device: torch.device) -> torch.memory_format:
    """Channels last; but on MPS, BatchNorm then crashes or errs (pytorch#175189, #181411)."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


@contextmanager
def repeatable() -> Iterator[None]:
    """cuDNN's fastest kernels add in any order, and so give other weights each time."""
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before
