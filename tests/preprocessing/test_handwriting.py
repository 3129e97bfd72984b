import cv2
import numpy as np
import pytest

import uncertainty_core as uc
from tests.helpers import SAMPLES, encode
from uncertainty_core.preprocessing.handwriting import centre_handwriting

SIZE = (28, 28)
# Strokes as (x, y) in units of the digit's height.
STROKES = {
    "1": [[(0, 0), (0, 1)]],
    "4": [[(0, 0), (0, 0.6), (0.7, 0.6)], [(0.5, 0), (0.5, 1)]],
    "7": [[(0, 0), (0.6, 0), (0.2, 1)]],
}
Y, X = np.mgrid[:480, :640]


def lines(position, spacing=40, darkness=0.4):
    return 1 - darkness * np.clip(
        2 - np.abs((position + spacing / 2) % spacing - spacing / 2), 0, 1
    )


PAPERS = {
    "plain": np.ones(X.shape),
    "ruled": lines(Y),
    "turned": lines(X + 0.1 * Y),
    "squared": np.minimum(lines(Y), lines(X)),
    "small tilted squares": np.minimum(lines(Y - 0.2 * X, 14), lines(X + 0.2 * Y, 14)),
    "in perspective": lines((Y - 240) / (1 + X / 3000)),
    "bent": lines(Y + 8 * np.sin(X / 200)),
    "with a margin": lines(Y) * lines(X - 250, 1000),
    "dotted": np.maximum(lines(Y, 20), lines(X, 20)),
}


def written(digit, height=200, width=4, at=(280, 120)):
    """The cover of a digit's ink. Its straight strokes lie exactly on the rules."""
    cover = np.zeros(X.shape, np.uint8)
    strokes = [np.int32(np.multiply(stroke, height) + at) for stroke in STROKES[digit]]
    return cv2.polylines(cover, strokes, False, 255, width, cv2.LINE_AA) / 255


def photo(sheet):
    """``sheet`` under uneven light, as a noisy JPEG."""
    noise = np.random.default_rng(0).normal(0, 0.01, sheet.shape)
    pixels = np.clip(sheet * np.linspace(0.7, 0.9, sheet.shape[1]) + noise, 0, 1)
    return uc.read_image(encode(np.uint8(255 * pixels), "JPEG")).pixels


def assert_found(mnist, picture, digit, **shape):
    """The digit is read, and comes out as it would from a clean sheet."""
    found = centre_handwriting(picture, SIZE)
    clean = centre_handwriting(np.float32(1 - written(digit, **shape)), SIZE)
    assert not found.warnings
    assert uc.score(mnist, [found.pixels]).label[0] == digit
    assert found.box == pytest.approx(clean.box, abs=15)
    assert np.corrcoef(found.pixels.ravel(), clean.pixels.ravel())[0, 1] > 0.75
    return found


@pytest.mark.parametrize("paper", PAPERS)
def test_print_is_left_out_and_the_user_is_told_of_lines(mnist, paper):
    found = assert_found(mnist, photo(PAPERS[paper] * (1 - 0.7 * written("7"))), "7")
    if paper != "dotted":
        assert any("lines were removed" in note for note in found.notes) == (paper != "plain")


@pytest.mark.parametrize("digit", "14")
def test_strokes_that_lie_on_rules_are_kept(mnist, digit):
    assert_found(mnist, photo(PAPERS["squared"] * (1 - 0.6 * written(digit))), digit)


def test_pencil_is_found_among_lines_that_are_darker(mnist):
    sheet = np.minimum(lines(Y + 15, darkness=0.55), 1 - 0.25 * written("7"))
    assert_found(mnist, photo(sheet), "7")


def test_a_tall_straight_one_is_not_taken_for_a_margin_line(mnist):
    shape = {"height": 400, "at": (300, 40)}
    assert_found(mnist, photo(PAPERS["ruled"] * (1 - 0.7 * written("1", **shape))), "1", **shape)


@pytest.mark.parametrize("digit", "47")
def test_strokes_that_cross_a_tight_crop_are_not_taken_for_rules(mnist, digit):
    found = centre_handwriting(photo(1 - 0.85 * written(digit, width=9))[110:330, 270:425], SIZE)
    assert (uc.score(mnist, [found.pixels]).label[0], len(found.notes)) == (digit, 1)


def test_a_shadow_across_the_digit_and_a_table_are_no_ink(mnist):
    sheet = PAPERS["ruled"] * (1 - 0.3 * written("7")) * np.where(X + Y > 560, 0.65, 1)
    sheet[(abs(X - 320 + 0.1 * Y) > 240) | (abs(Y - 240) > 200)] = 0.25
    assert_found(mnist, photo(sheet), "7")


def test_chalk_on_a_squared_board_is_not_inverted(mnist):
    found = assert_found(mnist, photo(1 - 0.8 * PAPERS["squared"] * (1 - 0.8 * written("4"))), "4")
    assert found.notes[0].startswith("Cropped")


def test_a_tiny_digit_is_found_in_twelve_megapixels(mnist):
    picture = cv2.resize(np.float32(0.9 * PAPERS["ruled"]), (4000, 3000))
    cv2.polylines(picture, [np.int32([(1500, 1200), (1570, 1200), (1525, 1320)])], False, 0.2, 9)
    found = centre_handwriting(picture, SIZE)
    assert uc.score(mnist, [found.pixels]).label[0] == "7"
    assert found.box == pytest.approx((1150, 1440, 1340, 1630), abs=25)


@pytest.mark.parametrize("digit", "0479")
def test_a_drawing_that_fills_the_canvas_is_read(mnist, digit):
    drawing = cv2.resize(uc.read_image(SAMPLES / f"digit-{digit}.png").pixels, (280, 280))
    found = centre_handwriting(drawing, SIZE)
    assert (uc.score(mnist, [found.pixels]).label[0], len(found.notes)) == (digit, 1)


EMPTY = {name: photo(paper) for name, paper in PAPERS.items()} | {
    "punched": photo(np.where(np.hypot(X - 100, Y - 240) < 20, 0.2, PAPERS["ruled"])),
    "cat": uc.read_image(SAMPLES / "cat.png").pixels.mean(2),
    "coffee": uc.read_image(SAMPLES / "coffee.png").pixels.mean(2),
    "one pixel": np.zeros((1, 1), np.float32),
    "black": np.zeros(SIZE, np.float32),
    "white": np.ones(SIZE, np.float32),
}


@pytest.mark.parametrize("name", EMPTY)
def test_a_picture_without_a_digit_is_left_alone_with_a_warning(name):
    found = centre_handwriting(EMPTY[name], SIZE)
    assert found.warnings[0].startswith("No digit was found")
    assert np.array_equal(found.pixels, EMPTY[name])
    assert not found.notes


@pytest.mark.parametrize("name", ["digit-0", "ambiguous-1", "sneaker", "t-shirt", "dress"])
def test_images_of_the_models_own_form_pass_without_a_word(name):
    pixels = uc.read_image(SAMPLES / f"{name}.png").pixels
    found = centre_handwriting(pixels, SIZE)
    assert np.array_equal(found.pixels, pixels)
    assert (found.notes, found.warnings) == ((), ())
