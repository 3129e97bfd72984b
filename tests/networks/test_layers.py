import pytest
import timm
import torch
import torchvision
from torch import nn

from tests.helpers import hook_count
from uncertainty_core import InputError
from uncertainty_core.bundles.architecture import resnet
from uncertainty_core.networks.layers import capture_layers, survey_layers
from uncertainty_core.networks.outputs import Features

X = torch.rand(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    "make", [torchvision.models.resnet18, lambda: timm.create_model("resnet50")]
)
def test_a_resnets_stages_are_found_and_its_pooled_features_are_not_counted_twice(make):
    found = survey_layers(make().eval(), X)
    assert found.stages == ("layer1", "layer2", "layer3", "layer4")
    assert found.latents == ("layer1", "layer2", "layer3", "fc:input")


def test_the_stem_is_no_stage_even_in_a_short_network():
    assert survey_layers(resnet("resnet18-cut").eval(), X).stages == ("layer1", "layer2", "layer3")


def test_a_transformers_blocks_are_sampled():
    network = timm.create_model("vit_tiny_patch16_224", img_size=64).eval()
    assert survey_layers(network, X).latents == (
        "blocks.2",
        "blocks.5",
        "blocks.8",
        "blocks.11",
        "head:input",
    )


def test_latents_are_averaged_over_space_before_an_in_place_relu_can_touch_them():
    network = nn.Sequential(nn.Conv2d(3, 4, 1), nn.ReLU(inplace=True))
    with capture_layers(network, ["0", "0:input"]) as latents:
        network(X)
    torch.testing.assert_close(latents["0"], network[0](X).mean((2, 3)))
    torch.testing.assert_close(latents["0:input"], X.mean((2, 3)))


def test_an_unknown_layer_is_named_and_leaves_no_hook():
    network = nn.Sequential(nn.Conv2d(3, 4, 1))
    with pytest.raises(InputError, match="layer9"), capture_layers(network, ["0", "layer9"]):
        pass
    assert hook_count(network) == 0


def test_features_are_what_the_scoring_layer_was_given():
    network = torchvision.models.mobilenet_v3_small().eval()
    scores = network(X)
    features = Features(network, X)
    torch.testing.assert_close(features.removed[0](features(X)), scores)


def test_a_network_that_ends_in_softmax_is_left_whole():
    network = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 5), nn.Softmax(1))
    assert Features(network, X)(X).shape == (1, 5)
