"""SHAP values by expected gradients, through ``shap.GradientExplainer``."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from uncertainty_core.attribution.protocol import Attribution, AttributionJob, Target, Tick, scaled
from uncertainty_core.chunks import in_chunks
from uncertainty_core.preprocessing.fitting import stack

# A block's size follows from the image's alone, so that a result depends on no device.
MAX_BLOCK, BLOCK_PIXELS = 8, 2 * 224 * 224

_NUMPY_STATE = threading.Lock()


def attribute(job: AttributionJob) -> list[Attribution]:
    """Average the gradient between the input and random background images.

    shap has no progress hook, so it is called in blocks, each seeded by (seed, block). Each
    is first called on unit vectors, which tells what mix of images its points are. So the network
    can take the points of several blocks in one pass.
    """
    # On import, shap keeps the tracebacks of its missing extras for good, and with them every
    # calling frame: this image and its graph. Another thread's frames hold nothing.
    with ThreadPoolExecutor(1) as elsewhere:
        shap = elsewhere.submit(import_module, "shap").result()
    return [_one(shap, job, *each) for each in job.one_by_one()]


def _one(
    shap: ModuleType, job: AttributionJob, x: Tensor, targets: Sequence[Target], tick: Tick
) -> Attribution:
    size = max(1, min(MAX_BLOCK, BLOCK_PIXELS // x[0, 0].numel()))
    counts = [min(size, job.samples - start) for start in range(0, job.samples, size)]
    tangents, background = _Tangents(len(targets)), _background(job)
    corners = torch.cat([x, background])
    unit = torch.eye(len(corners), device=x.device)[:, None, None]

    def explainer(image: Tensor, others: Tensor) -> Callable[[int, Tensor | None], Any]:
        with torch.no_grad():
            own = shap.GradientExplainer(tangents, others, batch_size=size)

        def values(block: int, gradients: Tensor | None) -> Any:
            seed = int(np.random.SeedSequence([job.seed, block]).generate_state(1)[0])
            tangents.gradients = gradients
            with _preserved_random_state():
                return own.shap_values(image, nsamples=counts[block], rseed=seed)

        return values

    draw, values = explainer(unit[:1], unit[1:]), explainer(x, background)
    total = np.zeros((*x.shape[1:], len(targets)))
    together = max(1, job.model.batch_size // size)
    for first in range(0, len(counts), together):
        tick(first / len(counts))
        blocks, shares = range(len(counts))[first : first + together], []
        for block in blocks:
            draw(block, None)
            shares.append(tangents.points.flatten(1))
        points = torch.tensordot(torch.cat(shares), corners, 1)
        for block, own in zip(blocks, _gradients(job, targets, points).split(size), strict=True):
            total += counts[block] * np.reshape(values(block, own), total.shape)
    return Attribution(scaled(torch.from_numpy(total).sum(0).movedim(-1, 0), targets))


def _background(job: AttributionJob) -> Tensor:
    """``(N, C, H, W)`` inputs: the user's images, or else the bundle's averages."""
    pictures = [stack([each]) for each in job.background] or [job.model.background / 255]
    sized = [functional.interpolate(x, job.forward.x.shape[2:], mode="bilinear") for x in pictures]
    return job.model.network_input(torch.cat(sized))


def _gradients(job: AttributionJob, targets: Sequence[Target], points: Tensor) -> Tensor:
    """``(N, targets, C, H, W)``. One forward pass serves every target."""

    def at(rows: slice) -> Tensor:
        batch = points[rows].clone().requires_grad_()
        sums = job.values(targets, batch).sum(0)
        return torch.stack([torch.autograd.grad(x, batch, retain_graph=True)[0] for x in sums], 1)

    return torch.cat(list(in_chunks(at, len(points), len(points))))


class _Tangents(nn.Module):
    """The network for shap: it records the points drawn, then is linear with their gradients."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.outputs, self.points = outputs, torch.empty(0)
        self.gradients: Tensor | None = None

    def forward(self, batch: Tensor) -> Tensor:
        if self.gradients is not None:
            return (batch[:, None] * self.gradients).sum((2, 3, 4))
        self.points = batch.detach()
        return batch[:, 0, 0, :1].expand(-1, self.outputs)


@contextmanager
def _preserved_random_state() -> Iterator[None]:
    """shap reseeds NumPy for the whole process; take turns, and put the state back."""
    with _NUMPY_STATE:
        state = np.random.get_state()  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002
