"""Small networks of today's kinds, with nothing left at zero."""

import timm
import torch
import torchvision
import transformers
from torch import nn
from torchvision.models.swin_transformer import PatchMergingV2, SwinTransformerBlockV2

SIDE = 64
_VIT = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": SIDE}
_SWIN = [4, 4], 12, [2, 2, 2], [1, 2, 4], [4, 4]
_TIMM_SWIN = {"embed_dim": 12, "depths": (2, 2), "num_heads": (1, 2), "window_size": 4}


def _hub(kind, **config):
    settings = getattr(transformers, f"{kind}Config")(num_labels=3, **config)
    return getattr(transformers, f"{kind}ForImageClassification")(settings)


def _timm(name, **options):
    return timm.create_model(name, num_classes=3, **options)


NETWORKS = {
    "timm vit": lambda: _timm("vit_tiny_patch16_224", img_size=SIDE, depth=2, init_values=1e-5),
    "timm swin": lambda: _timm("swin_tiny_patch4_window7_224", img_size=SIDE, **_TIMM_SWIN),
    "timm swinv2": lambda: _timm("swinv2_tiny_window8_256", img_size=SIDE, **_TIMM_SWIN),
    "timm convnext": lambda: _timm("convnext_tiny", depths=(1, 1, 1, 1), dims=(8, 16, 24, 32)),
    "timm convnextv2": lambda: _timm("convnextv2_atto", depths=(1, 1, 1, 1), dims=(8, 16, 24, 32)),
    "timm efficientnet": lambda: _timm("test_efficientnet"),
    "torchvision vit": lambda: torchvision.models.VisionTransformer(
        SIDE, 8, 2, 2, 24, 48, num_classes=3
    ),
    "torchvision swin": lambda: torchvision.models.SwinTransformer(*_SWIN, num_classes=3),
    "torchvision swinv2": lambda: torchvision.models.SwinTransformer(
        *_SWIN, num_classes=3, block=SwinTransformerBlockV2, downsample_layer=PatchMergingV2
    ),
    "torchvision convnext": lambda: torchvision.models.ConvNeXt(
        [torchvision.models.convnext.CNBlockConfig(*x) for x in ((8, 16, 1), (16, None, 2))],
        num_classes=3,
    ),
    "torchvision efficientnet": lambda: torchvision.models.efficientnet_b0(num_classes=3),
    "torchvision mobilenet v2": lambda: torchvision.models.mobilenet_v2(num_classes=3),
    "torchvision mobilenet v3": lambda: torchvision.models.mobilenet_v3_small(num_classes=3),
    "hub vit": lambda: _hub("ViT", intermediate_size=48, patch_size=8, **_VIT),
    "hub dinov2": lambda: _hub("Dinov2", patch_size=8, use_swiglu_ffn=True, **_VIT),
    "hub swin": lambda: _hub(
        "Swin", image_size=SIDE, embed_dim=12, depths=[2, 2], num_heads=[1, 2], window_size=4
    ),
    "hub convnext": lambda: _hub(
        "ConvNext", image_size=SIDE, num_stages=2, hidden_sizes=[8, 16], depths=[1, 2]
    ),
}


@torch.no_grad()
def build(name):
    """Layer scales, class tokens and several heads start at zero, which would hide the blocks."""
    torch.manual_seed(0)
    network = NETWORKS[name]().eval()
    for key, weight in network.named_parameters():
        if weight.squeeze().ndim > 1:
            weight.normal_(0, weight[0].numel() ** -0.5)
        elif "bias" in key or "token" in key:
            weight.normal_(0, 0.2)
        else:
            weight.uniform_(0.5, 1.5)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = None
            module.train()
    network(torch.randn(4, 3, SIDE, SIDE))
    return network.eval()
