"""Whose a data set is, when its labels match a model's classes."""

from dataclasses import replace

import numpy as np
import pytest

import uncertainty_core as uc
from tests.helpers import fashion_mnist, public_data
from uncertainty_core.analysis.score import score_dataset
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.inputs.image import to_bytes
from uncertainty_core.tasks.classification.in_distribution import (
    in_distribution_by_sample,
    judge_in_distribution,
    ood_warning,
)
from uncertainty_core.tasks.classification.scan import scan_dataset


def first(path, count=200):
    data = read_dataset(path).part("test")
    return data.of(data.items[:: len(data) // count][:count])


@pytest.fixture(scope="module")
def clothes():
    return first(fashion_mnist())


@pytest.fixture(scope="module")
def digits():
    return first(public_data("mnist.npz"))


def test_clothes_numbered_like_digits_get_the_figures_of_foreign_data(mnist, clothes):
    scan = scan_dataset(mnist, clothes)(None)
    assert scan.table["correct"].isna().all()
    assert "correct" not in scan.summary()
    assert scan.against_calibration > 0.99
    assert scan.confident_mistakes(5).empty
    assert "foreign" in scan.in_distribution.reason
    assert "seems foreign" in ood_warning(mnist, clothes)


def test_the_user_can_overrule_either_way(mnist, clothes, digits):
    assert scan_dataset(mnist, clothes)(True).table["correct"].mean() < 0.3
    assert scan_dataset(mnist, digits)(False).table["correct"].isna().all()


@pytest.mark.parametrize(
    ("model", "data", "is_own"),
    [
        ("mnist", "mnist.npz", True),
        ("mnist", "emnist_letters.npz", False),
        ("mnist", "svhn.tar.xz", False),
        ("svhn", "svhn.tar.xz", True),
    ],
)
def test_a_sample_tells_own_from_foreign(model, data, is_own):
    found = in_distribution_by_sample(uc.load_model(model), first(public_data(data)))
    assert (found.is_own, found.is_reference) == (is_own, is_own)


def test_unfamiliar_images_that_it_gets_right_count_but_are_no_reference(mnist, digits):
    noise = np.random.default_rng(0).random((28, 28), np.float32)

    def noisy(item):
        return replace(item, read=lambda: uc.read_image(np.maximum(item.read().pixels, noise / 2)))

    found = in_distribution_by_sample(mnist, digits.of(map(noisy, digits.items)))
    assert (found.is_own, found.is_reference) == (True, False)


def test_always_giving_the_one_label_that_a_foreign_folder_has_proves_nothing(mnist, clothes):
    answers = uc.score(mnist, [item.read() for item in clothes.items])["label"]
    usual = answers.mode()[0]
    alike = [replace(clothes.items[row], label=usual) for row in answers.index[answers == usual]]
    assert not judge_in_distribution(mnist, *score_dataset(mnist, clothes.of(alike))).is_own


def test_scan_says_what_it_decided_and_how_to_overrule_it(run, clothes, tmp_path):
    items = clothes.items[:40]
    x, y = [to_bytes(each.read().pixels) for each in items], [int(each.label) for each in items]
    np.savez(tmp_path / "clothes.npz", x_test=x, y_test=y)
    command = "scan", tmp_path / "clothes.npz", "--model", "mnist"
    decided, overruled = run(*command)[2], run(*command, "--own")[2]
    assert ("Taken as foreign" in decided, "--own" in decided, "correct" in decided) == (
        True,
        True,
        False,
    )
    assert "% correct" in overruled
