"""The laboratory beside the same work done plainly.

python benchmarks/laboratory_speed.py [IMAGENETTE]
"""

import resource
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from timing import machine, medians

import uncertainty_core as uc
from uncertainty_core.analysis.deletion import SHARES, deletion_curves
from uncertainty_core.analysis.score import evidence_of
from uncertainty_core.analysis.sweep import ChangeContext, rotate
from uncertainty_core.attribution import MethodName
from uncertainty_core.bundles.model import Model
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.inputs.image import Image
from uncertainty_core.locations import app_root
from uncertainty_core.preprocessing.fitting import stack

SAMPLES = app_root() / "assets" / "samples"
PHOTOS = 5


def digits() -> list[Image]:
    """The sample digits, in versions that are all new to the cache."""
    paths = sorted([*SAMPLES.glob("digit-*.png"), *SAMPLES.glob("ambiguous-*.png")])
    return [Image(uc.read_image(x).pixels * dim) for dim in (1, 0.99, 0.98) for x in paths]


def sweep_speed(model: Model) -> None:
    def one_at_a_time(image: Image) -> None:
        for angle in range(0, 181, 10):
            turned = rotate(image.pixels, angle, ChangeContext((0.0,), image.pixels, 0))
            uc.explain(model, turned.clip(0, 1))

    ours, plain = medians([lambda image: uc.sweep(model, image), one_at_a_time], digits())
    print(f"mnist, 19 angles with maps: {ours * 1e3:.0f} ms, {plain / ours:.1f} x as fast")


def deletion_speed(model: Model) -> None:
    def batched(image: Image) -> None:
        deletion_curves(model, image, [image.pixels])[0].of("belief")

    def one_at_a_time(image: Image) -> None:
        order = np.argsort(-image.pixels.ravel())
        for direction in (order, order[::-1]):
            for share in SHARES:
                pixels = image.pixels.copy()
                pixels.flat[direction[: round(share * pixels.size)]] = 0
                uc.Opinion.from_evidence(evidence_of(model, stack([Image(pixels)])))

    ours, plain = medians([batched, one_at_a_time], digits())
    print(f"mnist, a deletion curve both ways: {ours * 1e3:.1f} ms, {plain / ours:.1f} x as fast")


def library_speed(data: str) -> None:
    import shap
    from captum.attr import IntegratedGradients

    model, items = uc.load_model("imagenette", "cpu"), read_dataset(data).part("test").items
    photos = [item.read() for item in items[:: len(items) // (PHOTOS + 1)][: PHOTOS + 1]]
    baseline = model.network_input(model.spec.preprocessing.blank())
    for method in ("ig", "shap"):  # first, so that the peak is ours alone
        uc.explain(model, photos[0].pixels / 2, method)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"imagenette, IG and SHAP: the process peaks at {peak:.2f} GB")

    def captum(image: Image) -> None:
        x, explainer = model.preprocess(image), IntegratedGradients(model.module)
        for index in range(10):
            explainer.attribute(x, baseline, target=index, n_steps=32, internal_batch_size=4)

    def gradient_explainer(image: Image) -> None:
        background = model.network_input(model.background / 255)
        explainer = shap.GradientExplainer(model.module, background, batch_size=8)
        explainer.shap_values(model.preprocess(image), nsamples=64)

    plain: dict[MethodName, Callable[[Image], None]] = {"ig": captum, "shap": gradient_explainer}
    for method, theirs in plain.items():
        ours, library = medians([partial(uc.explain, model, method=method), theirs], photos)
        print(f"imagenette, {method}: {ours:.1f} s, {library / ours:.1f} x as fast as the library")


if __name__ == "__main__":
    print(machine())
    mnist = uc.load_model("mnist", "cpu")
    sweep_speed(mnist)
    deletion_speed(mnist)
    if sys.argv[1:]:
        library_speed(sys.argv[1])
