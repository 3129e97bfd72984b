import numpy as np
import PIL.Image
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageDraw

import uncertainty_core as uc
from tests.helpers import SAMPLES, digit_on_paper, encode, public_data
from uncertainty_core.preprocessing.fitting import Preprocessing


def test_a_grey_picture_saved_as_colour_is_the_same_input(mnist, seven):
    as_colour = np.repeat(seven.pixels[..., None], 3, axis=2)
    assert torch.equal(mnist.preprocess(as_colour), mnist.preprocess(seven))


def test_shrinking_averages_and_normalising_widens_grey_to_colour():
    format = Preprocessing(size=(8, 10), fill=(0,), mean=(0.5, 0, 0), std=(1, 1, 0.25))
    stripes = uc.read_image(np.tile(np.float32([0, 1]), (4, 50)))
    fitted = format.fit(stripes).pixels
    assert fitted.shape == (8, 10)
    inputs = format.normalise(torch.tensor(fitted)[None, None])
    assert inputs.mean((0, 2, 3)).tolist() == pytest.approx([0, 0.5, 2])
    assert np.ptp(fitted) < 1e-6


@pytest.mark.parametrize("digit", "0479")
def test_a_photo_of_a_digit_on_paper_is_recognised_and_the_user_is_told_how(mnist, digit):
    photo = encode(digit_on_paper(uc.read_image(SAMPLES / f"digit-{digit}.png").pixels), "JPEG")
    result = uc.explain(mnist, photo, fit="auto")
    assert (result.label, result.latent.unfamiliar) == (digit, False)
    assert "Inverted, cropped and centred" in result.image.notes[0]
    assert uc.explain(mnist, photo, fit="resize").latent.unfamiliar


def test_maps_are_laid_back_over_the_digit_in_the_photo(mnist, seven):
    photo = digit_on_paper(seven.pixels)
    result = uc.explain(mnist, photo, fit="auto")
    laid = result.over_original(result.image.pixels)
    ink = photo[..., 0] < 110
    assert laid.shape == ink.shape
    assert (ink & (laid > 0.5)).sum() / (ink | (laid > 0.5)).sum() > 0.7
    assert np.isnan(laid[500:]).all()
    assert not np.isnan(
        uc.explain(mnist, photo, fit="resize").over_original(result.maps.belief)
    ).any()


def test_a_thin_pen_line_on_a_sheet_on_a_table_is_found_and_thickened(mnist):
    sheet = PIL.Image.new("L", (1200, 900), 235)
    ImageDraw.Draw(sheet).line([(200, 200), (480, 190), (300, 640)], fill=40, width=7)
    ImageDraw.Draw(sheet).rectangle((0, 0, 1199, 899), outline=60, width=70)
    result = uc.explain(mnist, sheet, fit="auto")
    assert result.label == "7"
    assert result.opinion.belief.max() > 0.9


def test_true_mnist_images_pass_through_unchanged(mnist):
    for pixels in np.load(public_data("mnist.npz"))["x_test"][:1000]:
        assert torch.equal(mnist.preprocess(pixels, fit="auto"), mnist.preprocess(pixels))


@pytest.mark.parametrize(
    "source",
    [
        SAMPLES / "cat.png",
        np.ones((90, 70), np.float32),
        np.zeros((1, 1), np.uint8),
        np.eye(2, 900),
    ],
    ids=["photo", "blank", "one pixel", "strip"],
)
def test_what_is_no_digit_is_not_made_to_look_like_one(mnist, source):
    assert uc.explain(mnist, source, fit="auto").latent.unfamiliar


@given(st.integers(1, 5000), st.integers(1, 5000))
def test_a_proportional_fit_keeps_shape_and_area_and_is_made_only_once(height, width):
    format = Preprocessing(size=(288, 288), fill=(0,), mean=(0,), std=(1,), proportional=True)
    size = format.size_for(height, width)
    assert size[0] * size[1] == pytest.approx(288**2, rel=0.05)
    assert size[0] / size[1] == pytest.approx(np.clip(height / width, 1 / 6, 6), rel=0.05)
    assert format.size_for(*size) == size
