"""No word is surer than the opinion, and regions follow edges."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from uncertainty_core.clear.calibration import OodScore
from uncertainty_core.evidence.opinion import Opinion
from uncertainty_core.evidence.regions import SURE, main_class
from uncertainty_core.maps.local import LocalOpinions
from uncertainty_core.maps.naming import REASONS, name_regions, reasons_for_doubt
from uncertainty_core.maps.upsampling import JointBilateral

ORDINARY = OodScore(0, 1, 0, 0.5, False)
SNOW, PERSON, SKIS, BOARD = range(4)
MIDDLE = np.s_[5:15, 5:15]


def slope():
    evidence = torch.zeros(20, 20, 4)
    evidence[..., SNOW] = 100
    evidence[:4, :4] = torch.tensor([0, 100, 0, 0])
    return evidence


def segmented(evidence, clear=None):
    clear = torch.ones(evidence.shape[:2]) if clear is None else clear
    places = LocalOpinions(evidence, (40, 40), things=(PERSON, SKIS, BOARD), clear=clear)
    return name_regions(places, Opinion.from_evidence([9, 0, 0, 0]), ORDINARY)


def indices(regions):
    return [each.index for each in regions]


def test_rivals_are_hedged_and_the_unknown_is_not_named():
    evidence, clear = slope(), torch.ones(20, 20)
    evidence[MIDDLE] = torch.tensor([0, 0, 55, 45])
    torn = segmented(evidence)
    assert (indices(torn.plain), indices(torn.hedged)) == ([SNOW, PERSON], [SKIS, BOARD])
    assert not torn.has_unknown
    evidence[MIDDLE], clear[MIDDLE] = torch.tensor([0, 0, 100, 0]), 0.001
    strange = segmented(evidence, clear)
    assert (indices(strange.plain), strange.hedged) == ([SNOW, PERSON], ())
    assert strange.main_is_unknown


def test_a_sure_corner_of_a_doubtful_thing_names_nothing():
    evidence = slope()
    evidence[MIDDLE] = torch.tensor([20, 20, 35, 25])
    evidence[5:8, 5:8] = torch.tensor([0, 0, 100, 0])
    assert SKIS not in indices(segmented(evidence).plain)


@given(st.integers(0, 999), st.floats(0.5, 8))
def test_every_plain_name_is_believed_and_the_first_is_the_label(seed, spread):
    generator = torch.Generator().manual_seed(seed)
    evidence = (spread * torch.randn(4, 5, 4, generator=generator)).exp()
    plain = segmented(evidence).plain
    assert all(each.belief > SURE for each in plain)
    assert [x.share for x in plain] == sorted((x.share for x in plain), reverse=True)
    beliefs = evidence / (evidence.sum(-1, keepdim=True) + 4)
    assert indices(plain)[:1] in ([], [main_class(beliefs, (PERSON, SKIS, BOARD))])


@pytest.mark.parametrize(("side", "named"), [(1, [0]), (3, [0]), (8, [0, 1])])
def test_a_classifier_sees_no_second_thing_on_the_strength_of_a_patch(side, named):
    evidence = torch.ones(18, 18, 3)
    evidence[9:, :, 0], evidence[:side, :side, 1] = 500, 500
    whole = Opinion.from_evidence([90, 5, 0])
    assert indices(name_regions(LocalOpinions(evidence, (36, 36)), whole, ORDINARY).plain) == named


def test_a_classifiers_weak_answer_is_a_guess():
    evidence = torch.ones(6, 6, 3) * torch.tensor([500, 1, 1])
    naming = name_regions(
        LocalOpinions(evidence, (9, 9)), Opinion.from_evidence([3, 0, 0]), ORDINARY
    )
    assert (naming.plain, indices(naming.hedged)) == ((), [0])


def test_a_doubt_is_put_down_to_its_larger_cause():
    found = reasons_for_doubt(np.array([0.9, 0.1, 0.45]), np.array([0.05, 0.8, 0.05]))
    assert [REASONS[k] for k in found] == [
        "little",
        "it does not know this",
        "it could be the rival",
    ]


@given(st.integers(0, 99), st.integers(1, 6), st.integers(1, 6), st.booleans())
def test_upsampling_is_a_weighted_mean(seed, rows, columns, is_grey):
    random = np.random.default_rng(seed)
    upsample = JointBilateral(
        random.random((50, 40, 3)[: 3 - is_grey], np.float32), (rows, columns)
    )
    values = random.random((rows, columns), np.float32)
    np.testing.assert_allclose(upsample(values) + upsample(1 - values), 1, atol=1e-5)
    assert (
        values.min() - 1e-5
        <= upsample(values).min()
        <= upsample(values).max()
        <= values.max() + 1e-5
    )


def test_upsampling_puts_a_border_on_the_images_edge():
    pixels = np.zeros((32, 32), np.float32)
    pixels[:, 15:] = 1
    fine = JointBilateral(pixels, (8, 8))(np.tile(np.arange(8) >= 4, (8, 1)).astype(np.float32))
    np.testing.assert_array_equal(fine > 0.5, pixels > 0.5)
