"""The backbones that can be named: our own few, and those of timm and torchvision."""

from collections import OrderedDict
from typing import Any

from torch import nn

from uncertainty_core.errors import InputError

RESNET_WEIGHTS = "timm/resnet18.a1_in1k"
INCEPTIONS = ("googlenet", "inception_v3")
OWN = {
    "lenet": "two convolutions, for small grey images",
    "resnet18-cut": "ResNet-18 without its fourth stage: a quarter of the weights",
    "resnet18-small": "ResNet-18 with a 3 x 3 stem and no pooling, for 32-pixel images",
}


def lenet(channels: int) -> nn.Module:
    """LeNet's convolutions, made for clean maps.

    They are padded so that each layer lines up with the image, and they pool by averaging, as the
    original did: on a flat ground, max pooling breaks ties the same way and draws a chessboard.
    """

    def stage(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Conv2d(inputs, outputs, 5, padding=2), nn.ReLU(), nn.AvgPool2d(2))

    return nn.Sequential(
        OrderedDict(stage1=stage(channels, 16), stage2=stage(16, 32), flatten=nn.Flatten())
    )


def resnet(name: str) -> nn.Module:
    """One of our two ResNet-18 variants, ending in pooled features."""
    from torchvision.models import resnet18

    if name not in OWN:
        raise InputError(f'Unknown architecture "{name}". Upgrade Doubtmap, or check the name.')
    network = resnet18()
    network.fc = nn.Identity()
    if name == "resnet18-cut":
        network.layer4 = nn.Identity()
    else:
        network.conv1 = nn.Conv2d(3, 64, 3, padding=1, bias=False)
        network.maxpool = nn.Identity()
    return network


def library_classifier(library: str, name: str, side: int, **options: Any) -> nn.Module:
    """An untrained ImageNet classifier from timm or torchvision, for images of about ``side``."""
    if not in_library(library, name):
        raise InputError(
            f'{library} has no architecture "{name}". Check the name, or upgrade {library}.'
        )
    if library == "timm":
        import timm

        return timm.create_model(name, **options)
    import torchvision

    if name in INCEPTIONS:  # they add extra outputs while training, unless told not to
        options |= {"aux_logits": False, "init_weights": True}
    if name.startswith("vit_"):
        options["image_size"] = side
    return torchvision.models.get_model(name, **options)


def in_library(library: str, name: str) -> bool:
    """Whether timm or torchvision defines an image classifier of this name."""
    if library == "timm":
        import timm

        return bool(timm.is_model(name))
    import torchvision

    return name in torchvision.models.list_models(torchvision.models)
