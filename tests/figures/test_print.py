"""What a figure must be to go into a paper."""

import cv2
import numpy as np
import pytest
from matplotlib.text import Text

import uncertainty_core as uc
from tests.helpers import SAMPLES
from uncertainty_core.figures.content.map_panels import map_panel
from uncertainty_core.figures.content.panels import (
    BELIEF,
    CONFLICT,
    DISSONANCE,
    VACUITY,
    Panel,
    Style,
)

QUANTITIES = [BELIEF, VACUITY, DISSONANCE, CONFLICT]


def texts(figure):
    return [each.get_text() for each in figure.findobj(Text) if each.get_text()]


def pictures(figure):
    figure.draw_without_rendering()
    return [x.get_position() for x in figure.axes if x.images and len(x.images[0].get_array()) > 1]


@pytest.mark.parametrize("quantity", QUANTITIES)
def test_the_picture_shows_where_a_map_is_low_and_the_bars_colour_where_it_is_high(quantity):
    picture = np.random.default_rng(0).random((8, 2), "f4")
    panel = Panel("", "", picture, np.float32([[0, quantity.top]] * 8), quantity)
    np.testing.assert_allclose(panel.blended(Style())[:, 0, 0], picture[:, 0], atol=1e-6)
    top = np.tile(Style().colour_map(quantity)(1.0)[:3], (8, 1))
    np.testing.assert_allclose(panel.blended(Style(opacity=1))[:, 1], top, atol=1e-6)


@pytest.mark.parametrize("quantity", QUANTITIES)
def test_high_values_differ_from_grey_in_blue_or_yellow(quantity):
    """That is the axis of colour which red-green blindness leaves."""
    rgb = Style().colour_map(quantity)(np.linspace(0.8, 1, 5))[None, :, :3].astype("f4")
    assert np.abs(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)[..., 2]).min() > 15


@pytest.mark.parametrize("size", ["screen", "one-column", "two-columns"])
@pytest.mark.parametrize("labels", [None, ["Torn", "Sure", "Odd"]])
def test_a_grid_is_four_fifths_pictures_and_heads_each_column_once(mnist, torn, size, labels):
    figure = uc.grid([uc.explain(mnist, torn)] * 3, labels=labels).figure(size=size)
    boxes = pictures(figure)
    assert sum(box.width * box.height for box in boxes) >= 0.8
    assert (len(boxes), len({round(box.y1, 3) for box in boxes})) == (12, 3)
    assert [sum(word in x for x in texts(figure)) for word in ("Vacuity", "0.87")] == [1, 3]


def test_rows_never_wrap_and_labels_are_whole(mnist, torn):
    row, label = [uc.explain(mnist, torn, x) for x in ("fullgrad", "ig", "gradcam")], "word " * 10
    figure = uc.grid([row], labels=[label]).figure(size="one-column", letters=False)
    assert len({round(box.y1, 3) for box in pictures(figure)}) == 1
    assert label.split() in [each.split() for each in texts(figure)]


def test_a_column_of_mixed_methods_has_one_scale(mnist, torn):
    photo = uc.explain(uc.load_model("cifar10"), SAMPLES / "tiny-cat.png")
    rows = uc.grid([uc.explain(mnist, torn), photo], ["dissonance"])._result_figure().blocks
    assert [row.panels[1].limits(Style()) for row in rows] == [(0, 1), (0, 1)]


def test_classes_are_credited_to_local_opinions_and_drawn_once():
    model, maps = uc.load_model("cifar10"), ["classes", "belief"]
    row = [
        uc.explain(model, SAMPLES / "tiny-cat.png", x, maps=maps) for x in ("gradcam", "fullgrad")
    ]
    heads = [x for x in texts(uc.grid([row], maps).figure()) if x.startswith(("Classes", "Belief"))]
    assert heads == ["Classes\nLocal opinions", "Belief\nGrad-CAM", "Belief\nFullGrad"]


def test_names_that_do_not_fit_go_into_a_legend(scenes):
    result = uc.explain(scenes, SAMPLES / "camera.png")
    figure = uc.grid([result], ["classes", "belief", "vacuity"]).figure(size="one-column")
    assert {"person", "sky", "grass", "1", "2", "3"} <= set(texts(figure))


def test_a_grid_can_be_exported_over_the_originals(mnist, seven):
    large = seven.pixels.repeat(2, 0).repeat(2, 1)
    figure = uc.grid([uc.explain(mnist, large)]).figure(original=True)
    assert max(len(x.images[0].get_array()) for x in figure.axes if x.images) == 56


def test_lone_pixels_in_a_photo_are_drawn_as_dots_of_their_own_value(imagenet, mnist, torn):
    result = uc.explain(imagenet, SAMPLES / "cat.png", "ig", steps=2)
    belief, vacuity = (map_panel(result, name) for name in ("belief", "vacuity"))
    assert belief.values.max() == pytest.approx(result.opinion.belief.max())
    assert (belief.values == belief.values.max()).sum() > 9 > (result.maps.belief == 1).sum()
    assert (vacuity.values == result.maps.vacuity.min()).sum() > 9
    assert "dots" in belief.note

    digit = uc.explain(mnist, torn, "ig")
    np.testing.assert_array_equal(map_panel(digit, "vacuity").values, digit.maps.vacuity)


def test_a_corner_names_a_class_plainly_only_where_the_verdict_does(mnist, torn, seven):
    shown = texts(uc.grid([uc.explain(mnist, each) for each in (torn, seven)]).figure())
    assert {"unsure, “9”?", "“7”"} <= set(shown)
