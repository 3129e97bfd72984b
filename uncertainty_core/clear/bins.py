"""CLEAR for regression: quantile bins of the target stand in for classes."""

import torch
from torch import Tensor
from torch.nn import functional

BINS = 10


def bin_edges(targets: Tensor, bins: int = BINS) -> Tensor:
    """Edges that leave about equally many targets, and at least one, in each bin.

    Each lies halfway between two values that occur. So quantiles that coincide give one edge, and
    where targets are whole grades, a prediction of 5.9 counts as a 6.
    """
    distinct, ranked = targets.unique(), targets.sort().values
    tops = ranked[(torch.arange(1, bins) * len(ranked) // bins - 1).clamp(min=0)].unique()
    places = torch.searchsorted(distinct, tops)
    places = places[places + 1 < len(distinct)]
    return (distinct[places] + distinct[places + 1]) / 2


def bin_of(values: Tensor, edges: Tensor) -> Tensor:
    return torch.bucketize(values.detach().contiguous(), edges)


def binned_evidence(values: Tensor, edges: Tensor, predictions: Tensor) -> Tensor:
    """``(N, bins)``, with all the evidence in each value's bin.

    CLEAR asks two things of evidence: its largest entry, and its sum. The sum here is how usual
    the standardised prediction is, exp(−γ²/2). ν would not do, since the likelihood cannot tell
    it from β, and it grows far from the data.
    """
    usual = torch.exp(-predictions.square() / 2).clamp(min=1e-30)
    return functional.one_hot(bin_of(values, edges), len(edges) + 1) * usual[:, None]
