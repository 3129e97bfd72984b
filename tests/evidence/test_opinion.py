import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.overrides import TorchFunctionMode

from uncertainty_core import InputError, Opinion
from uncertainty_core.evidence.opinion import dissonance

evidences = st.lists(st.just(0.0) | st.floats(1e-6, 1e6), min_size=2, max_size=12)


def literal_dissonance(belief):
    total = 0
    for k, own in enumerate(belief):
        rivals = [b for j, b in enumerate(belief) if j != k]
        balanced = sum(b * (1 - abs(b - own) / (b + own)) for b in rivals if b + own > 0)
        total += own * balanced / sum(rivals) if sum(rivals) > 0 else 0
    return total


def test_rival_beliefs_give_the_figures_published_with_uam():
    opinion = Opinion.from_evidence(np.array([0.35, 0.37, *[0] * 8]) * 10 / 0.28)
    assert opinion.belief[:2] == pytest.approx([0.35, 0.37])
    assert opinion.vacuity == pytest.approx(0.28)
    assert opinion.dissonance == pytest.approx(0.70)


@given(evidences)
def test_an_opinion_is_a_distribution_of_mass(evidence):
    opinion = Opinion.from_evidence(evidence)
    assert opinion.belief.sum() + opinion.vacuity == pytest.approx(1)
    assert opinion.probability == pytest.approx(opinion.belief + opinion.vacuity / len(evidence))
    assert 0 <= opinion.dissonance <= 1 - opinion.vacuity + 1e-12


@given(evidences)
def test_dissonance_equals_the_literal_formula(evidence):
    opinion = Opinion.from_evidence(evidence)
    assert opinion.dissonance == pytest.approx(literal_dissonance(opinion.belief), abs=1e-12)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("values", [[0, 0, 0], [5, 0, 0], [5, 1e-30, 0], [1e-40, 1e-40, 0]])
def test_empty_terms_give_zero_and_finite_gradients(values, dtype):
    evidence = torch.tensor(values, dtype=dtype, requires_grad=True)
    value = dissonance(evidence)
    value.backward()
    assert value.item() == pytest.approx(0, abs=1e-20)
    assert evidence.grad.isfinite().all()


def test_a_networks_output_for_one_image_is_accepted():
    assert Opinion.from_evidence(torch.tensor([[2.0, 0.0]], requires_grad=True)).vacuity == 0.5


@pytest.mark.parametrize("evidence", [[1, -1], [1, np.nan], [np.inf, 0], [], [[1, 2], [3, 4]], "x"])
def test_what_is_not_evidence_is_refused(evidence):
    with pytest.raises(InputError, match="Evidence"):
        Opinion.from_evidence(evidence)


@given(st.lists(st.floats(0, 50) | st.floats(0, 1e4), min_size=3, max_size=40), st.integers(2, 12))
def test_pairing_only_the_largest_beliefs_keeps_within_its_bound(evidence, most):
    opinion = Opinion.from_evidence(evidence)
    left_out = np.sort(opinion.belief)[::-1][most:].sum()
    shortfall = literal_dissonance(opinion.belief) - dissonance(
        torch.tensor(opinion.evidence), most
    )
    assert -1e-9 <= shortfall <= 2 * left_out * most / (most - 1) + 1e-9


def test_a_thousand_classes_need_no_array_of_all_pairs():
    sizes = []

    class Sizes(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            result = func(*args, **kwargs or {})
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    with Sizes():
        value = dissonance(torch.full((1, 1000), 3.0))
    assert value.item() == pytest.approx(0.75, rel=1e-4)
    assert max(sizes) <= 1000**2 / 50
