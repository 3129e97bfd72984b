"""How often a map peaks inside a mark that was planted in a test image.

python benchmarks/planted_marks.py mnist MNIST
python benchmarks/planted_marks.py imagenette IMAGENETTE --patches FLOWERS

The pixel z-score knows nothing of the model: each pixel against that pixel in 500 other images.
"""

import argparse
from collections.abc import Sequence

import cv2
import numpy as np
import pandas as pd

import uncertainty_core as uc
from uncertainty_core.bundles.model import Model
from uncertainty_core.inputs.datasets.dataset import Item
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.inputs.image import Pixels, resize, to_grey

RANDOM = np.random.default_rng(1)
SIDE_SHARE = 6 / 28


def planted(pixels: Pixels, kind: str, patches: Sequence[Item]) -> tuple[Pixels, Pixels]:
    """The marked image, and a mask of the mark."""
    size = np.array(pixels.shape[:2])
    side = round(SIDE_SHARE * size.min())
    if kind == "noise in a corner":
        top, left = RANDOM.integers(2, size=2) * (size - side)
    else:
        top, left = RANDOM.integers(size // 5, size - size // 5 - side)
    mark = np.atleast_3d(RANDOM.random((side, side), np.float32))
    if kind.startswith("photo"):
        mark = resize(patches[int(RANDOM.integers(len(patches)))].read().pixels, (side, side))
        mark = np.atleast_3d(mark if pixels.ndim == 3 else to_grey(mark))
    marked, mask = pixels.copy(), np.zeros(pixels.shape[:2], np.float32)
    np.atleast_3d(marked)[top : top + side, left : left + side] = mark
    mask[top : top + side, left : left + side] = 1
    return marked, mask


def hit_rates(
    model: Model, images: Sequence[Pixels], others: Pixels, kind: str, patches: Sequence[Item]
) -> pd.Series:
    mean, spread, rows = others.mean(0), others.std(0) + 0.02, []
    for pixels in images:
        marked, mask = planted(pixels, kind, patches)
        window = max(3, round(0.1 * min(mask.shape)) | 1)  # the conflict map's own smoothing
        squares = np.atleast_3d(((marked - mean) / spread) ** 2).mean(2)
        maps = {
            "Conflict map": uc.conflict_map(model, marked),
            "Belief map": uc.explain(model, marked, "fullgrad").maps.belief,
            "Pixel z-score": cv2.blur(squares, (window, window)),
        }
        rows.append(
            {name: mask.flat[x.argmax()] for name, x in maps.items()} | {"Chance": mask.mean()}
        )
    return pd.DataFrame(rows).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--patches", help="photos to cut patches from")
    parser.add_argument("--images", type=int, default=200)
    arguments = parser.parse_args()
    model, data = uc.load_model(arguments.model), read_dataset(arguments.data)
    items = (data.part("test") or data).items
    picks = RANDOM.permutation(len(items))[: arguments.images + 500]
    fitted = [model.spec.preprocessing.fit(items[pick].read()).pixels for pick in picks]
    images, others = fitted[: arguments.images], np.stack(fitted[arguments.images :])
    patches = read_dataset(arguments.patches).items if arguments.patches else ()
    kinds = ["noise in a corner", "noise in the middle", *["photo in the middle"] * bool(patches)]
    table = pd.DataFrame({kind: hit_rates(model, images, others, kind, patches) for kind in kinds})
    print(table.T.to_string(float_format="{:.1%}".format))
    peaks = [uc.conflict_map(model, pixels).max() for pixels in images]
    print(f"Unmarked, the conflict map's median peak is {np.median(peaks):.2f} of 1.")
