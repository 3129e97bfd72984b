"""Which model an upload is taken to."""

import tarfile

import cv2
import numpy as np
import pytest

import uncertainty_core as uc
from tests.helpers import SAMPLES, digit_on_paper, public_data
from tests.scans import lopsided, nifti
from uncertainty_core.server.suggest import better_model, suited_model


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("digit-7", "mnist"),
        ("coffee", "scenes"),
        ("camera", "scenes"),
        ("hubble-deep-field", "scenes"),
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
    assert better_model(uc.read_image(SAMPLES / "coffee.png"), mnist) == "scenes"


def test_a_lone_object_on_a_plain_ground_goes_to_the_photo_model(mnist):
    dress = uc.read_image(digit_on_paper(uc.read_image(SAMPLES / "dress.png").pixels))
    assert suited_model(dress) == "scenes"
    assert better_model(dress, mnist) == "scenes"


def test_a_skier_on_snow_is_no_digit():
    photo = np.full((300, 400, 3), 235, np.uint8)
    cv2.ellipse(photo, (200, 130), (20, 32), 10, 0, 360, (190, 30, 30), -1)
    cv2.circle(photo, (205, 90), 9, (60, 50, 50), -1)
    for foot in (180, 212):
        cv2.line(photo, (197, 155), (foot, 215), (30, 30, 40), 7)
    cv2.line(photo, (160, 222), (235, 212), (30, 30, 40), 2)
    assert suited_model(uc.read_image(photo)) == "scenes"


def test_the_fine_classes_are_offered_where_the_main_thing_is_unknown(scenes):
    assert better_model(uc.read_image(SAMPLES / "dahlia.png"), scenes) == "imagenet"
    assert better_model(uc.read_image(SAMPLES / "astronaut.png"), scenes) is None


def test_a_person_in_a_grey_street_is_no_digit():
    with tarfile.open(public_data("pennfudan.tar.xz")) as archive:
        members = [
            x for x in archive if x.name.endswith(("FudanPed00051.jpg", "FudanPed00071.jpg"))
        ]
        streets = [uc.read_image(archive.extractfile(x).read()) for x in members]
    assert list(map(suited_model, streets)) == ["scenes"] * 2
