"""The conflict map and the region map, in which places have findings of their own."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import uncertainty_core as uc
from tests.helpers import FIXTURES, SAMPLES, public_data
from uncertainty_core.analysis.regions import region_map, superpixels


@pytest.fixture(scope="module")
def digits():
    return np.load(public_data("mnist.npz"))["x_test"][-200:].astype(np.float32) / 255


def test_the_conflict_map_peaks_in_a_mark_planted_in_a_corner(mnist, digits):
    random, hits = np.random.default_rng(0), []
    for digit in digits.copy():
        top, left = random.choice([0, 22], 2)
        digit[top : top + 6, left : left + 6] = random.random((6, 6))
        row, column = divmod(uc.conflict_map(mnist, digit).argmax(), 28)
        hits.append(0 <= row - top < 6 and 0 <= column - left < 6)
    assert np.mean(hits) >= 0.9


def test_the_conflict_map_is_quiet_for_familiar_images_and_loud_for_a_shoe(mnist, digits):
    peaks = np.array([uc.conflict_map(mnist, digit).max() for digit in digits])
    assert np.median(peaks) < 0.15
    assert (peaks > 0.5).mean() < 0.04
    assert 0.5 < uc.conflict_map(mnist, SAMPLES / "sneaker.png").max() <= 1


def test_an_old_bundle_says_how_to_get_a_conflict_map(seven):
    with pytest.raises(uc.InputError, match="doubtmap calibrate"):
        uc.conflict_map(uc.load_model(FIXTURES / "bundle-v1"), seven)


def test_a_regions_opinions_are_those_of_the_image_with_and_without_it(mnist, torn):
    regions = region_map(mnist, torn)
    for region in (0, regions.labels[14, 14], regions.count - 1):
        inside = regions.labels == region
        for trial, kept in (("alone", inside), ("removed", ~inside)):
            expected = uc.explain(mnist, torn.pixels * kept).opinion.evidence
            np.testing.assert_allclose(regions.trials[trial][region].evidence, expected, rtol=1e-3)
    assert len(uc.region_map(mnist, torn).table) == 2 * regions.count


@settings(max_examples=15)
@given(st.integers(8, 64), st.integers(8, 64), st.sampled_from([(), (3,)]), st.floats(0, 1))
def test_any_image_has_50_to_100_regions_with_no_gap_in_their_numbers(height, width, depth, noise):
    pixels = noise * np.random.default_rng(0).random((height, width, *depth), np.float32)
    numbers = np.unique(superpixels(pixels))
    assert 50 <= len(numbers) == numbers[-1] + 1 <= 100
