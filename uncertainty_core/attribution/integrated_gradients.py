"""Integrated Gradients (Sundararajan et al., 2017), through Captum."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from uncertainty_core.attribution.protocol import Attribution, AttributionJob, Target, Tick, scaled
from uncertainty_core.chunks import retry_on_out_of_memory


def attribute(job: AttributionJob) -> list[Attribution]:
    """Average the gradient on the straight path from the baseline to the input."""
    each = enumerate(job.one_by_one())
    return [_one(job, row, x, targets, tick) for row, (x, targets, tick) in each]


def _one(
    job: AttributionJob, row: int, x: Tensor, targets: Sequence[Target], tick: Tick
) -> Attribution:
    from captum.attr import IntegratedGradients

    total, done = len(targets) * job.steps, 0

    def values(target: Target, batch: Tensor) -> Tensor:
        nonlocal done
        tick(min(1, done / total))
        done += len(batch)
        return job.values([target], batch)

    def integrate(target: Target, at_once: int) -> Tensor:
        return IntegratedGradients(partial(values, target)).attribute(
            x, job.baseline, target=0, n_steps=job.steps, internal_batch_size=at_once
        )

    size = job.model.batch_size
    signed = torch.cat([retry_on_out_of_memory(partial(integrate, t), size)[0] for t in targets])
    with torch.no_grad():  # Captum's own delta would run both ends again for each target
        ends = torch.stack([target(job.forward)[row] for target in targets])
        gaps = signed.sum((1, 2, 3)) - (ends - job.values(targets, job.baseline)[0])
    return Attribution(scaled(signed.sum(1), targets), residual=gaps.abs().max().item())
