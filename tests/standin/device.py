"""A second torch device, which computes on the CPU and records what CUDA or MPS would refuse.

Faults are recorded and not raised, since code under test may catch an error and carry on by
another route. Importing this module changes torch for the whole process, and cannot be undone.
"""

import threading
import traceback
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import torch
from torch.utils import backend_registration

backend_registration._setup_privateuseone_for_python_backend("standin")

DEVICE = torch.device("standin", 0)
LOCK = threading.RLock()
"""Whoever uses the device must hold this, as on MPS."""

MIXED = "tensors of two devices"
NUMPY = "conversion to NumPy"
FLOAT64 = "float64"
GENERATOR = "a CPU generator"
UNLOCKED = "use without the lock"

aten = torch.ops.aten
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class Fault(NamedTuple):
    kind: str
    operation: str
    callers: str


_faults = []


@contextmanager
def recorded_faults():
    """A list that gets the block's distinct faults, from every thread, when the block ends."""
    start, found = len(_faults), []
    try:
        yield found
    finally:
        found += dict.fromkeys(_faults[start:])
        del _faults[start:]


def _record(kind, operation):
    frames = [
        f"{'/'.join(frame.f_code.co_filename.split('/')[-2:])}:{line}"
        for frame, line in traceback.walk_stack(None)
        if frame.f_globals.get("__name__", "").startswith(("uncertainty_core", "tests"))
        and frame.f_globals is not globals()
    ]
    _faults.append(Fault(kind, str(operation), " from ".join(frames[:4])))


class DeviceTensor(torch.Tensor):
    """Torch sees its shape and device. Its numbers are in the CPU tensor ``host``."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        # A view of an ordinary tensor is ordinary even in inference mode.
        with torch.inference_mode(host.is_inference()):
            tensor = cls._make_wrapper_subclass(
                cls,
                host.shape,
                host.stride(),
                host.storage_offset(),
                None,
                host.dtype,
                device=DEVICE,
            )
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _dispatch(operation, *args, **kwargs or {})

    def numpy(self, *, force=False):
        """``np.asarray`` comes here too."""
        if not force:
            _record(NUMPY, "numpy")
        return self.detach().cpu().numpy()

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"{self.host} on {DEVICE}"

    def __reduce_ex__(self, protocol):
        """A checkpoint holds it as ``map_location="cpu"`` would read it."""
        return self.detach().cpu().__reduce_ex__(protocol)

    def __deepcopy__(self, memo):
        twin = self.detach().clone().requires_grad_(self.requires_grad)
        is_parameter = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(twin, self.requires_grad) if is_parameter else twin

    # With these two, Module.to replaces a parameter whole. Otherwise it would lose ``host``.
    def __tensor_flatten__(self):
        return ["host"], None

    @classmethod
    def __tensor_unflatten__(cls, tensors, *_):
        return cls(tensors["host"])


def _dispatch(operation, /, *args, **kwargs):
    if operation.overloadpacket is aten.to:  # which only inference mode leaves whole
        return operation.decompose(*args, **kwargs)
    _check_call(operation, args, kwargs)
    destination = kwargs.get("device") or DEVICE
    host_kwargs = {name: "cpu" if name == "device" else _to_host(x) for name, x in kwargs.items()}
    result = operation(*_to_host(args), **host_kwargs)
    if operation._schema.is_mutable:
        for tensor in (*args[:1], *kwargs.values()):
            _follow_reshaping(tensor)
        return result  # torch hands its caller the original arguments
    for each in result if isinstance(result, list | tuple) else [result]:
        if getattr(each, "dtype", None) == torch.float64:
            _record(FLOAT64, operation)
    return _to_device(result) if destination.type == DEVICE.type else result


def _to_host(value):
    if isinstance(value, list | tuple):
        return list(map(_to_host, value))
    return value.host if isinstance(value, DeviceTensor) else value


def _to_device(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_to_device, value))
    return DeviceTensor(value) if isinstance(value, torch.Tensor) else value


def _follow_reshaping(tensor):
    """``unsqueeze_`` and ``out=`` change the shape of ``host``."""
    if isinstance(tensor, DeviceTensor):
        host = tensor.host
        if (tensor.shape, tensor.stride()) != (host.shape, host.stride()):
            tensor.data = DeviceTensor(host)


def _check_call(operation, args, kwargs):
    if not (operation.is_view or _is_locked()):
        _record(UNLOCKED, operation)
    if kwargs.get("generator") is not None:  # the stand-in has none of its own
        _record(GENERATOR, operation)
    if _mixes_devices(operation, args, kwargs):
        _record(MIXED, operation)


def _is_locked():
    if LOCK._is_owned():
        return True
    # Autograd has a thread of its own for each device, which works for whoever holds the lock.
    if torch._C._current_graph_task_id() == -1:
        return False
    if is_free := LOCK.acquire(blocking=False):
        LOCK.release()
    return not is_free


def _mixes_devices(operation, args, kwargs):
    """CUDA takes from the CPU only a copy's source, indices, and a scalar that it merely reads."""
    if operation.overloadpacket is aten.copy_:
        return False
    if operation.overloadpacket in _INDEXING:
        if _is_on_cpu(args[0]):
            return True
        args = args[:1] + args[2:]
    if operation._schema.is_mutable and args and _is_on_cpu(args[0]):
        return True
    for each in (*args, *kwargs.values()):
        if isinstance(each, list | tuple) and any(map(_is_on_cpu, each)):
            return True
        if _is_on_cpu(each) and each.ndim:
            return True
    return False


def _is_on_cpu(value):
    return isinstance(value, torch.Tensor) and not isinstance(value, DeviceTensor)


def _upload(source, target, non_blocking=False):
    """``torch.tensor(..., device=...)`` copies without asking ``__torch_dispatch__``."""
    target.host.copy_(source)
    return target


# A new tensor has no DeviceTensor among its arguments, so it needs kernels of the device's own.
_KERNELS = torch.library.Library("aten", "IMPL")
for _allocate in (aten.empty.memory_format, aten.empty_strided.default):
    _KERNELS.impl(_allocate, partial(_dispatch, _allocate), "PrivateUse1")
_KERNELS.impl(aten._copy_from.default, _upload, "PrivateUse1")
