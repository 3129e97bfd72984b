"""The stand-in finds each kind of planted fault, and passes what CUDA and MPS allow."""

import copy
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
import torch

import uncertainty_core as uc
from tests.standin.device import (
    DEVICE,
    FLOAT64,
    GENERATOR,
    LOCK,
    MIXED,
    NUMPY,
    UNLOCKED,
    recorded_faults,
)
from uncertainty_core import devices

PLANTED = {
    "sum": (MIXED, lambda x: x + torch.ones(3)),
    "sum with a device scalar": (MIXED, lambda x: torch.ones(3) + x.sum()),
    "sum into a CPU scalar": (MIXED, lambda x: torch.zeros(()).add_(x.sum())),
    "stack of scalars": (MIXED, lambda x: torch.stack([x.sum(), torch.zeros(())])),
    "layer left behind": (MIXED, lambda x: torch.nn.Linear(3, 1)(x)),
    "device mask": (MIXED, lambda x: torch.ones(3)[x > 0]),
    "CPU index to gather": (MIXED, lambda x: x.gather(0, torch.tensor([0]))),
    "CPU values by index": (MIXED, lambda x: x.index_put((torch.tensor([0, 1]),), torch.ones(2))),
    "numpy": (NUMPY, lambda x: x.numpy()),
    "asarray": (NUMPY, np.asarray),
    "double": (FLOAT64, lambda x: x.double()),
    "double on the way out": (FLOAT64, lambda x: x.to("cpu", torch.float64)),
    "NumPy's default type": (FLOAT64, lambda x: torch.as_tensor(np.ones(3), device=x.device)),
    "randn": (GENERATOR, lambda x: torch.randn(3, device=x.device, generator=torch.Generator())),
    "uniform_": (GENERATOR, lambda x: x.uniform_(generator=torch.Generator())),
}
ALLOWED = {
    "CPU scalar": lambda x: x * torch.tensor(2, dtype=torch.float64),
    "CPU index": lambda x: x[torch.tensor([2, 0])],
    "list index": lambda x: x[[2, 0]],
    "copy": lambda x: x.copy_(torch.ones(3)),
    "write through a view": lambda x: (x[1:].zero_(), x)[1],
    "reshape in place": lambda x: x.unsqueeze_(0),
    "arange": lambda x: torch.arange(4, device=x.device),
    "new_tensor": lambda x: x.new_tensor([4, 5]),
    "double at home": lambda x: x.cpu().double().to(x),
    "deepcopy": copy.deepcopy,
}


def kinds(faults):
    return {fault.kind for fault in faults}


@pytest.mark.parametrize("mode", [nullcontext, torch.inference_mode])
@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_fault_is_recorded(name, mode):
    kind, use = PLANTED[name]
    with LOCK, mode(), recorded_faults() as faults:
        use(torch.ones(3, device=DEVICE))
    assert kinds(faults) == {kind}


@pytest.mark.parametrize("mode", [nullcontext, torch.inference_mode])
@pytest.mark.parametrize("name", ALLOWED)
def test_what_is_allowed_stays_on_the_device_and_equals_the_cpu(name, mode):
    with LOCK, mode():
        there, here = (ALLOWED[name](torch.tensor([1.0, 2, 3], device=x)) for x in (DEVICE, "cpu"))
        assert (there.device, there.shape, there.tolist()) == (DEVICE, here.shape, here.tolist())


def test_use_without_the_lock_is_recorded_forwards_backwards_and_in_another_thread():
    with LOCK:
        x = torch.ones(3, device=DEVICE, requires_grad=True)
        y = x.square()
    with recorded_faults() as forwards:
        x.exp()
    with recorded_faults() as backwards:
        torch.autograd.grad(y, x, y.detach())
    with LOCK, recorded_faults() as elsewhere, ThreadPoolExecutor() as threads:
        threads.submit(x.exp).result()
    assert kinds(forwards) == kinds(backwards) == kinds(elsewhere) == {UNLOCKED}


def test_the_stand_in_passes_the_trial_of_a_new_device():
    assert devices.device_fault(DEVICE) is None


def test_an_input_that_doubtmap_leaves_on_the_cpu_is_found(monkeypatch, seven):
    model = uc.load_model("mnist", DEVICE)
    monkeypatch.setattr(type(model), "network_input", lambda _, pictures: pictures)
    with recorded_faults() as faults:
        uc.score(model, [seven])
    assert kinds(faults) == {MIXED}


def test_a_lock_that_doubtmap_does_not_take_is_found(monkeypatch, seven):
    model = uc.load_model("mnist", DEVICE)
    monkeypatch.setattr(devices, "ONE_THREAD_AT_A_TIME", set())
    with recorded_faults() as faults:
        uc.score(model, [seven])
    assert kinds(faults) == {UNLOCKED}
