"""FullGrad, Grad-CAM and CLEAR's vectors on transformers and on today's convolutional networks."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import uncertainty_core as uc
from tests.networks.zoo import NETWORKS, SIDE, build
from uncertainty_core.attribution.protocol import differentiable, linearised_forward
from uncertainty_core.networks.layers import capture_layers, survey_layers
from uncertainty_core.networks.outputs import ScoreNetwork
from uncertainty_core.networks.positions import scores_by_position

pytestmark = pytest.mark.filterwarnings("ignore:.*no ordinary images")
IMAGE = np.random.default_rng(0).random((SIDE, SIDE, 3))


def wrapped(name, data=None):
    return uc.wrap(build(name), data, output="logits", size=SIDE, mean=[0.5], std=[0.25])


def channels_first(features):
    return features


def channels_last(features):
    return features.permute(0, 3, 1, 2)


def tokens(features):
    side = int(features.shape[1] ** 0.5)
    return features[:, -side * side :].reshape(1, side, side, -1).permute(0, 3, 1, 2)


def gradcam_by_hand(network, x, index, layer, to_grid):
    caught = []
    with network.get_submodule(layer).register_forward_hook(lambda *a: caught.append(a[2])):
        score = ScoreNetwork(network)(x)[0, index]
    (slope,) = torch.autograd.grad(score, caught)
    coarse = (to_grid(slope).mean((2, 3), keepdim=True) * to_grid(caught[0])).sum(1).relu()
    large = functional.interpolate(coarse[None], x.shape[2:], mode="bilinear")[0, 0].detach()
    return ((large - large.min()) / (large.max() - large.min())).nan_to_num().numpy()


@pytest.mark.parametrize("name", NETWORKS)
def test_fullgrad_is_complete_and_leaves_the_scores_as_they_are(name):
    network, x = ScoreNetwork(build(name)), torch.randn(1, 3, SIDE, SIDE)
    with differentiable(network):
        forward = linearised_forward(network, x)
        score = forward.scores[0, 1]
        edges = [forward.x, *(site.output for site in forward.sites)]
        slopes = torch.autograd.grad(score, edges, allow_unused=True)
    factors = [x, *(site.bias for site in forward.sites)]
    terms = [(a * b).sum() for a, b in zip(slopes, factors, strict=True) if a is not None]
    torch.testing.assert_close(forward.scores, network(x), atol=1e-4, rtol=1e-4)
    assert sum(terms).item() == pytest.approx(score.item(), abs=1e-4)
    assert terms[0].abs() > 1e-6  # the image has a part in it
    assert uc.explain(wrapped(name), IMAGE, "fullgrad").residual < 1e-4


@pytest.mark.parametrize(
    ("name", "layer", "to_grid"),
    [
        ("timm vit", "blocks.1.norm1", tokens),
        ("timm swin", "norm", channels_last),
        ("timm swinv2", "norm", channels_last),
        ("timm convnext", "stages.3", channels_first),
        ("timm efficientnet", "bn2", channels_first),
        ("torchvision vit", "encoder.layers.encoder_layer_1.ln_1", tokens),
        ("torchvision swin", "norm", channels_last),
        ("torchvision convnext", "features", channels_first),
        ("torchvision efficientnet", "features", channels_first),
        ("hub dinov2", "dinov2.encoder.layer.1.norm1", tokens),
        ("hub swin", "swin.layernorm", tokens),
        ("hub convnext", "convnext.encoder.stages.1", channels_first),
    ],
)
def test_gradcam_equals_a_version_by_hand(name, layer, to_grid):
    model = wrapped(name)
    found = [uc.explain(model, IMAGE, "gradcam", target=k).maps.by_class[k] for k in range(3)]
    network, x = build(name), model.preprocess(IMAGE)
    expected = [gradcam_by_hand(network, x, k, layer, to_grid) for k in range(3)]
    assert np.any(expected)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_named_layer_is_read_in_its_own_layout():
    model, layer = wrapped("torchvision swin"), "features.3"
    result = uc.explain(model, IMAGE, "gradcam", layer=layer, target=0)
    network = build("torchvision swin")
    expected = gradcam_by_hand(network, model.preprocess(IMAGE), 0, layer, channels_last)
    assert expected.any()
    np.testing.assert_allclose(result.maps.by_class[0], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("method", "layer", "cause"),
    [
        ("gradcam", "blocks.1", "class token"),
        ("gradcam", "head", "cannot be laid on the image"),
        ("gradcam", "layer9", "no layer.*blocks"),
        ("ig", "norm", "only the method"),
    ],
)
def test_a_layer_that_gives_no_map_is_refused(method, layer, cause):
    with pytest.raises(uc.InputError, match=cause):
        uc.explain(wrapped("timm vit"), IMAGE, method, layer=layer)


class Permute(nn.Module):
    def __init__(self, *order):
        super().__init__()
        self.order = order

    def forward(self, x):
        return x.permute(self.order)


def test_a_cube_of_features_is_told_by_what_it_does_and_a_shuffled_one_is_not_guessed():
    network = nn.Sequential(
        nn.Conv2d(3, 8, 8, 8), Permute(0, 2, 3, 1), nn.Flatten(), nn.Linear(512, 512)
    ).append(nn.Unflatten(1, (8, 8, 8)))
    found = survey_layers(network, torch.zeros(1, 3, SIDE, SIDE))
    assert found.layouts == {"0": "channels-first", "1": "channels-last"}


def test_swins_latent_vectors_are_means_over_places(tmp_path):
    images = np.random.default_rng(0).random((12, SIDE, SIDE, 3))
    with pytest.warns(UserWarning, match="Only 12 images"):
        model = uc.wrap(
            build("torchvision swin"),
            (images, np.arange(12) % 3),
            activation="softplus",
            mean=[0],
            std=[1],
        )
    model.save(tmp_path / "swin")
    model = uc.load_model(tmp_path / "swin", factory=NETWORKS["torchvision swin"])
    layers, x = list(model.calibration().geometries), model.preprocess(IMAGE)
    with capture_layers(model.network, layers) as latents:
        model.network(x)
    assert [latents[layer].shape[1] for layer in layers] == [12, 24, 48]
    torch.testing.assert_close(latents[layers[0]], model.network.body.features[:2](x).mean((1, 2)))


def test_integrated_gradients_keep_the_true_gradient():
    result = uc.explain(wrapped("timm convnext"), IMAGE, "ig", steps=200)
    assert result.residual < 0.05


@pytest.mark.parametrize("name", ["timm vit", "torchvision vit", "hub vit"])
def test_under_a_class_token_a_patchs_last_block_sees_that_patch_alone(name):
    model = wrapped(name)
    x, blocks = model.preprocess(IMAGE), model.survey.latents
    last = model.network.get_submodule(blocks[-2])
    whole, before = scores_by_position(model.network, model.pooling, x)
    torch.testing.assert_close(whole, model.network(x))

    def change_last_patch(_block, args):
        is_last = torch.arange(args[0].shape[1]).eq(args[0].shape[1] - 1).unsqueeze(1)
        return torch.where(is_last, args[0].flip(-1), args[0]), *args[1:]

    with last.register_forward_pre_hook(change_last_patch):
        _, after = scores_by_position(model.network, model.pooling, x)
    changed = (after - before).abs().amax(-1).flatten() > 1e-6
    assert changed.nonzero().flatten().tolist() == [len(changed) - 1]
