import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from uncertainty_core.clear.bins import bin_edges, bin_of
from uncertainty_core.clear.geometry import evidence_scale
from uncertainty_core.evidence.nig import Nig, der_loss, ur_ern_loss

nigs = st.lists(st.floats(-12, 12), min_size=4, max_size=4).map(
    lambda scores: Nig.from_scores(torch.tensor([scores], dtype=torch.float64))
)


@given(nigs, st.floats(0, 1), st.floats(0.1, 50))
def test_proposition_1_the_prediction_stays_and_no_uncertainty_falls(nig, conflict, delta):
    scale = evidence_scale(torch.tensor([conflict], dtype=torch.float64), delta)
    after = nig.scaled(scale)
    assert (after.gamma, after.beta) == (nig.gamma, nig.beta)
    assert (after.nu, after.excess) == (scale * nig.nu, scale * nig.excess)
    assert min(after.nu, after.excess) > 0
    assert after.variance() >= nig.variance()
    assert after.half_width(0.9) >= nig.half_width(0.9) * (1 - 1e-9)


@given(nigs, st.floats(-5, 5))
def test_likelihood_variance_and_interval_are_those_of_the_predictive_t(nig, target):
    gamma, nu, alpha, beta = nig.gamma.item(), nig.nu.item(), 1 + nig.excess.item(), nig.beta.item()
    t = stats.t(2 * alpha, gamma, (beta * (1 + nu) / (nu * alpha)) ** 0.5)
    assert nig.nll(torch.tensor(target, dtype=torch.float64)).item() == pytest.approx(
        -t.logpdf(target), abs=1e-6
    )
    assert nig.variance().item() == pytest.approx(t.var())
    assert t.cdf(gamma + nig.half_width(0.9).item()) == pytest.approx(0.95)


def test_ur_ern_still_pulls_on_alpha_where_der_has_gone_quiet():
    scores = torch.tensor([[0.0, 0, -9, 0]], requires_grad=True)
    der, ur_ern = (
        torch.autograd.grad(loss(Nig.from_scores(scores), torch.tensor(2.0), 1e-3), scores)[0][0, 2]
        for loss in (der_loss, ur_ern_loss)
    )
    assert abs(der) < 2e-4 < 1e-3 < der - ur_ern


@given(st.lists(st.integers(0, 30), min_size=1, max_size=200))
def test_no_bin_is_empty_and_there_are_at_most_ten(values):
    targets = torch.tensor(values).double()
    edges = bin_edges(targets)
    assert len(bin_of(targets, edges).unique()) == len(edges) + 1 <= 10


def test_distinct_targets_fill_the_bins_evenly_and_grades_merge():
    even = torch.arange(100.0)
    assert bin_of(even, bin_edges(even)).bincount().tolist() == [10] * 10
    grades = torch.from_numpy(np.repeat([3.0, 5, 6, 7, 9], [1, 30, 45, 22, 2]))
    assert bin_edges(grades).tolist() == [5.5, 6.5, 8]
