import numpy as np
import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Dirichlet, kl_divergence

from uncertainty_core.evidence import losses, opinion
from uncertainty_core.evidence.opinion import probability
from uncertainty_core.evidence.readout import ACTIVATIONS

EVIDENCE = torch.tensor([4.0, 0.5, 0.0, 9.0], dtype=torch.float64)
TARGET = torch.tensor([1.0, 0, 0, 0], dtype=torch.float64)
DRAWS = np.random.default_rng(0).dirichlet(EVIDENCE + 1, 400_000)


@given(st.lists(st.floats(0, 1e4), min_size=2, max_size=10))
def test_entropies_equal_scipys(values):
    evidence = torch.tensor(values, dtype=torch.float64)
    alpha = np.array(values) + 1
    assert opinion.differential_entropy(evidence) == pytest.approx(
        scipy.stats.dirichlet(alpha).entropy(), abs=1e-8
    )
    entropy = opinion.entropy(probability(evidence))
    assert entropy == pytest.approx(scipy.stats.entropy(alpha))
    assert probability(evidence).max() == pytest.approx(alpha.max() / alpha.sum())
    assert 0 <= opinion.mutual_information(evidence) <= entropy


def test_mutual_information_equals_its_monte_carlo_estimate():
    expected = scipy.stats.entropy(DRAWS.mean(0)) - scipy.stats.entropy(DRAWS, axis=1).mean()
    assert opinion.mutual_information(EVIDENCE) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("squared", ((DRAWS - TARGET.numpy()) ** 2).sum(1).mean()),
        ("digamma", -np.log(DRAWS[:, 0]).mean()),
        ("log", -np.log(DRAWS[:, 0].mean())),
    ],
)
def test_each_loss_equals_its_definition_under_the_dirichlet(name, expected):
    assert losses.LOSSES[name](EVIDENCE, TARGET) == pytest.approx(expected, abs=3e-3)


@pytest.mark.parametrize(
    ("target", "alpha"),
    [
        ([1, 0, 0, 0], [1, 1.5, 1, 10]),
        ([0.5, 0, 0, 0.5], [1, 1.5, 1, 1]),
        ([0] * 4, [5, 1.5, 1, 10]),
    ],
)
def test_the_kl_term_spares_the_targets_classes(target, alpha):
    expected = kl_divergence(Dirichlet(torch.tensor(alpha)), Dirichlet(torch.ones(4)))
    found = losses.misleading_evidence(EVIDENCE, torch.tensor(target))
    assert found.item() == pytest.approx(expected.item(), abs=1e-5)


def test_a_huge_score_gives_finite_evidence_that_can_still_be_trained_down():
    score = torch.tensor([500.0], requires_grad=True)
    evidence = ACTIVATIONS["exp"](score)
    evidence.log().backward()
    assert evidence.isfinite()
    assert score.grad.item() == pytest.approx(1)
