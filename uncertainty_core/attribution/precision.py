"""Full float32 while maps are made."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch

_LOCK = threading.Lock()
_users: list[ExitStack] = []  # each holds what puts back the settings from before the first


@contextmanager
def full_precision() -> Iterator[None]:
    """Switch off TF32, whose 10-bit mantissa would break FullGrad's completeness.

    CUDA uses it for convolutions by default. The switches belong to the whole process, so they go
    back when the last thread leaves.
    """
    with _LOCK:
        _users.append(_users[0] if _users else _switch_off_tf32())
    try:
        yield
    finally:
        with _LOCK:
            restore = _users.pop()
            if not _users:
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
