"""SHAP values by expected gradients, through ``shap.GradientExplainer``."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from uncertainty_core.attribution.protocol import Attribution, Request, Tick, scaled
from uncertainty_core.attribution.targets import Target
from uncertainty_core.chunks import halving

# A block's size follows from the image's alone, so that a result depends on no device.
MAX_BLOCK, BLOCK_PIXELS = 8, 2 * 224 * 224

_NUMPY_STATE = threading.Lock()


def attribute(request: Request) -> list[Attribution]:
    """Average the gradient between the input and random background images.

    shap has no progress hook, so it is called in blocks, each seeded by (seed, block).
    """
    # On import, shap keeps the tracebacks of its missing extras for good, and with them every
    # calling frame: this image and its graph. Another thread's frames hold nothing.
    with ThreadPoolExecutor(1) as elsewhere:
        shap = elsewhere.submit(import_module, "shap").result()
    return [_one(shap, request, *each) for each in request.one_by_one()]


def _one(
    shap: ModuleType, request: Request, x: Tensor, targets: Sequence[Target], tick: Tick
) -> Attribution:
    size = max(1, min(MAX_BLOCK, BLOCK_PIXELS // x[0, 0].numel()))
    with torch.no_grad():
        network = _AsModule(partial(request.values, targets))
        explainer = shap.GradientExplainer(network, request.background())

    def values(block: int, count: int, at_once: int) -> Any:
        seed = int(np.random.SeedSequence([request.seed, block]).generate_state(1)[0])
        explainer.explainer.batch_size = at_once
        with _borrowed_random_state():
            return explainer.shap_values(x, nsamples=count, rseed=seed)

    total = np.zeros((*x.shape[1:], len(targets)))
    for block, start in enumerate(range(0, request.samples, size)):
        tick(start / request.samples)
        count = min(size, request.samples - start)
        total += count * np.reshape(halving(partial(values, block, count), count)[0], total.shape)
    return Attribution(scaled(torch.from_numpy(total).sum(0).movedim(-1, 0), targets))


class _AsModule(nn.Module):
    """Only the targets' values, because shap explains every output that it is shown."""

    def __init__(self, run: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.run = run  # not a submodule, or shap would clear its gradients

    def forward(self, batch: Tensor) -> Tensor:
        # Without gradients, shap is only counting the outputs, on the whole background at once.
        return self.run(batch if torch.is_grad_enabled() else batch[:1])


@contextmanager
def _borrowed_random_state() -> Iterator[None]:
    """shap reseeds NumPy for the whole process; take turns, and put the state back."""
    with _NUMPY_STATE:
        state = np.random.get_state()  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002
