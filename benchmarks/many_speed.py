"""200 digits through explain_many and through a loop, beside one batched pass there and back.

python benchmarks/many_speed.py MNIST
"""

import sys
from functools import partial
from typing import Any

import numpy as np
import torch
from timing import machine, medians

import uncertainty_core as uc

DIGITS, ROUNDS = 200, 15


def main(source: str) -> None:
    model, digits = uc.load_model("mnist", "cpu"), np.load(source)["x_test"]
    *rounds, last = digits[: DIGITS * (ROUNDS + 2)].reshape(-1, DIGITS, 28, 28)
    inputs = {id(images): torch.cat(list(map(model.preprocess, images))) for images in rounds}

    def bare(images: Any) -> None:
        x = inputs[id(images)].requires_grad_()
        torch.autograd.grad(model.module(x).amax(1).sum(), x)

    def loop(images: Any) -> list[Any]:
        return [uc.explain(model, each) for each in images]

    floor, many, looped = medians([bare, partial(uc.explain_many, model), loop], rounds)
    pairs = zip(uc.explain_many(model, last), loop(last), strict=True)
    gap = max(np.abs(a.maps[name] - b.maps[name]).max() for a, b in pairs for name in a.maps)
    print(machine())
    print(f"explain_many: {many / floor:.1f} x the bare passes; a loop: {looped / floor:.1f} x")
    print(f"Their maps differ by at most {gap:.1g}.")


if __name__ == "__main__":
    main(sys.argv[1])
