"""A softmax network, read as evidence."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from uncertainty_core.evidence.opinion import belief, vacuity
from uncertainty_core.evidence.readout import Scale, Softmax

READING = Softmax(
    temperature=0.8, image=Scale(gain=0.5, offset=1), position=Scale(gain=0.25, offset=5)
)


@given(st.lists(st.floats(-30, 30), min_size=2, max_size=20), st.floats(0.1, 5))
def test_logits_fix_the_shares_and_their_level_the_vacuity(values, rise):
    logits = torch.tensor(values, dtype=torch.float64)
    evidence, more = READING.evidence(logits), READING.evidence(logits + rise)
    for each in (evidence, more):
        torch.testing.assert_close(belief(each) / belief(each).sum(), (logits / 0.8).softmax(0))
    assert vacuity(more) < vacuity(evidence)


def test_fitting_finds_the_temperature_of_the_labels_and_a_median_vacuity_of_a_tenth():
    generator = torch.Generator().manual_seed(0)
    logits = 4 * torch.randn(4001, 10, generator=generator)
    labels = torch.multinomial((logits / 2).softmax(1), 1, generator=generator)[:, 0]
    reading = Softmax.fit(logits, labels, 3 * logits)
    assert reading.temperature == pytest.approx(2, rel=0.06)
    assert vacuity(reading.evidence(logits)).median() == pytest.approx(0.1, abs=1e-3)
    vacuous = vacuity(reading.evidence(3 * logits, at_positions=True)) > 0.5
    assert vacuous.double().mean() == pytest.approx(0.65, abs=0.01)
