"""The one place that names a device."""

import torch

from uncertainty_core.errors import InputError


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The named device if it is here; for ``"auto"``, the accelerator if there is one."""
    present = ["cpu"]
    if torch.backends.mps.is_available():
        present.insert(0, "mps")
    if torch.cuda.is_available():
        present = ["cuda", *(f"cuda:{n}" for n in range(torch.cuda.device_count())), *present]
    if str(name) not in ("auto", *present):
        raise InputError(
            f'There is no device "{name}" on this computer. Choose auto or {" or ".join(present)}.'
        )
    return torch.device(present[0] if name == "auto" else name)
