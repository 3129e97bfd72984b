import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from uncertainty_core import Opinion
from uncertainty_core.clear import geometry as conflict
from uncertainty_core.clear.geometry import fit_with_ridge, fit_with_shrinkage, has_own_covariance


def clusters(per_group=200, width=5):
    random = np.random.default_rng(0)
    parts = [
        random.normal(size=(per_group, width)) @ random.normal(size=(width, width)) + g
        for g in range(2)
    ]
    return torch.tensor(np.concatenate(parts)), torch.arange(2).repeat_interleave(per_group)


def equation_14(first, second):
    d = len(first)
    return sum(first[a] ** 2 * second[b] ** 2 for a in range(d) for b in range(d) if a != b) / (
        d * (d - 1)
    )


@given(st.lists(st.tuples(st.floats(-30, 30), st.floats(-30, 30)), min_size=2, max_size=16))
def test_pair_conflict_equals_the_literal_double_sum(pairs):
    first, second = torch.tensor(pairs, dtype=torch.float64).T
    found = conflict.pair_conflict(first**2, second**2)
    assert found.item() == pytest.approx(equation_14(first, second).item(), abs=1e-8)


def test_sampled_conflict_equals_algorithm_2_line_by_line():
    latents, groups = clusters()
    members = latents[groups == 1].numpy()
    factor = np.linalg.cholesky(np.cov(members.T) + 1e-4 * np.eye(5))
    rho = np.sqrt(5 / np.linalg.norm(np.linalg.inv(factor), "fro") ** 2)
    h, noise = np.arange(5.0), np.random.default_rng(1).normal(size=(3, 5))
    q = [np.linalg.solve(factor, h + 0.8 * rho * eta - members.mean(0)) for eta in noise]
    expected = np.mean([equation_14(q[i], q[j]) for i, j in ((0, 1), (0, 2), (1, 2))])

    geometry = fit_with_ridge(latents, groups, 2, ridge=1e-4)
    found = conflict.sampled_conflict(
        geometry, torch.tensor(h)[None], torch.tensor([1]), torch.tensor(noise)[None, None], tau=0.8
    )
    assert found.item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("tau", [0.05, 1.5])
def test_the_closed_form_equals_the_mean_of_many_draws(tau):
    latents, groups = clusters()
    geometry, rows = fit_with_ridge(latents, groups, 2, ridge=1e-4), [0, 1, 300]
    noise = torch.tensor(np.random.default_rng(2).normal(size=(3, 100_000, 3, 5)))
    drawn = conflict.sampled_conflict(geometry, latents[rows], groups[rows], noise, tau)
    exact = conflict.expected_conflict(geometry, latents[rows], groups[rows], tau)
    torch.testing.assert_close(exact, drawn, rtol=0.01, atol=0)


@given(
    st.lists(st.integers(0, 10**6), min_size=2, max_size=10),
    st.floats(0, 1e30),
    st.floats(1e-6, 1e6),
    st.floats(0.01, 20),
)
def test_proposition_1_the_prediction_stays_and_vacuity_never_falls(counts, raw, reference, delta):
    bounded = conflict.bounded_conflict(torch.tensor(raw, dtype=torch.float64), reference)
    evidence = np.array(counts) / 10
    before = Opinion.from_evidence(evidence)
    after = Opinion.from_evidence(evidence * conflict.evidence_scale(bounded, delta).item())
    assert 0 <= bounded < 1
    assert bounded.item() == pytest.approx(max(0, (raw - reference) / (raw + reference)), abs=1e-12)
    assert after.probability.argmax() == before.probability.argmax()
    assert after.vacuity >= before.vacuity


def test_shrinkage_equals_scikit_learns_and_small_groups_share_a_covariance():
    from sklearn.covariance import LedoitWolf

    latents, groups = clusters()
    groups[-20:-10], groups[-10:] = 2, 3
    geometry = fit_with_shrinkage(latents, groups, has_own_covariance(groups, 4, width=5))
    assert geometry.factor_of.tolist() == [0, 1, 2, 2]
    expected = LedoitWolf().fit(latents[groups == 0].numpy()).covariance_
    np.testing.assert_allclose(geometry.factors[0] @ geometry.factors[0].T, expected, atol=1e-5)
    assert not has_own_covariance(torch.arange(300).repeat(100), 300, width=5).any()
