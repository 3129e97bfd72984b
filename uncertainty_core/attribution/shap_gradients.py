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

from uncertainty_core.attribution.protocol import Attribution, AttributionJob, Target, Tick, scaled
from uncertainty_core.chunks import in_chunks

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
    tangents, background = _Tangents(len(targets)), job.background()
    corners = torch.cat([x, background])
    unit = torch.eye(len(corners), device=x.device)[:, None, None]

    def explainer(image: Tensor, others: Tensor) -> Callable[[int, Tensor | None], Any]:
        with torch.no_grad():
            own = shap.GradientExplainer(tangents, others, batch_size=size)

        def values(block: int, slopes: Tensor | None) -> Any:
            seed = int(np.random.SeedSequence([job.seed, block]).generate_state(1)[0])
            tangents.slopes = slopes
            with _borrowed_random_state():
                return own.shap_values(image, nsamples=counts[block], rseed=seed)

        return values

    draw, values = explainer(unit[:1], unit[1:]), explainer(x, background)
    total, together = np.zeros((*x.shape[1:], len(targets))), max(1, job.batch_size // size)
    for first in range(0, len(counts), together):
        tick(first / len(counts))
        blocks, shares = range(len(counts))[first : first + together], []
        for block in blocks:
            draw(block, None)
            shares.append(tangents.points.flatten(1))
        points = torch.tensordot(torch.cat(shares), corners, 1)
        for block, own in zip(blocks, _slopes(job, targets, points).split(size), strict=True):
            total += counts[block] * np.reshape(values(block, own), total.shape)
    return Attribution(scaled(torch.from_numpy(total).sum(0).movedim(-1, 0), targets))


def _slopes(job: AttributionJob, targets: Sequence[Target], points: Tensor) -> Tensor:
    """``(N, targets, C, H, W)``. One forward pass serves every target."""

    def at(rows: slice) -> Tensor:
        batch = points[rows].clone().requires_grad_()
        sums = job.values(targets, batch).sum(0)
        return torch.stack([torch.autograd.grad(x, batch, retain_graph=True)[0] for x in sums], 1)

    return torch.cat(list(in_chunks(at, len(points), len(points))))


class _Tangents(nn.Module):
    """Stands in for the network: it notes the points that shap draws, and then has their slopes."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.outputs, self.points = outputs, torch.empty(0)
        self.slopes: Tensor | None = None

    def forward(self, batch: Tensor) -> Tensor:
        if self.slopes is not None:
            return (batch[:, None] * self.slopes).sum((2, 3, 4))
        self.points = batch.detach()
        return batch[:, 0, 0, :1].expand(-1, self.outputs)


@contextmanager
def _borrowed_random_state() -> Iterator[None]:
    """shap reseeds NumPy for the whole process; take turns, and put the state back."""
    with _NUMPY_STATE:
        state = np.random.get_state()  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002
