"""What a call gives when nothing is chosen."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import uncertainty_core as uc
from tests.helpers import SAMPLES, digit_on_paper, encode


@pytest.fixture(scope="module")
def cifar10():
    return uc.load_model("cifar10")


def test_the_method_is_local_opinions_where_the_model_has_them(mnist, cifar10, seven):
    for model, method in ((mnist, "fullgrad"), (cifar10, "local")):
        expected = uc.explain(model, seven, method).maps
        for found in (uc.explain(model, seven), uc.explain_many(model, [seven], "auto")[0]):
            assert list(found.maps) == list(expected)
            np.testing.assert_allclose(found.maps.vacuity, expected.vacuity, atol=1e-6)
    assert "Local opinions" in uc.deletion_curves(cifar10, seven).table.to_string()


def test_a_map_that_local_opinions_lack_is_made_by_fullgrad(cifar10, seven):
    found, expected = (
        uc.explain(cifar10, seven, x, maps=["drivers"]) for x in ("auto", "fullgrad")
    )
    np.testing.assert_array_equal(found.maps["drivers"], expected.maps["drivers"])


def test_the_library_and_the_command_read_a_digit_on_paper_alike(mnist, seven, run, tmp_path):
    photo = tmp_path / "paper.jpg"
    photo.write_bytes(encode(digit_on_paper(seven.pixels), "JPEG"))
    printed = json.loads(run("explain", photo, "--model", "mnist", "--json")[1])
    for result in (uc.explain(mnist, photo), uc.explain_many(mnist, [photo])[0]):
        assert (result.label, printed["label"]) == ("7", "7")
        assert result.opinion.vacuity == pytest.approx(printed["vacuity"], rel=1e-4)
    assert uc.sweep(mnist, photo, frames=2, span=(0, 1)).table.label[0] == "7"
    assert uc.score(mnist, [photo]).unfamiliar[0]


@given(st.floats(0, 0.4), st.floats(0.1, 0.5), st.integers(-4, 4))
def test_a_picture_in_the_models_form_is_left_alone(mnist, seven, ground, contrast, shift):
    pixels = np.float32(ground + contrast * np.roll(seven.pixels, shift, 1))
    assert torch.equal(mnist.preprocess(pixels, fit="auto"), mnist.preprocess(pixels))


def test_a_preprocessed_tensor_is_never_inverted(mnist, seven):
    x = mnist.preprocess(1 - seven.pixels)
    result = uc.explain(mnist, x[0], preprocessed=True)
    np.testing.assert_allclose(result.image.pixels, 1 - seven.pixels, atol=1e-5)


def last_bias(model):
    return [each for each in model.network.parameters() if each.shape == (10,)][-1]


def edit_a_weight(model, index):
    last_bias(model).data[index] -= 200


def add_a_hook(model, index):
    penalty = 200 * torch.eye(10)[index]
    last = [x for x in model.network.modules() if isinstance(x, torch.nn.Linear)][-1]
    last.register_forward_hook(lambda _layer, _args, scores: scores - penalty)


@pytest.mark.parametrize("change", [edit_a_weight, add_a_hook])
@pytest.mark.parametrize("name", ["mnist", "svhn"])
def test_every_call_answers_as_the_network_does_now(name, change):
    model, image = uc.load_model(name), SAMPLES / "digit-7.png"

    def answers():
        return {
            uc.explain(model, image).label,
            uc.explain(model, image, "fullgrad").label,
            uc.score(model, [image]).label[0],
            uc.sweep(model, image, span=(0, 1), frames=2).table.label[0],
        }

    (before,) = answers()
    change(model, model.classes.index(before))
    now = model.classes[model.network(model.preprocess(image)).argmax()]
    assert answers() == {now} != {before}
