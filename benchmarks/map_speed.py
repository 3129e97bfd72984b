"""Each method on ``imagenette``, from a file, over one bare pass there and back.

    python benchmarks/map_speed.py IMAGENETTE

That floor is of the same network, unfolded and channels last. Each class that is believed costs a
pass of its own, so the photos are those of which one class is mapped, as most are.
"""

import copy
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from timing import machine, medians

import uncertainty_core as uc
from uncertainty_core.analysis.explanation import ROUGH_PASSES
from uncertainty_core.networks.folded import editable

METHODS: dict[str, tuple[dict[str, Any], int]] = {  # the options, and how many photos
    "FullGrad": ({"method": "fullgrad"}, 30),
    "Local opinions": ({"method": "local"}, 30),
    "IG, 32 steps": ({"method": "ig"}, 5),
    "SHAP, 64 samples": ({"method": "shap"}, 3),
    "A rough IG map": ({"method": "ig", "steps": ROUGH_PASSES}, 8),
    "A rough SHAP map": ({"method": "shap", "samples": ROUGH_PASSES}, 8),
}
FLOOR_PASSES = 3


def main(folder: Path) -> None:
    model, unfolded = (uc.load_model("imagenette", "cpu") for _ in range(2))
    editable(unfolded.module)
    bare_network = copy.deepcopy(model.module).to(memory_format=torch.channels_last)
    paths = sorted(folder.glob("test/*/*"))[::12]
    found = uc.explain_many(model, paths, "fullgrad", progress=False)
    single = [path for path, each in zip(paths, found, strict=True) if len(each.maps.by_class) == 1]
    x = model.preprocess(paths[0]).to(memory_format=torch.channels_last).requires_grad_()

    def bare(_path: Path) -> None:
        for _ in range(FLOOR_PASSES):
            torch.autograd.grad(bare_network(x)[0, 0], x)

    print(f"{machine()}; one class is mapped in {len(single)} of {len(paths)} photos")
    for title, (options, count) in METHODS.items():
        floor, ours = medians([bare, partial(uc.explain, model, **options)], single[: count + 1])
        print(f"{title}: {ours * 1e3:.0f} ms, {FLOOR_PASSES * ours / floor:.2f} x the floor")
    pairs = zip(found, uc.explain_many(unfolded, paths, "fullgrad", progress=False), strict=True)
    gaps = [np.abs(first.maps.belief - second.maps.belief).max() for first, second in pairs]
    print(f"Folding moves a FullGrad map by {np.median(gaps):.1g}, and at most by {max(gaps):.1g}")
    for method in ("ig", "shap"):
        maps = [uc.explain(each, single[0], method).maps.belief for each in (model, unfolded)]
        gap = np.abs(maps[0] - maps[1])
        print(f"It moves a pixel of {method}'s by {gap.mean():.1g}, and at most by {gap.max():.1g}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]))
