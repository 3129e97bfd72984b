import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import uncertainty_core as uc
from tests.helpers import SAMPLES, hook_count
from uncertainty_core.analysis.attack import attacked
from uncertainty_core.analysis.explain import explain_fitted, explain_many
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.analysis.sweep import CHANGES, ChangeContext, rotate
from uncertainty_core.preprocessing.fitting import stack, unstack
from uncertainty_core.progress import silent

NINE = SAMPLES / "digit-9.png"


@pytest.mark.parametrize("method", ["fullgrad", "ig"])
def test_a_rotations_frames_equal_explaining_the_turned_image(mnist, torn, method):
    arrays = uc.sweep(mnist, torn, frames=3, method=method).arrays
    for frame in range(3):
        result = uc.explain(mnist, np.rot90(torn.pixels, frame), method)
        np.testing.assert_allclose(arrays["evidence"][frame], result.opinion.evidence, rtol=1e-4)
        for name in ("belief", "vacuity", "dissonance"):
            np.testing.assert_allclose(arrays[name][frame], getattr(result.maps, name), atol=1e-4)


def test_a_nine_turns_into_a_six_by_way_of_vacuity(mnist):
    table = uc.sweep(mnist, NINE).table.set_index("amount")
    assert (table["label"][0], table["label"][180]) == ("9", "6")
    assert table["vacuity"][90] > 0.5 > 0.1 > table["vacuity"][[0, 180]].max()
    assert (table["adjusted_vacuity"] >= table["vacuity"] - 1e-12).all()


def test_a_batch_gives_what_its_images_give_alone(mnist, torn, seven):
    images = [seven, torn, uc.read_image(SAMPLES / "sneaker.png")]
    for image, together in zip(images, explain_many(mnist, images, Options()), strict=True):
        alone = explain_fitted(mnist, image, Options())
        assert list(together.maps.by_class) == list(alone.maps.by_class)
        np.testing.assert_allclose(together.maps.vacuity, alone.maps.vacuity, atol=1e-5)
        assert together.latent.ood_score == pytest.approx(alone.latent.ood_score, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "neutral"),
    {"noise": 0, "blur": 0, "brightness": 0, "contrast": 1, "blend": 0, "attack": 0}.items(),
)
def test_each_change_starts_from_the_image_and_then_moves_it(mnist, torn, seven, change, neutral):
    span = neutral, CHANGES[change].usual[1]
    first, last = uc.sweep(mnist, torn, change, span=span, frames=2, other=seven).arrays["evidence"]
    np.testing.assert_allclose(first, uc.explain(mnist, torn).opinion.evidence, rtol=1e-4)
    assert not np.allclose(first, last, rtol=0.01)


def test_a_photos_corners_are_mirrored_and_the_caption_says_so(mnist):
    photo = uc.sweep(uc.load_model("svhn"), SAMPLES / "house-2.png", frames=2)
    assert "by mirroring" in repr(photo)
    assert "with black" in repr(uc.sweep(mnist, NINE, frames=2))
    grey = np.full((9, 9), 0.5, np.float32)
    assert rotate(grey, 45, ChangeContext(None, grey, 0)).min() == pytest.approx(0.5)
    assert rotate(grey, 45, ChangeContext((0.0,), grey, 0))[0, 0] == 0


@given(st.integers(-4, 4), st.integers(2, 12))
def test_quarter_turns_move_pixels_without_changing_them(quarters, side):
    pixels = np.random.default_rng(side).random((side, side), np.float32)
    turned = rotate(pixels, 90 * quarters, ChangeContext((0.0,), pixels, 0))
    np.testing.assert_array_equal(turned, np.rot90(pixels, quarters))


def test_an_attack_keeps_to_its_radius_and_evasion_hides_better(mnist, seven):
    picture, radii, tables = stack([seven]), [0.5, 3.5], []
    for evade in (False, True):
        found = attacked(mnist, picture, radii, evade, silent)
        assert ((found - picture).flatten(1).norm(dim=1) <= torch.tensor(radii) + 1e-4).all()
        assert 0 <= found.min() <= found.max() <= 1
        tables.append(uc.score(mnist, unstack(found)))
    assert [list(table["label"] == "7") for table in tables] == [[True, False]] * 2
    assert tables[1]["ood_score"][1] < tables[0]["ood_score"][1]
    assert hook_count(mnist.network) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"change": "blend"}, "second image"),
        ({"change": "melt"}, "rotation"),
        ({"change": "jpeg", "span": (0, 50)}, "within 1 to 100"),
        ({"frames": 1}, "frames"),
    ],
)
def test_a_bad_sweep_says_what_to_change(mnist, torn, options, message):
    with pytest.raises(uc.InputError, match=message):
        uc.sweep(mnist, torn, **options)
