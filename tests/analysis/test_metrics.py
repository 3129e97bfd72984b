import numpy as np
import pytest

from uncertainty_core.analysis import metrics


def test_calibration_error_is_the_weighted_gap_per_bin():
    confidence = np.array([0.9, 0.9, 0.9, 0.9, 0.3, 0.3])
    correct = np.array([1, 1, 1, 0, 1, 0], bool)
    assert metrics.calibration_error(confidence, correct, np.ones((1, 6))) == pytest.approx(
        (4 * 0.15 + 2 * 0.2) / 6
    )


def test_a_share_of_independent_images_gets_wilsons_interval():
    found = metrics.share_interval(np.arange(263) < 81, np.arange(263))
    assert found == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe 1998, table 1


def test_slices_of_one_subject_do_not_count_as_independent():
    subjects = np.arange(20).repeat(32)
    low, high = metrics.share_interval(subjects < 10, subjects)
    assert high - low == pytest.approx(2 * 1.96 * (0.25 / 20) ** 0.5, rel=0.2)
