"""Choosing a device, and what torch's devices and modes ask of the code that runs on them."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn
from torch.nn import functional

from uncertainty_core.errors import InputError, reason, warn

ONE_THREAD_AT_A_TIME = {"mps"}  # or the process aborts (pytorch#197805)
_LOCK = threading.RLock()
_NETWORK_LOCKS: WeakKeyDictionary[nn.Module, threading.RLock] = WeakKeyDictionary()
_TF32_LOCK = threading.Lock()
_tf32_users: list[ExitStack] = []  # each restores the settings from before the first


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters(), torch.empty(0)).device


def device_lock(device: torch.device) -> AbstractContextManager[object]:
    """Hold this around any use of ``device``. On most, it does nothing."""
    return _LOCK if device.type in ONE_THREAD_AT_A_TIME else nullcontext()


@contextmanager
def device_lock_released(device: torch.device) -> Iterator[None]:
    """Inside ``device_lock``, let other threads use ``device`` for a while."""
    is_held = device.type in ONE_THREAD_AT_A_TIME
    if is_held:
        _LOCK.release()
    try:
        yield
    finally:
        if is_held:
            _LOCK.acquire()


@contextmanager
def network_lock(network: nn.Module) -> Iterator[None]:
    """Hold this around passes through ``network``: its hooks and modes are shared by threads."""
    with device_lock(device_of(network)), _NETWORK_LOCKS.setdefault(network, threading.RLock()):
        yield


def share_lock(network: nn.Module, other: nn.Module) -> None:
    """For a new ``network`` that has layers in common with the ``other``."""
    _NETWORK_LOCKS[network] = _NETWORK_LOCKS.setdefault(other, threading.RLock())


def fast_layout(device: torch.device) -> torch.memory_format:
    """Channels last; but on MPS, BatchNorm then crashes or errs (pytorch#175189, #181411)."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """For training: bfloat16 on a CPU that computes in it, where a step takes 0.6 of the time."""
    abilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return torch.autocast(
        "cpu", enabled=device.type == "cpu" and abilities.get("avx512_bf16", False)
    )


@contextmanager
def deterministic_kernels() -> Iterator[None]:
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


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The named device if it is here and works; for ``"auto"``, such an accelerator or the CPU."""
    present = ["cpu"]
    if torch.backends.mps.is_available():
        present.insert(0, "mps")
    if torch.cuda.is_available():
        present = ["cuda", *(f"cuda:{n}" for n in range(torch.cuda.device_count())), *present]
    if str(name) not in ("auto", *present):
        raise InputError(
            f'There is no device "{name}" on this computer. Choose auto or {" or ".join(present)}.'
        )
    device = torch.device(present[0] if name == "auto" else name)
    if not (fault := device_fault(device)):
        return device
    if name != "auto":
        raise InputError(f"{fault} Choose the device cpu.")
    warn(f"{fault} The CPU is used instead.")
    return torch.device("cpu")


@cache
def device_fault(device: torch.device) -> str | None:
    """Why ``device`` is of no use. Current builds of torch see older cards, and cannot run them."""
    if device.type == "cpu":
        return None
    with device_lock(device), warnings.catch_warnings(record=True, action="always") as said:
        try:
            found = _trial(device)
        except (RuntimeError, AssertionError) as error:
            cause = " ".join(str(said[0].message).split())[:300] if said else reason(error)
        else:
            expected = _trial(torch.device("cpu"))
            if (found - expected).abs().max() < 0.02 * expected.abs().max():  # TF32 is that rough
                return None
            cause = "its results differ from the CPU's"
    return f"The device {device} does not work ({cause}). Install a build of torch that suits it."


@torch.inference_mode(False)
def _trial(device: torch.device) -> torch.Tensor:
    """The gradient through a convolution and a product."""
    noise = torch.randn(3, 4, 4, 8, 8, generator=torch.Generator().manual_seed(0)).to(device)
    x, kernel, matrix = noise[0].clone().requires_grad_(), noise[1, ..., :3, :3], noise[2]
    features = functional.conv2d(x, kernel, padding=1)
    return torch.autograd.grad((features @ matrix).square().sum(), x)[0].cpu()


@contextmanager
def reset_grad_mode() -> Iterator[None]:
    """Outside ``no_grad``, ``inference_mode`` and ``autocast``. It also decorates a function."""
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
    ):
        yield
