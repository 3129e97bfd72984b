"""FullGrad's speed beside a bare forward and backward pass, and beside pytorch-grad-cam.

    python benchmarks/fullgrad_speed.py IMAGENETTE

The contenders take turns on each input, so that a busy machine slows them alike.
"""

import argparse
import copy
from collections.abc import Iterable, Sequence
from functools import partial

import torch
import torchvision
from pytorch_grad_cam import FullGrad
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from timing import Contender, machine, medians
from torch import Tensor, nn

import uncertainty_core as uc
from uncertainty_core.inputs.datasets.read import read_dataset


def bare(network: nn.Module, x: Tensor, classes: Sequence[int]) -> None:
    """The least that any gradient method must do: no gradient for the weights."""
    x = x.clone().requires_grad_()
    scores = network(x)
    for index in classes:
        torch.autograd.grad(scores[0, index], x, retain_graph=True)


def peer(cam: FullGrad, x: Tensor, classes: Iterable[int]) -> None:
    for index in classes:
        cam(x, [ClassifierOutputTarget(index)])


def resnet(rounds: int) -> None:
    torch.manual_seed(0)
    network = torchvision.models.resnet18().eval()
    cam = FullGrad(copy.deepcopy(network), [])
    for count in (1, 2, 10):
        classes = range(count)
        fullgrad = partial(uc.fullgrad, network, classes=classes)
        inputs = torch.randn(rounds + 1, 1, 3, 224, 224)
        # Two duels, not one race of three: whoever runs just after the peer finds a cold heap.
        ours, least = medians([fullgrad, partial(bare, network, classes=classes)], inputs)
        again, theirs = medians([fullgrad, partial(peer, cam, classes=[0])], inputs[:6])
        print(
            f"ResNet-18, {count:2} classes: uc.fullgrad {ours * 1e3:.0f} ms, "
            f"{ours / least:.2f} x the bare passes, "
            f"{theirs * count / again:.1f} x as fast per class as pytorch-grad-cam"
        )


def imagenette(data: str, count: int) -> None:
    model = uc.load_model("imagenette", device="cpu")
    cam = FullGrad(copy.deepcopy(model.module), [])
    items = read_dataset(data).part("test").items
    images = [item.read() for item in items[:: len(items) // (count + 1)][: count + 1]]
    contenders: list[Contender] = [
        partial(uc.explain, model, method="fullgrad"),
        lambda image: peer(cam, model.preprocess(image), range(10)),
    ]
    ours, theirs = medians(contenders, images)
    print(
        f"imagenette, {count} test images: uc.explain {ours * 1e3:.0f} ms, "
        f"{theirs / ours:.0f} x as fast as pytorch-grad-cam over ten classes"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="Imagenette; without it, only ResNet-18 is timed")
    parser.add_argument("--images", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=25)
    arguments = parser.parse_args()
    print(machine())
    resnet(arguments.rounds)
    if arguments.data:
        imagenette(arguments.data, arguments.images)
