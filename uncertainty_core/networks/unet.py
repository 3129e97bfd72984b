"""A U-Net for lesion segmentation, with an opinion at every position."""

import math
from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional

NAME = "lesion-unet"
CLASSES = ("no lesion", "lesion")
ENCODER = ("stem", "layer1", "layer2", "layer3")
GAIN = 4  # log evidence spans some 20 units, which small steps would take long to reach
POOLED_SHARE = 0.004  # of the positions; on a head, about 1.4 square centimetres


class LesionNetwork(nn.Module):
    """A U-Net on the first three stages of ResNet-18. Its scores are log evidence."""

    def __init__(self, resnet: nn.Module) -> None:
        """``resnet`` becomes part of it."""
        super().__init__()
        parts = dict(resnet.named_children())
        grey = nn.Conv2d(1, 64, 7, stride=2, padding=3, bias=False)
        grey.weight.data = parts["conv1"].get_parameter("weight").data.sum(1, keepdim=True)
        self.stem = nn.Sequential(OrderedDict(conv=grey, norm=parts["bn1"], relu=nn.ReLU()))
        self.layer1 = nn.Sequential(nn.MaxPool2d(3, 2, 1), *parts["layer1"].children())
        self.layer2, self.layer3 = parts["layer2"], parts["layer3"]
        self.mirror = _Mirror(256, 64)
        self.up3, self.up2, self.up1 = _Up(64, 128, 64), _Up(64, 64, 32), _Up(32, 72, 16)
        # ImageNet's first filters see edges, and a lesion is above all too bright or too dark.
        self.brightness = _layer(1, 8, 3, stride=2)
        self.scores = nn.Conv2d(16, len(CLASSES), 1)
        # Lesions are rare, and starting from that saves the first hundred steps.
        self.scores.weight.data /= GAIN
        self.scores.get_parameter("bias").data = torch.tensor([4.0, 1.0]) / GAIN

    def positions(self, x: Tensor) -> Tensor:
        """``(N, h, w, 2)`` scores, at half the size of the ``(N, 1, H, W)`` input."""
        return self.decode(self.encode(x))

    def encode(self, x: Tensor) -> list[Tensor]:
        """The input, and what each pretrained stage makes of it."""
        features = [x]
        for name in ENCODER:
            features.append(self.get_submodule(name)(features[-1]))
        return features

    def decode(self, features: list[Tensor]) -> Tensor:
        x, stem, first, second, third = features
        coarse = self.up2(self.up3(self.mirror(third), second), first)
        scores: Tensor = self.scores(self.up1(coarse, torch.cat([stem, self.brightness(x)], 1)))
        return GAIN * scores.movedim(1, -1)

    def forward(self, x: Tensor) -> Tensor:
        return pooled(self.positions(x))


def log_masses(scores: Tensor) -> Tensor:
    """The logarithms of (belief in none, belief in a lesion, vacuity), from ``(..., 2)`` scores.

    With e = exp(z), these masses are a softmax over the two scores and a constant ln 2.
    """
    return functional.pad(scores, (0, 1), value=math.log(len(CLASSES))).log_softmax(-1)


def pooled(positions: Tensor) -> Tensor:
    """A slice's ``(N, 2)`` scores: the mean over the positions that least believe in no lesion."""
    flat = positions.flatten(1, 2)
    count = max(1, round(POOLED_SHARE * flat.shape[1]))
    chosen = log_masses(flat.detach())[..., 0].topk(count, largest=False).indices
    return flat.gather(1, chosen[..., None].expand(-1, -1, flat.shape[2])).mean(1)


def _layer(
    inputs: int, outputs: int, side: int, dilation: int = 1, stride: int = 1
) -> nn.Sequential:
    padding = side // 2 * dilation
    conv = nn.Conv2d(inputs, outputs, side, stride, padding, dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


class _Mirror(nn.Module):
    """Shows each position its twin in the other hemisphere, as a radiologist compares them."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.narrow = _layer(inputs, width, 1)
        self.compare = nn.Sequential(_layer(2 * width, width, 3), _layer(width, width, 3, 2))

    def forward(self, features: Tensor) -> Tensor:
        own: Tensor = self.narrow(features)
        compared: Tensor = self.compare(torch.cat([own, own.flip(3)], 1))
        return own + compared


class _Up(nn.Module):
    def __init__(self, coarse: int, fine: int, width: int) -> None:
        super().__init__()
        self.coarse = nn.Conv2d(coarse, width, 1, bias=False)
        self.fine = _layer(fine, width, 1)[:2]
        self.blend = _layer(width, width, 3)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        enlarged = functional.interpolate(self.coarse(coarse), fine.shape[2:], mode="bilinear")
        both: Tensor = enlarged + self.fine(fine)
        blended: Tensor = self.blend(both)
        return both + blended
