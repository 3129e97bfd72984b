"""Do the maps depend on the weights, and do the deletion curves equal Quantus's?

pip install --no-deps quantus cachetools
python benchmarks/sanity_checks.py MODEL DATA [IMAGES]
"""

import sys
import warnings
from collections.abc import Sequence

import numpy as np
import torch
from scipy.stats import spearmanr
from torch import Tensor, nn

import uncertainty_core as uc
from uncertainty_core.analysis.deletion import deletion_curves
from uncertainty_core.bundles.model import Model
from uncertainty_core.evidence.opinion import belief
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.inputs.image import Image
from uncertainty_core.maps import uam
from uncertainty_core.preprocessing.fitting import stack


def randomisation(name: str, images: Sequence[Image]) -> None:
    """Shuffle the weights within each layer, and rank the belief maps against the true ones."""
    model, scrambled = uc.load_model(name), uc.load_model(name)
    torch.manual_seed(0)
    with torch.no_grad():
        for weight in scrambled.network.parameters():
            if weight.ndim > 1:
                weight.copy_(weight.flatten()[torch.randperm(weight.numel())].view_as(weight))
    # Only the top class is wanted, however flat the scrambled beliefs are.
    uam.MAX_CLASSES = 1
    for method in ("fullgrad", "ig"):
        overall, on_ink = [], []
        for image in images:
            true, false = (
                uc.explain(m, image, method, threshold=1).maps.belief for m in (model, scrambled)
            )
            ink = np.atleast_3d(image.pixels).any(2)
            overall.append(spearmanr(true.ravel(), false.ravel()).statistic)
            on_ink.append(spearmanr(true[ink], false[ink]).statistic)
        print(
            f"{name}, {method}: mean rank correlation {np.nanmean(overall):.2f}, "
            f"and {np.nanmean(on_ink):.2f} over the pixels that are not black"
        )


class Beliefs(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, pictures: Tensor) -> Tensor:
        return belief(self.model.evidence(self.model.network(self.model.network_input(pictures))))


def against_quantus(model: Model, images: Sequence[Image]) -> None:
    """Quantus takes a fixed count per step. With 784 pixels, both reach each quarter exactly."""
    import quantus

    flipping = quantus.PixelFlipping(
        features_in_step=196, normalise=False, perturb_baseline=0.0, disable_warnings=True
    )
    gaps = []
    for image in images:
        result = uc.explain(model, image, "fullgrad")
        (curves,) = deletion_curves(model, image, [result.maps.belief])
        (theirs,) = flipping(
            model=Beliefs(model).eval(),
            x_batch=stack([image]).numpy(),
            y_batch=np.array([result.opinion.belief.argmax()]),
            a_batch=result.maps.belief[None, None].copy(),
            channel_first=True,
            softmax=False,
        )
        gaps.append(np.abs(curves.of("belief")[0, 5::5] - theirs).max())
    print(f"Deletion curves differ from those of Quantus {quantus.__version__} by {max(gaps):.1g}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, items = sys.argv[1], read_dataset(sys.argv[2]).part("test").items
    count, model = int(sys.argv[3]) if sys.argv[3:] else 100, uc.load_model(name)
    images = [model.spec.preprocessing.fit(x.read()) for x in items[:: len(items) // count]]
    if name == "mnist":
        against_quantus(model, images)
    randomisation(name, images)
