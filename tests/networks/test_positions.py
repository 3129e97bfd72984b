"""A head applied at each position, against each architecture's own way of doing that."""

import pytest
import timm
import torch
import torchvision
from torch import nn

from uncertainty_core.networks.positions import find_pooling, scores_by_position

TINY = {"num_classes": 5}


def resnet():
    network = torchvision.models.resnet18(**TINY)
    body = nn.Sequential(*list(network.children())[:-2])
    return network, lambda x: network.fc(body(x).movedim(1, -1))


def efficientnet():
    """Its squeeze-and-excitation blocks pool too."""
    network = timm.create_model("test_efficientnet", **TINY)
    return network, lambda x: network.classifier(network.forward_features(x).movedim(1, -1))


def convnext():
    network = timm.create_model("convnext_atto", **TINY)
    head = network.head
    return network, lambda x: head.fc(head.norm(network.forward_features(x)).movedim(1, -1))


def swin():
    sizes = {"img_size": (64, 96), "window_size": 2, "embed_dim": 12, "depths": (1, 1, 1, 1)}
    network = timm.create_model("swin_tiny_patch4_window7_224", **TINY, **sizes)
    return network, lambda x: network.head.fc(network.forward_features(x))


def vit():
    sizes = {"img_size": (64, 96), "depth": 2, "reg_tokens": 2}
    network = timm.create_model("vit_tiny_patch16_224", **TINY, **sizes)

    def by_hand(x):
        """In the last block, a patch gets its own value."""
        first, last = network.blocks
        tokens = first(network._pos_embed(network.patch_embed(x)))[:, 3:]
        tokens = tokens + last.attn.proj(last.attn.qkv(last.norm1(tokens)).chunk(3, -1)[2])
        tokens = tokens + last.mlp(last.norm2(tokens))
        return network.head(network.norm(tokens)).unflatten(1, (4, 6))

    return network, by_hand


@pytest.mark.parametrize(
    ("build", "commutes"),
    [(resnet, True), (efficientnet, True), (convnext, False), (swin, True), (vit, False)],
)
@torch.no_grad()
def test_each_position_gets_the_heads_scores_and_the_image_keeps_its_own(build, commutes):
    torch.manual_seed(0)
    (network, by_hand), x = build(), torch.randn(2, 3, 64, 96)
    pooling = find_pooling(network.eval(), x[:1])
    whole, parts = scores_by_position(network, pooling, x)
    torch.testing.assert_close(whole, network(x), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(parts, by_hand(x), atol=1e-4, rtol=1e-4)
    assert pooling.commutes == commutes


def test_a_head_that_reads_the_whole_feature_map_has_no_positions():
    network = nn.Sequential(nn.Conv2d(3, 4, 3), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(196, 3))
    assert find_pooling(network, torch.zeros(1, 3, 16, 16)) is None
