"""Which model an upload is taken to."""

import tarfile

import pytest

import uncertainty_core as uc
from tests.helpers import SAMPLES, digit_on_paper, public_data
from tests.scans import lopsided, nifti
from uncertainty_core.server.suggest import better_model, suited_model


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


def test_a_lone_object_on_a_plain_ground_is_offered_the_photo_model(mnist):
    dress = uc.read_image(digit_on_paper(uc.read_image(SAMPLES / "dress.png").pixels))
    assert suited_model(dress) == "mnist"
    assert better_model(dress, mnist) == "imagenet"


def test_a_person_in_a_grey_street_is_no_digit():
    with tarfile.open(public_data("pennfudan.tar.xz")) as archive:
        members = [
            x for x in archive if x.name.endswith(("FudanPed00051.jpg", "FudanPed00071.jpg"))
        ]
        streets = [uc.read_image(archive.extractfile(x).read()) for x in members]
    assert list(map(suited_model, streets)) == ["imagenet"] * 2
