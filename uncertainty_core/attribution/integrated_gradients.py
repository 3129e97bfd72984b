"""Integrated Gradients (Sundararajan et al., 2017), through Captum."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from uncertainty_core.attribution.protocol import Attribution, Request, Tick, scaled
from uncertainty_core.attribution.targets import Target
from uncertainty_core.chunks import halving


def attribute(request: Request) -> list[Attribution]:
    """Average the gradient on the straight path from the baseline to the input."""
    return [_one(request, *each) for each in request.one_by_one()]


def _one(request: Request, x: Tensor, targets: Sequence[Target], tick: Tick) -> Attribution:
    from captum.attr import IntegratedGradients

    total = len(targets) * (request.steps + 2)  # the delta needs both ends of the path
    done = 0

    def values(target: Target, batch: Tensor) -> Tensor:
        nonlocal done
        tick(min(1, done / total))
        done += len(batch)
        return request.values([target], batch)

    def integrate(target: Target, at_once: int) -> tuple[Tensor, Tensor]:
        return IntegratedGradients(partial(values, target)).attribute(
            x,
            request.baseline,
            target=0,
            n_steps=request.steps,
            internal_batch_size=at_once,
            return_convergence_delta=True,
        )

    results = [halving(partial(integrate, each), request.batch_size)[0] for each in targets]
    signed, deltas = (torch.cat(parts) for parts in zip(*results, strict=True))
    return Attribution(scaled(signed.sum(1), targets), residual=deltas.abs().max().item())
