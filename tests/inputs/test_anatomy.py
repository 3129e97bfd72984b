"""The mask keeps a head, and nothing that is written beside it."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import uncertainty_core as uc
from tests.helpers import SAMPLES
from uncertainty_core.inputs.anatomy import AnatomyMask, anatomy_mask
from uncertainty_core.inputs.image import resize, to_grey

HEAD = np.pad(resize(to_grey(uc.read_image(SAMPLES / "head.png").pixels), (240, 200)), 24)
TISSUE = HEAD > 0.2
NOISE = np.random.default_rng(0).rayleigh(0.025, HEAD.shape).astype(np.float32)


def ink(*lines, at=(4, 14), scale=1.0, thickness=1):
    marks = np.zeros(HEAD.shape, np.uint8)
    for number, line in enumerate(lines):
        place = at[0], at[1] + round(13 * scale * number)
        cv2.putText(marks, line, place, cv2.FONT_HERSHEY_PLAIN, scale, 1, thickness)
    return marks > 0


NAME = ink("DOE^JON 1931")
MARKS = {
    "in a corner": NAME,
    "in the corner of the head's box": ink("DOE", "JO", at=(26, 42)),
    "bold": ink("DOE^JON", at=(4, 22), scale=1.6, thickness=3),
    "in several lines": ink(*["DOE^JON"] * 4, scale=0.8),
    "sideways": cv2.warpAffine(
        NAME.astype(np.uint8), np.float32([[0, 1, 0], [1, 0, 90]]), HEAD.shape[::-1]
    )
    > 0,
    "inside a frame": np.pad(NAME[:-4, :-4], 2, constant_values=True),
    "dark on a label": np.pad(~NAME[:20, :110], ((0, 268), (0, 138))),
}


@pytest.mark.parametrize("name", MARKS)
@pytest.mark.parametrize("look", ["plain", "noisy", "dim", "negative", "large"])
def test_marks_go_and_the_head_stays(name, look):
    marks, tissue = MARKS[name], TISSUE
    pixels = np.where(marks, np.float32(1), HEAD * np.float32(0.2 if look == "dim" else 1))
    if look == "noisy":
        pixels = np.hypot(pixels, NOISE).clip(0, 1)
    if look == "negative":
        pixels = 1 - pixels
    if look == "large":
        pixels, marks, tissue = (x.repeat(4, 0).repeat(4, 1) for x in (pixels, marks, tissue))
    mask = anatomy_mask(pixels)
    assert not mask[marks].any()
    assert mask[tissue].mean() > 0.999


def test_lobes_that_lie_apart_stay():
    pixels = np.zeros((256, 256), np.float32)
    for centre, radius in (((128, 170), 70), ((50, 50), 28), ((206, 50), 28)):
        cv2.circle(pixels, centre, radius, 0.6, cv2.FILLED)
    lobes = pixels > 0
    pixels[-20:, :40] = NAME[:20, :40]
    assert np.array_equal(anatomy_mask(pixels) * pixels > 0, lobes)


def test_noisy_air_is_air_beside_the_padding_of_a_crop():
    pixels = np.pad(np.where(NAME, 1, np.hypot(HEAD, 0.15 + NOISE / 2)).astype(np.float32), 20)
    assert not anatomy_mask(pixels)[np.pad(NAME, 20)].any()


def test_a_picture_that_the_anatomy_fills_stays_whole():
    assert anatomy_mask(np.tile(np.linspace(0.4, 0.9, 64, dtype=np.float32), (64, 1))).all()


def test_a_slice_with_text_alone_keeps_nothing():
    assert not anatomy_mask(NAME.astype(np.float32)).any()


def test_nothing_is_cut_where_there_is_nothing_to_hide():
    assert anatomy_mask(HEAD * TISSUE).all()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    arrays(
        np.float32,
        st.sampled_from([(1, 1), (1, 700), (9, 5), (6, 6, 3)]),
        elements=st.floats(0, 1, width=32),
    )
)
def test_any_picture_has_a_mask(pixels):
    assert anatomy_mask(pixels).shape == pixels.shape[:2]


def test_a_map_keeps_its_anatomy_its_mean_and_its_reach():
    values = np.array([[[np.nan, 1, 2], [np.nan, 3, 8]]], np.float32)
    cut = AnatomyMask(np.array([[False, True, False], [False, False, False]]))
    np.testing.assert_allclose(cut.map(values), [[[np.nan, 1, 13 / 3], [np.nan, 13 / 3, 13 / 3]]])
