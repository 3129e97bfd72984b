"""Does erasing what a contrast map points at turn a digit into its runner-up?

python benchmarks/contrast_erasing.py mnist.npz

The digits are the first 200 test digits with two beliefs above 0.1, or all if there are fewer.
"""

import sys

import numpy as np
import pandas as pd

import uncertainty_core as uc
from uncertainty_core.analysis.score import score_images

DIGITS, PIXELS = 200, 8


def main(path: str) -> None:
    model = uc.load_model("mnist")
    images = [uc.read_image(each) for each in np.load(path)["x_test"]]
    evidence = score_images(model, images).evidence
    second = evidence.topk(2).values[:, 1] / (evidence + 1).sum(1)
    rows = []
    for row in np.flatnonzero(second > 0.1)[:DIGITS]:
        image, runner_up = images[row], model.classes[evidence[row].topk(2).indices[1]]
        maps = {"ink": image.pixels}
        for method in ("ig", "shap", "fullgrad", "gradcam"):
            found = uc.explain(model, image, method, maps=["contrast"]).maps
            maps |= {f"{method} contrast": found.contrast, f"{method} belief": found.belief}
        erased = [image.pixels.copy() for _ in maps]
        for pixels, values in zip(erased, maps.values(), strict=True):
            pixels.flat[np.argsort(-values, axis=None, kind="stable")[:PIXELS]] = 0
        rows.append(dict(zip(maps, uc.score(model, erased)["label"] == runner_up, strict=True)))
    print(f"Share of {len(rows)} digits that become their runner-up without {PIXELS} pixels")
    print(pd.DataFrame(rows).agg(["mean", "sem"]).T.round(2).to_string())


if __name__ == "__main__":
    main(sys.argv[1])
