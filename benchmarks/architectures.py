"""Whether maps find a named photo among four, on five kinds of network, beside pytorch-grad-cam.

    python benchmarks/architectures.py IMAGENETTE [NETWORK...]

It prints the share of each map that lies on the right photo, as `doubtmap evaluate mosaics`
measures it, on the test split. The peer tries each of its methods at each layer that its manual
suggests, on the same mosaics, and its best mean is shown.
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pytorch_grad_cam as peer
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import Tensor

import uncertainty_core as uc
from uncertainty_core.attribution import METHODS
from uncertainty_core.bundles.model import Model
from uncertainty_core.inputs.datasets.dataset import Dataset
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.locations import cache_folder
from uncertainty_core.maps.uam import Map
from uncertainty_core.networks.layers import full_name
from uncertainty_core.progress import silent
from uncertainty_core.tasks.classification.mosaics import (
    Mosaic,
    judged,
    map_by,
    named_mosaics,
    recognised,
)

MOSAICS, SLOW_MOSAICS = 40, 5
SLOW = ("ig", "shap")
PHOTOS, TO_ADAPT = 100, 300
ADAPTED = "facebook/dinov2-small"
PEER_LAYERS = {
    "timm/resnet50.a1_in1k": ["layer4"],
    "google/vit-base-patch16-224": ["vit.layers.11.layernorm_before"],
    ADAPTED: ["encoder.layer.11.norm1", "layernorm"],
    "microsoft/swin-tiny-patch4-window7-224": [
        "swin.encoder.layers.3.blocks.1.layernorm_before",
        "swin.layernorm",
    ],
    "timm/convnext_tiny.fb_in1k": ["stages.3"],
}
PEER_METHODS = peer.GradCAM, peer.GradCAMPlusPlus, peer.XGradCAM, peer.HiResCAM, peer.LayerCAM


def as_picture(features: Tensor) -> Tensor:
    if features.ndim == 4:
        return features
    side = int(features.shape[1] ** 0.5)
    return features[:, -side * side :].unflatten(1, (side, side)).movedim(-1, 1)


def peer_maps(model: Model, layers: list[str], mosaic: Mosaic) -> Iterator[tuple[str, Map]]:
    """The peer's methods differ only in what they make of one pass's features and gradients."""
    x, targets = model.preprocess(mosaic.image), [ClassifierOutputTarget(mosaic.target)]
    crop = model.spec.preprocessing.fit(mosaic.image).crop
    assert crop
    for layer in layers:
        watched = [model.module.get_submodule(full_name(model.module, layer))]
        with peer.GradCAM(model.module, watched, as_picture) as first:
            first(x, targets)
            seen = first.activations_and_grads
            features, gradients = list(seen.activations), list(seen.gradients)
        for kind in PEER_METHODS:
            with kind(model.module, watched, as_picture) as cam:
                cam.activations_and_grads.activations += features
                cam.activations_and_grads.gradients += gradients
                found = cam.aggregate_multi_layers(cam.compute_cam_per_layer(x, targets, False))
            yield f"{kind.__name__} at {layer}", crop.lay(found[0])


def some_of(data: Dataset, count: int) -> Dataset:
    return data.of(data.items[:: len(data) // count])


def adapted(data: Dataset) -> Path:
    """It is kept, since adapting takes minutes."""
    folder = cache_folder() / "benchmarks" / "dinov2"
    if not folder.exists():
        uc.adapt(ADAPTED, some_of(data.part("train"), TO_ADAPT)).save(folder)
    return folder


def row_for(name: str, data: Dataset) -> dict[str, str]:
    model = uc.load_model(adapted(data) if name == ADAPTED else name)
    photos = recognised(model, some_of(data.part("test"), PHOTOS), 0, silent)
    ours, theirs = defaultdict(list), defaultdict(list)
    for number, mosaic in enumerate(islice(named_mosaics(photos, 0), MOSAICS)):
        for method in METHODS:
            if method not in SLOW or number < SLOW_MOSAICS:
                found = map_by(model, mosaic, method, 0, silent)
                ours[METHODS[method].title].append(judged(mosaic, found)["share of its map there"])
        for title, found in peer_maps(model, PEER_LAYERS[name], mosaic):
            theirs[title].append(judged(mosaic, found)["share of its map there"])
    best = max(theirs, key=lambda title: float(np.mean(theirs[title])))
    shares = ours | {"The peer's best": theirs[best]}
    cells = {title: f"{np.mean(x):.2f} ± {pd.Series(x).sem():.2f}" for title, x in shares.items()}
    return cells | {"which is": best}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for network in sys.argv[2:] or PEER_LAYERS:
        row = row_for(network, read_dataset(sys.argv[1]))
        print(network, *(f"{title}: {cell}" for title, cell in row.items()), sep="\n  ", flush=True)
