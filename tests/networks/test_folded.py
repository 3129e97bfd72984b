import copy

import numpy as np
import pytest
import timm
import torch
import torchvision
from torch import nn

import uncertainty_core as uc
from tests.attribution.test_fullgrad import with_random_statistics
from tests.helpers import SAMPLES
from uncertainty_core.networks.folded import folded_if_possible

X = torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def fast(network, layers=()):
    return folded_if_possible(network, layers, lambda: X, torch.channels_last)


def norms(network):
    return sum(isinstance(module, nn.BatchNorm2d) for module in network.modules())


@pytest.mark.parametrize(
    "make", [torchvision.models.resnet18, lambda: timm.create_model("test_efficientnet")]
)
def test_a_folded_network_has_no_norm_and_gives_the_same_scores_and_fullgrad(make):
    torch.manual_seed(0)
    network = with_random_statistics(make())
    assert (norms(fast(network)), norms(network) > 0) == (0, True)
    torch.testing.assert_close(fast(network)(X), network(X), atol=1e-4, rtol=1e-4)
    folded, plain = (uc.fullgrad(each, X, [1]) for each in (fast(network), network))
    np.testing.assert_allclose(folded, plain, atol=1e-4)


class Reused(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 3, 1, bias=False), nn.BatchNorm2d(3)

    def forward(self, x):
        features = self.conv(x)
        return (self.norm(features) + features).mean((2, 3))


def test_nothing_is_folded_where_that_would_change_a_result():
    reused = with_random_statistics(Reused())
    biased = with_random_statistics(nn.Sequential(nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3)))
    assert (fast(reused), fast(biased)) == (reused, biased)
    network = nn.Sequential(nn.Conv2d(3, 3, 1, bias=False), nn.BatchNorm2d(3)).eval()
    assert fast(network, ["1:root"]) is not network
    assert fast(network, ["0"]) is fast(network, ["1:input"]) is network
    hooked = copy.deepcopy(network)
    hooked[0].register_forward_hook(lambda *_: None)
    assert fast(hooked) is hooked


@pytest.mark.parametrize("part", ["weight", "running_var"])
def test_edits_to_a_network_that_was_folded_take_effect_and_the_digest_stays(part):
    model, cat = uc.load_model("cifar10"), SAMPLES / "tiny-cat.png"
    before, digest = uc.score(model, [cat]).vacuity[0], model.digest
    assert model.fast_network() is not model.module
    assert digest == uc.load_model("cifar10").digest
    getattr(model.network.backbone.body.bn1, part).data.mul_(9)
    expected = model.evidence(model.network(model.preprocess(cat)))
    assert uc.score(model, [cat]).vacuity[0] == pytest.approx(
        10 / (10 + expected.sum().item()), 1e-3
    )
    assert uc.score(model, [cat]).vacuity[0] != pytest.approx(before, 0.01)
