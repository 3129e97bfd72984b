import copy
import gc
import weakref

import numpy as np
import pytest
import timm.layers
import torch
import torchvision
from torch import nn
from torch.nn import functional

import uncertainty_core as uc
from tests.helpers import hook_count
from uncertainty_core.attribution.fullgrad import full_gradients
from uncertainty_core.attribution.protocol import ClassScore, differentiable, linearised_forward


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def with_random_statistics(network):
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.3)
            module.running_var.uniform_(0.5, 2)
            if module.affine:
                nn.init.uniform_(module.weight, 0.5, 1.5)
        if isinstance(getattr(module, "bias", None), torch.Tensor):
            nn.init.normal_(module.bias, 0, 0.1)
    return network.eval()


def residual(network, x, classes=(0, 2)):
    with differentiable(network):
        forward = linearised_forward(network, x)
        return full_gradients(forward, [list(map(ClassScore, classes))])[0].residual


def small(*middle):
    layers = nn.Conv2d(3, 4, 3, padding=1), *middle, nn.AdaptiveAvgPool2d(2), nn.Flatten()
    return with_random_statistics(nn.Sequential(*layers, nn.Linear(16, 3)))


def literal_fullgrad(network, x, index):
    """Eq. 5 the slow way: module hooks on copies, and every channel upsampled by itself."""
    network, caught = copy.deepcopy(network), []

    def catch(module, _, output):
        bias = module.bias
        if isinstance(module, nn.BatchNorm2d):
            bias = (
                bias
                - module.weight * module.running_mean / (module.running_var + module.eps).sqrt()
            )
        if bias is not None:
            output.retain_grad()
            caught.append((output, bias[:, None, None]))
        return output.clone()

    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d):
            module.register_forward_hook(catch)
    x = x.clone().requires_grad_()
    network(x)[0, index].backward()

    def unit(values):
        return (values - values.min()) / (values.max() - values.min())

    terms = [x.grad * x, *(output.grad * bias for output, bias in caught)]
    large = [
        functional.interpolate(unit(term.abs()), x.shape[2:], mode="bilinear", align_corners=True)
        for term in terms
    ]
    return unit(sum(each.sum((0, 1)) for each in large)).detach().numpy()


@pytest.mark.parametrize("name", ["resnet18", "vgg11", "vgg11_bn", "densenet121"])
def test_completeness_on_unmodified_torchvision_networks(name):
    network = with_random_statistics(torchvision.models.get_model(name, num_classes=3))
    assert residual(network, torch.randn(1, 3, 64, 64)) < 1e-4


def test_completeness_on_lenet(mnist, torn):
    assert residual(mnist.network, mnist.preprocess(torn), range(10)) < 1e-4


class Awkward(nn.Module):
    """One layer used twice, one never, one to no effect, and a view that is overwritten."""

    def __init__(self):
        super().__init__()
        self.twice, self.never, self.aside = (nn.Conv2d(4, 4, 3, padding=1) for _ in range(3))
        self.rows = nn.Linear(12, 12)

    def forward(self, x):
        self.aside(x)
        y = self.twice(self.twice(x).relu_())
        y += x
        return self.rows(y).relu_()


@pytest.mark.parametrize(
    "middle",
    [
        Awkward,
        lambda: nn.BatchNorm2d(4, affine=False),
        lambda: timm.layers.BatchNormAct2d(4),
        lambda: nn.GroupNorm(2, 4),
        lambda: nn.InstanceNorm2d(4, affine=True),
        lambda: nn.InstanceNorm2d(4, affine=True, track_running_stats=True),
        nn.Sigmoid,
    ],
    ids=[
        "reused and skipped layers",
        "BatchNorm without affine",
        "BatchNorm fused with ReLU",
        "GroupNorm",
        "InstanceNorm",
        "InstanceNorm with statistics",
        "a sigmoid that gates nothing",
    ],
)
def test_completeness_on_awkward_layers(middle):
    assert residual(small(middle()), torch.randn(1, 3, 12, 12)) < 1e-5


def test_maps_equal_the_literal_version_on_resnet():
    network = with_random_statistics(torchvision.models.resnet18(num_classes=3))
    x = torch.randn(1, 3, 64, 80)
    maps = uc.fullgrad(network, x, [2, 0])
    assert maps.shape == (2, 64, 80)
    for found, index in zip(maps, (2, 0), strict=True):
        np.testing.assert_allclose(found, literal_fullgrad(network, x, index), atol=1e-4)


def test_a_softmax_at_the_end_gets_a_warning_that_suggests_ig():
    with pytest.warns(UserWarning, match="not complete.*Integrated Gradients"):
        uc.fullgrad(small(nn.ReLU()).append(nn.Softmax(1)), torch.randn(1, 3, 12, 12), [0])


def test_a_network_without_a_biased_spatial_layer_gets_a_message():
    with pytest.raises(uc.InputError, match="bias"):
        uc.fullgrad(nn.Sequential(nn.Flatten(), nn.Linear(48, 3)), torch.randn(1, 3, 4, 4), [0])


def test_a_constant_map_is_zero():
    network = small(nn.ReLU())
    nn.init.zeros_(network[-1].weight)
    assert not uc.fullgrad(network, torch.randn(1, 3, 12, 12), [0]).any()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_modes_neither_matter_nor_change(mode):
    network, x = small(nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout()), torch.randn(1, 3, 12, 12)
    expected, before = uc.fullgrad(network, x, [1]), copy.deepcopy(network.state_dict())
    network.train()
    with mode():
        assert np.array_equal(uc.fullgrad(network, x.clone(), [1]), expected)
    assert all(module.training for module in network.modules())
    assert all(weight.grad is None for weight in network.parameters())
    torch.testing.assert_close(network.state_dict(), before)


class Spy(nn.Module):
    """Puts something into the graph that dies only when the graph does."""

    def __init__(self, fail):
        super().__init__()
        self.fail, self.witnesses = fail, []

    def forward(self, x):
        witness = torch.ones(1)
        self.witnesses.append(weakref.ref(witness))
        x = x.clone()
        if x.grad_fn:
            x.grad_fn.metadata["witness"] = witness
        if self.fail:
            raise RuntimeError("broken")
        return x


@pytest.mark.parametrize("fail", [False, True])
@pytest.mark.parametrize("method", ["alone", "fullgrad", "ig", "shap", "gradcam"])
def test_no_hook_or_graph_outlives_a_call(method, fail, torn):
    model, spy = uc.load_model("mnist"), Spy(fail)
    model.network.head.add_module("spy", spy)
    kept, failed = None, False
    try:
        if method == "alone":
            kept = uc.fullgrad(model.network, model.preprocess(torn), [0])
        else:  # a seed of its own keeps the result out of the cache
            kept = uc.explain(model, torn, method, samples=8, seed=1000 + fail)
    except RuntimeError:
        failed = True
    gc.collect()
    assert (failed, kept is None) == (fail, fail)
    assert hook_count(model.network) == 0
    assert spy.witnesses
    assert not any(witness() is not None for witness in spy.witnesses)


@pytest.mark.parametrize(
    ("x", "classes"),
    [
        (torch.ones(3, 8, 8), [0]),
        (torch.ones(2, 3, 8, 8), [0]),
        (torch.ones(1, 3, 8, 8), [3]),
        (torch.ones(1, 3, 8, 8), ["cat"]),
    ],
)
def test_bad_arguments_are_refused(x, classes):
    with pytest.raises(uc.InputError):
        uc.fullgrad(small(), x, classes)
