"""Integrated Gradients (Sundararajan et al., 2017), through Captum."""

from collections.abc import Sequence

import torch
from torch import Tensor

from uncertainty_core.attribution.protocol import Attribution, Request, Tick, positive_maps

PIXELS_AT_ONCE = 4 * 224 * 224


def attribute(request: Request) -> list[Attribution]:
    """Average the gradient on the straight path from the baseline to the input."""
    return [_one(request, *each) for each in request.one_by_one()]


def _one(request: Request, x: Tensor, classes: Sequence[int], tick: Tick) -> Attribution:
    from captum.attr import IntegratedGradients

    total = len(classes) * (request.steps + 2)  # the delta needs both ends of the path
    done = 0

    def scores(batch: Tensor) -> Tensor:
        nonlocal done
        tick(done / total)
        done += len(batch)
        return request.forward.network(batch.clone())

    explainer = IntegratedGradients(scores)
    results = [
        explainer.attribute(
            x,
            request.baseline,
            target=index,
            n_steps=request.steps,
            internal_batch_size=max(1, PIXELS_AT_ONCE // x[0, 0].numel()),
            return_convergence_delta=True,
        )
        for index in classes
    ]
    signed, deltas = (torch.cat(parts) for parts in zip(*results, strict=True))
    return Attribution(positive_maps(signed), residual=deltas.abs().max().item())
