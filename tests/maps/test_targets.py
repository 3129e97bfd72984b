"""Any class, and one class against another."""

import numpy as np
import pytest
import torch

import uncertainty_core as uc
from tests.helpers import SAMPLES

METHODS = ["fullgrad", "ig", "shap", "gradcam", "local"]
pytestmark = pytest.mark.filterwarnings("ignore::uncertainty_core.errors.DoubtmapWarning")


@pytest.fixture(scope="module")
def cifar10():
    return uc.load_model("cifar10")


@pytest.mark.parametrize("method", METHODS)
def test_classes_change_the_maps_and_never_the_opinion(cifar10, method):
    def explain(**classes):
        return uc.explain(cifar10, SAMPLES / "tiny-cat.png", method, steps=4, samples=8, **classes)

    plain = explain()
    answer = cifar10.classes.index(plain.label)
    pair, swapped = explain(target="truck", versus=answer), explain(target=answer, versus=9)
    assert (pair.label, pair.opinion.vacuity) == (plain.label, pytest.approx(plain.opinion.vacuity))
    np.testing.assert_allclose(swapped.maps.belief, plain.maps.belief, atol=1e-4)
    assert np.abs(pair.maps.belief - plain.maps.belief).max() > 0.1
    np.testing.assert_allclose(pair.maps.contrast, -swapped.maps.contrast, atol=1e-4)
    assert 0.1 < np.abs(pair.maps.contrast).max() <= 1


def test_any_class_gets_the_map_that_fullgrad_alone_gives_it(mnist, seven):
    result = uc.explain(mnist, seven, target=np.int64(0))
    assert result.opinion.belief[0] < 1e-3
    alone = uc.fullgrad(mnist.network, mnist.preprocess(seven), [0])[0]
    np.testing.assert_allclose(result.maps.belief, alone, atol=1e-5)


def test_the_ig_contrast_is_the_path_integral_of_the_score_difference(mnist, torn):
    result = uc.explain(mnist, torn, "ig", maps=["contrast"], steps=200)
    first, second = np.argsort(-result.opinion.belief)[:2]
    x, blank = mnist.preprocess(torn), mnist.preprocess(np.zeros((28, 28)))
    path = (blank + torch.linspace(0, 1, 400)[:, None, None, None] * (x - blank)).requires_grad_()
    scores = mnist.network(path)
    (gradients,) = torch.autograd.grad((scores[:, first] - scores[:, second]).sum(), path)
    expected = (gradients.mean(0) * (x - blank))[0, 0].numpy()
    np.testing.assert_allclose(result.maps.contrast, expected / np.abs(expected).max(), atol=0.03)


def test_the_local_contrast_is_one_belief_less_the_other(cifar10):
    cat, dog = (uc.explain(cifar10, SAMPLES / "cat.png", "local", target=k) for k in (3, 5))
    both = uc.explain(cifar10, SAMPLES / "cat.png", "local", target=3, versus=5)
    np.testing.assert_allclose(both.maps.contrast, cat.maps.belief - dog.maps.belief, atol=1e-6)


def test_a_string_is_a_name_and_a_number_an_index(cifar10, run, tmp_path):
    flags = "--model", "cifar10", "--out", tmp_path, "--target", "5", "--versus", "Cat"
    assert run("explain", SAMPLES / "tiny-cat.png", *flags)[0] == 0
    expected = uc.explain(cifar10, SAMPLES / "tiny-cat.png", target="dog", versus=3).maps.contrast
    np.testing.assert_allclose(np.load(next(tmp_path.glob("*.npz")))["contrast"], expected)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"target": "trukc"}, "Did you mean truck"),
        ({"target": "5"}, 'no class "5"'),
        ({"versus": 10}, "from 0 to 9"),
        ({"target": -1}, "from 0 to 9"),
        ({"target": 1.5}, "name or an index"),
        ({"target": "cat", "versus": 3}, "two different classes"),
        ({"maps": ["saliency"]}, "belief, vacuity"),
    ],
)
def test_a_bad_request_names_the_remedy(cifar10, request_, message):
    with pytest.raises(uc.InputError, match=message):
        uc.explain(cifar10, SAMPLES / "tiny-cat.png", **request_)


@pytest.mark.parametrize("method", ["fullgrad", "gradcam", "local"])
def test_on_a_photo_each_side_of_the_contrast_lies_on_its_own_thing(imagenet, method):
    photo = SAMPLES / "cat-and-coffee.png"
    result = uc.explain(imagenet, photo, method, target="Egyptian cat", versus="espresso")
    left, right = np.array_split(result.maps.contrast, 2, axis=1)
    assert (left > 0).mean() > 0.65
    assert (right < 0).mean() > 0.65
