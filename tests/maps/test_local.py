"""An opinion at every position."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import uncertainty_core as uc
from tests.helpers import SAMPLES, hook_count
from uncertainty_core.figures.content.words import verdict
from uncertainty_core.maps.local import LocalOpinions
from uncertainty_core.networks.positions import smoothed

pytestmark = pytest.mark.filterwarnings("ignore:This model's head is not linear")


@given(st.integers(0, 99), st.integers(2, 40), st.floats(0.01, 1))
def test_at_every_pixel_beliefs_and_vacuity_sum_to_one(seed, classes, scale):
    logits = torch.randn(3, 5, classes, generator=torch.Generator().manual_seed(seed))
    places = LocalOpinions((4 * logits).exp(), (20, 31), range(classes), scale)
    beliefs = np.stack([places.belief(index) for index in range(classes)])
    np.testing.assert_allclose(beliefs.sum(0) + places.vacuity(), 1, atol=1e-5)
    assert (places.dissonance() <= 1 - places.vacuity() + 1e-5).all()
    held, strength = places.strongest
    np.testing.assert_array_equal(np.take_along_axis(beliefs, held[None], 0)[0], strength)


def test_smoothing_spreads_a_peak_and_leaves_a_constant_even_at_the_border():
    scores = torch.zeros(1, 7, 7, 2)
    scores[..., 0], scores[0, 3, 3, 1] = 5, 1
    flat, peak = smoothed(scores)[0].unbind(-1)
    torch.testing.assert_close(flat, torch.full((7, 7), 5.0))
    assert peak[3, 3] > peak[3, 4] > 0.05
    assert peak[2:5, 2:5].sum() > 0.95


def test_the_maps_are_the_opinions_of_the_heads_scores_at_each_position(imagenet):
    result = uc.explain(imagenet, SAMPLES / "cat-and-coffee.png", "local")
    body = imagenet.network.body
    with torch.no_grad():
        features = body.forward_features(imagenet.preprocess(SAMPLES / "cat-and-coffee.png"))
        scores = smoothed(body.fc(features.movedim(1, -1)))[0]
    evidence = imagenet.evidence(scores, at_positions=True)
    strength, answer = evidence.sum(-1) + 1000, imagenet.classes.index(result.label)
    expected = {"belief": evidence[..., answer] / strength, "vacuity": 1000 / strength}
    for name, values in expected.items():
        large = cv2.resize(values.numpy(), result.image.size[::-1])
        np.testing.assert_allclose(result.maps[name], large, atol=2e-3)
    whole = uc.explain(imagenet, SAMPLES / "cat-and-coffee.png", "gradcam")
    np.testing.assert_allclose(result.opinion.belief, whole.opinion.belief, atol=1e-3)


def test_two_things_are_named_each_in_its_own_place(imagenet):
    photo = uc.read_image(SAMPLES / "cat-and-coffee.png")
    result = uc.explain(imagenet, photo, "local")
    classes = result.over_original(result.maps.classes)
    assert classes.shape == photo.size
    assert set(np.unique(classes)) <= set(np.unique(result.maps.classes))  # nothing is blended
    middle = classes[len(classes) // 2]
    left, right = (imagenet.classes[int(middle[len(middle) * k // 4])] for k in (1, 3))
    assert left in ("tabby", "tiger cat", "Egyptian cat")
    assert right in ("espresso", "cup")
    assert "each in its own place" in verdict(result)
    mapped = uc.explain(imagenet, photo, "local", target=left).maps.belief
    assert mapped[:, : mapped.shape[1] // 2].sum() > 0.9 * mapped.sum()


def test_nothing_is_said_to_be_seen_in_an_unfamiliar_image(imagenet):
    mirrored = uc.read_image(SAMPLES / "cat-and-coffee.png").pixels[:, ::-1]
    result = uc.explain(imagenet, mirrored, "local")
    assert result.latent.unfamiliar
    assert result.regions.empty
    assert verdict(result).startswith("This image is unlike the data")


def test_it_takes_one_forward_pass_and_builds_no_graph():
    model, outputs = uc.load_model("cifar10"), []
    assert model.pooling
    with model.network.register_forward_hook(lambda _m, _x, output: outputs.append(output)):
        uc.explain(model, SAMPLES / "cat.png", "local", seed=41)
    assert [output.requires_grad for output in outputs] == [False]
    assert hook_count(model.network) == 0


@pytest.mark.parametrize("name", ["imagenette", "cifar10", "svhn"])
def test_it_works_on_the_bundled_photo_models_and_changes_no_opinion(name, hub_weights):
    model = uc.load_model(name)
    local, usual = (uc.explain(model, SAMPLES / "cat.png", x) for x in ("local", "gradcam"))
    np.testing.assert_allclose(local.opinion.evidence, usual.opinion.evidence, rtol=1e-3)
    assert local.latent.ood_score == pytest.approx(usual.latent.ood_score, abs=1e-2)
    assert np.ptp(local.maps.vacuity) > 0
    assert any("not linear" in each for each in local.warnings) != model.pooling.commutes


def test_lenet_says_why_not_and_what_to_use(mnist, seven):
    for request in ({"method": "local"}, {"maps": ["classes"]}):
        with pytest.raises(uc.InputError, match=r"instead of pooling it. Use FullGrad"):
            uc.explain(mnist, seven, **request)


def test_after_clear_every_place_loses_the_same_share_of_its_evidence():
    model, image = uc.load_model("cifar10"), SAMPLES / "sneaker.png"
    before, after = (uc.explain(model, image, "local", adjusted_maps=x) for x in (False, True))
    corner = before.maps.vacuity[0, 0]
    assert before.latent.scale < 0.9
    expected = corner / (corner + before.latent.scale * (1 - corner))
    assert after.maps.vacuity[0, 0] == pytest.approx(expected, rel=1e-3)
