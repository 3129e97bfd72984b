"""Integrated Gradients (Sundararajan et al., 2017), through Captum."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from uncertainty_core.attribution.protocol import Attribution, Request, Tick, positive_maps
from uncertainty_core.chunks import halving


def attribute(request: Request) -> list[Attribution]:
    """Average the gradient on the straight path from the baseline to the input."""
    return [_one(request, *each) for each in request.one_by_one()]


def _one(request: Request, x: Tensor, classes: Sequence[int], tick: Tick) -> Attribution:
    from captum.attr import IntegratedGradients

    total = len(classes) * (request.steps + 2)  # the delta needs both ends of the path
    done = 0

    def scores(batch: Tensor) -> Tensor:
        nonlocal done
        tick(min(1, done / total))
        done += len(batch)
        return request.scores(batch)

    def integrate(index: int, at_once: int) -> tuple[Tensor, Tensor]:
        return IntegratedGradients(scores).attribute(
            x,
            request.baseline,
            target=index,
            n_steps=request.steps,
            internal_batch_size=at_once,
            return_convergence_delta=True,
        )

    results = [halving(partial(integrate, index), request.batch_size)[0] for index in classes]
    signed, deltas = (torch.cat(parts) for parts in zip(*results, strict=True))
    return Attribution(positive_maps(signed), residual=deltas.abs().max().item())
