"""Which model an upload is taken to."""

import numpy as np
import pytest

import uncertainty_core as uc
from tests.helpers import SAMPLES, digit_on_paper
from tests.scans import lopsided, nifti
from uncertainty_core.backend.suggest import better_model, suited_model


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("digit-7", "mnist"),
        ("coffee", "imagenet"),
        ("camera", "imagenet"),
        ("hubble-deep-field", "imagenet"),
        ("tiny-cat", "cifar10"),
        ("house-5", "svhn"),
    ],
)
def test_each_kind_of_picture_finds_its_model(name, model):
    assert suited_model(uc.read_image(SAMPLES / f"{name}.png")) == model


def test_a_digit_on_paper_and_a_scan_are_not_taken_for_photos(seven):
    assert suited_model(uc.read_image(digit_on_paper(seven.pixels))) == "mnist"
    assert suited_model(uc.read_image(nifti(lopsided()))) == "glioma"


def test_another_model_is_offered_only_if_the_current_one_cannot_read_the_image(mnist, seven):
    assert better_model(seven, mnist) is None
    assert better_model(uc.read_image(SAMPLES / "coffee.png"), mnist) == "imagenet"


def test_a_lone_object_is_no_digit_on_a_busy_ground_and_may_be_none_on_a_plain_one(mnist):
    dress = uc.read_image(SAMPLES / "dress.png").pixels
    plain = digit_on_paper(dress)
    assert suited_model(uc.read_image(plain)) == "mnist"
    assert better_model(uc.read_image(plain), mnist) == "imagenet"
    steps = 1 + 0.08 * np.sin(np.arange(600) / 12)[:, None, None]
    busy = uc.read_image((plain * steps).clip(0, 255).astype(np.uint8))
    assert not mnist.spec.preprocessing.fit(busy, "auto").warnings
    assert suited_model(busy) == "imagenet"
