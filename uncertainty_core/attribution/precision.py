"""Full float32 while maps are made."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

_LOCK = threading.Lock()
_users: list[list[Any]] = []  # each holds the settings from before the first


@contextmanager
def full_precision() -> Iterator[None]:
    """Switch off TF32, whose 10-bit mantissa would break FullGrad's completeness.

    CUDA uses it for convolutions by default. The switches belong to the whole process, so they go
    back when the last thread leaves.
    """
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    switches: list[tuple[Any, str, object]] = (
        [(cudnn.conv, "fp32_precision", "ieee"), (matmul, "fp32_precision", "ieee")]
        if hasattr(cudnn, "conv")
        else [(cudnn, "allow_tf32", False), (matmul, "allow_tf32", False)]  # before torch 2.9
    )
    with _LOCK:
        _users.append(_users[0] if _users else [getattr(of, name) for of, name, _ in switches])
        for of, name, value in switches:
            setattr(of, name, value)
    try:
        yield
    finally:
        with _LOCK:
            before = _users.pop()
            for (of, name, _), value in zip(switches, () if _users else before, strict=False):
                setattr(of, name, value)
