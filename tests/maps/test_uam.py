import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import uncertainty_core as uc
from tests.helpers import SAMPLES
from uncertainty_core.maps.uam import (
    MAX_CLASSES,
    classes_to_map,
    dissonance_map,
    vacuity_map,
    with_beliefs,
)


def algorithm_1(maps, belief):
    total = np.zeros(maps[0].shape)
    for k in range(len(belief)):
        for y, x in np.ndindex(total.shape):
            total[y, x] += belief[k] * maps[k][y, x]
    return 1 - total


def algorithm_2(maps, belief, threshold):
    total = np.zeros(maps[0].shape)
    candidates = [k for k in range(len(belief)) if belief[k] > threshold]
    if len(candidates) < 2:
        return total
    comparisons = 0
    for i in candidates:
        for j in (j for j in candidates if i < j):
            for y, x in np.ndindex(total.shape):
                a, b = float(maps[i][y, x]), float(maps[j][y, x])
                balance = 1 - abs(a - b) / (a + b + 1e-8)
                total[y, x] += (
                    balance * (a + b) / 2 * (a > 0 and b > 0) * (belief[i] + belief[j]) / 2
                )
            comparisons += 1
    return total / comparisons


@given(
    st.lists(st.floats(0, 2) | st.floats(0, 500), min_size=2, max_size=12),
    st.sampled_from([0.001, 0.05, 0.1, 0.3]),
    st.integers(0, 99),
)
def test_maps_equal_the_literal_algorithms_despite_skipped_classes(evidence, threshold, seed):
    belief = uc.Opinion.from_evidence(evidence).belief
    every = np.random.default_rng(seed).uniform(-0.3, 1, (len(belief), 4, 5)).clip(0).astype("f")
    kept = classes_to_map(torch.tensor(belief)[None], threshold)[0]
    mapped, skipped = (
        with_beliefs({k: every[k] for k in kept}, belief),
        np.delete(belief, kept).sum(),
    )
    vacuity, dissonance = vacuity_map(*mapped), dissonance_map(*mapped, threshold)
    assert skipped < 1 / 255
    assert kept[0] == belief.argmax()
    assert vacuity == pytest.approx(algorithm_1(every, belief), abs=skipped + 1e-6)
    assert dissonance == pytest.approx(algorithm_2(every, belief, threshold), abs=1e-6)
    assert dissonance.max() <= 0.5


@pytest.mark.parametrize("name", ["ambiguous-1", "digit-7", "sneaker"])
def test_a_real_explanation_equals_the_literal_algorithms_over_all_ten_classes(mnist, name):
    result = uc.explain(mnist, SAMPLES / f"{name}.png")
    every = uc.fullgrad(mnist.network, mnist.preprocess(SAMPLES / f"{name}.png"), range(10))
    belief = result.opinion.belief
    assert result.maps.belief == pytest.approx(every[belief.argmax()], abs=1e-6)
    assert result.maps.vacuity == pytest.approx(algorithm_1(every, belief), abs=1 / 255)
    assert result.maps.dissonance == pytest.approx(algorithm_2(every, belief, 0.1), abs=1e-6)


def test_a_sure_opinion_needs_one_map_and_a_flat_one_stops_early():
    assert classes_to_map(torch.tensor([[0.001, 0.99, 0.001], [0.3, 0, 0.6]]), 0.1) == [[1], [2, 0]]
    assert classes_to_map(torch.zeros(1, 5), 0.1) == [[0]]
    assert len(classes_to_map(torch.full((1, 100), 0.009), 0.1)[0]) == MAX_CLASSES
