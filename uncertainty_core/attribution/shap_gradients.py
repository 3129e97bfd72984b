"""SHAP values by expected gradients, through ``shap.GradientExplainer``."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

import numpy as np
import torch
from torch import Tensor, nn

from uncertainty_core.attribution.protocol import Attribution, Request, Tick, positive_maps

BLOCK = 8  # fixed, so that a result depends on the seed and on nothing else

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
    shap: ModuleType, request: Request, x: Tensor, classes: Sequence[int], tick: Tick
) -> Attribution:
    explainer = shap.GradientExplainer(
        _Chosen(request.forward.network, classes), request.background(), batch_size=BLOCK
    )
    total = np.zeros((*x.shape[1:], len(classes)))
    for block, start in enumerate(range(0, request.samples, BLOCK)):
        tick(start / request.samples)
        count = min(BLOCK, request.samples - start)
        seed = int(np.random.SeedSequence([request.seed, block]).generate_state(1)[0])
        with _borrowed_random_state():
            values = explainer.shap_values(x, nsamples=count, rseed=seed)
        total += count * np.reshape(values, total.shape)
    return Attribution(positive_maps(torch.from_numpy(total).movedim(-1, 0)))


class _Chosen(nn.Module):
    """Only the wanted classes' scores, because shap explains every output that it is shown."""

    def __init__(self, network: nn.Module, classes: Sequence[int]) -> None:
        super().__init__()
        self.run = network.__call__  # not a submodule, or shap would clear its gradients
        self.classes = list(classes)

    def forward(self, batch: Tensor) -> Tensor:
        return self.run(batch.clone())[:, self.classes]


@contextmanager
def _borrowed_random_state() -> Iterator[None]:
    """shap reseeds NumPy for the whole process; take turns, and put the state back."""
    with _NUMPY_STATE:
        state = np.random.get_state()  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002
