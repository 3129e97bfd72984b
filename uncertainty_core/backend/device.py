"""The one place that chooses a device."""

import warnings
from functools import cache

import torch
from torch.nn import functional

from uncertainty_core.devices import alone_on
from uncertainty_core.errors import InputError, reason, warn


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
    if not (fault := fault_of(device)):
        return device
    if name != "auto":
        raise InputError(f"{fault} Choose the device cpu.")
    warn(f"{fault} The CPU is used instead.")
    return torch.device("cpu")


@cache
def fault_of(device: torch.device) -> str | None:
    """Why ``device`` is of no use. Current builds of torch see older cards, and cannot run them."""
    if device.type == "cpu":
        return None
    with alone_on(device), warnings.catch_warnings(record=True, action="always") as said:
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
