"""All that should be known of an accelerator, in one command that needs no network.

    python benchmarks/gpu.py [DEVICE]

It runs the tests that compare the device with the CPU, times each method on ResNet-18 beside
pytorch-grad-cam and Captum, and serves 30 visitors at once. The network's weights are random, which
costs the same. Each part stops at a time limit, so the whole ends within 8 minutes.
"""

import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from captum.attr import GradientShap, IntegratedGradients
from pytorch_grad_cam import FullGrad, GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from timing import medians, seconds

import uncertainty_core as uc
from uncertainty_core.attribution import MethodName
from uncertainty_core.bundles.model import Model
from uncertainty_core.devices import choose_device

TEST_SECONDS, SECONDS_PER_METHOD, MOST_ROUNDS, VISITORS = 200, 10, 50, 30
RANDOM = np.random.default_rng(0)


def photos(limit: float) -> Iterator[Any]:
    """New ones, so that none is recalled; at least two, and more while there is time."""
    end = time.monotonic() + limit
    for number in range(MOST_ROUNDS):
        if number < 2 or time.monotonic() < end:
            yield RANDOM.integers(0, 256, (224, 224, 3), np.uint8)


def resnet() -> torch.nn.Module:
    """It believes one class, as a trained one mostly does."""
    torch.manual_seed(0)
    network = torchvision.models.resnet18(num_classes=10).eval()
    network.fc.bias.data[0] += 20
    return network


def methods(model: Model, device: torch.device) -> None:
    def cam(kind: Any) -> Callable[[torch.Tensor], object]:
        network = resnet().to(device)
        layers = [] if kind is FullGrad else [network.layer4]
        return partial(kind(network, layers), targets=[ClassifierOutputTarget(0)])

    theirs, shap = resnet().to(device), {"target": 0, "n_samples": 64}
    peers: dict[MethodName, Callable[[torch.Tensor], Any] | None] = {
        "fullgrad": cam(FullGrad),
        "gradcam": cam(GradCAM),
        "ig": lambda x: IntegratedGradients(theirs).attribute(x, target=0, n_steps=32).cpu(),
        "shap": lambda x: GradientShap(theirs).attribute(x, 0 * x, **shap).cpu(),
        "local": None,
    }
    for name, peer in peers.items():
        contenders: list[Any] = [partial(uc.explain, model, method=name)]
        if peer:
            contenders.append(lambda photo, peer=peer: peer(model.preprocess(photo)))
        ours, *other = medians(contenders, photos(SECONDS_PER_METHOD))
        beside = f", {other[0] / ours:.1f} x as fast as the peer's one map" if other else ""
        print(f"{name}: all three maps in {ours * 1e3:.1f} ms{beside}", flush=True)


def visitors(model: Model) -> None:
    first, second = RANDOM.integers(0, 256, (2, VISITORS, 224, 224, 3), np.uint8)
    explain = partial(uc.explain, model)
    in_turn = seconds(lambda: list(map(explain, first)))
    with ThreadPoolExecutor(VISITORS) as threads:
        at_once = seconds(lambda: list(threads.map(explain, second)))
    print(f"{VISITORS} visitors at once: {at_once:.2f} s, {at_once / in_turn:.2f} x one by one")


def main(name: str = "auto") -> int:
    device, root = choose_device(name), Path(__file__).parents[1]
    print(f"torch {torch.__version__} on {device}", flush=True)
    command = [sys.executable, "-m", "pytest", "-q", "tests/server/test_gpu.py"]
    failed = subprocess.run(command, cwd=root, timeout=TEST_SECONDS, check=False).returncode
    with warnings.catch_warnings(action="ignore"):
        model = uc.wrap(resnet(), output="logits", size=224, mean=[0.5], std=[0.25], device=device)
        methods(model, device)
        visitors(model)
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
