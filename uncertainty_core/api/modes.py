"""The library works alike under any of torch's modes that its caller is in."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def usual_modes() -> Iterator[None]:
    """Outside ``no_grad``, ``inference_mode`` and ``autocast``. It also decorates a function."""
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
    ):
        yield
