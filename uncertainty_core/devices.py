"""What some devices ask of the code that runs on them. ``backend.device`` chooses one."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any

import torch
from torch import nn

ONE_THREAD_AT_A_TIME = {"mps"}  # or the process aborts (pytorch#197805)
_LOCK = threading.RLock()
_TF32_LOCK = threading.Lock()
_tf32_users: list[ExitStack] = []  # each restores the settings from before the first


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


@contextmanager
def full_precision() -> Iterator[None]:
    """Switch off TF32, whose 10-bit mantissa would break FullGrad's completeness.

    CUDA uses it for convolutions by default. The switches belong to the whole process, so they go
    back when the last thread leaves.
    """
    with _TF32_LOCK:
        _tf32_users.append(_tf32_users[0] if _tf32_users else _switch_off_tf32())
    try:
        yield
    finally:
        with _TF32_LOCK:
            restore = _tf32_users.pop()
            if not _tf32_users:
                restore.close()


def _switch_off_tf32() -> ExitStack:
    """Torch has two sets of switches since 2.9, and refuses to read the older unless they agree.

    Networks read those, as in ``cudnn.flags``. Setting an older one overwrites the newer.
    """
    backends: Any = torch.backends
    cudnn, restore = backends.cudnn, ExitStack()
    newer: list[Any] = []
    if hasattr(cudnn, "conv"):
        newer = [cudnn.conv, cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul]
    for each in newer:
        restore.callback(setattr, each, "fp32_precision", each.fp32_precision)
    with suppress(RuntimeError):  # the caller has set the newer ones alone
        restore.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
        cudnn.allow_tf32 = False
    with suppress(RuntimeError):
        restore.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")
    for each in newer:
        each.fp32_precision = "ieee"
    return restore
