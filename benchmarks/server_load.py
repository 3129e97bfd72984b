"""The server under a class's load.

python benchmarks/server_load.py [soak] [together] [waiting] [cache] [score]
"""

import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import numpy as np
import psutil
import torch
from timing import machine, medians, seconds

import uncertainty_core as uc
from uncertainty_core.analysis.explain import explain_fitted
from uncertainty_core.analysis.explanation import Findings, Options
from uncertainty_core.attribution import MethodName
from uncertainty_core.bundles.model import Model
from uncertainty_core.inputs.image import Image
from uncertainty_core.locations import app_root
from uncertainty_core.preprocessing.fitting import stack
from uncertainty_core.server.jobs import RESULT_BYTES, SERVER, Server
from uncertainty_core.server.queue import VISITOR

VISITORS = 30
SAMPLES = {
    "mnist": "ambiguous-1",
    "svhn": "house-5",
    "cifar10": "tiny-cat",
    "alzheimer": "template-12",
    "imagenette": "cat",
}
# Of a hundred requests. The slow methods run with few steps, to keep the run short.
MIX: dict[tuple[str, MethodName], int] = {
    ("mnist", "fullgrad"): 44,
    ("mnist", "ig"): 12,
    ("mnist", "shap"): 8,
    ("mnist", "gradcam"): 8,
    ("svhn", "fullgrad"): 8,
    ("svhn", "ig"): 3,
    ("cifar10", "fullgrad"): 6,
    ("cifar10", "shap"): 2,
    ("alzheimer", "gradcam"): 3,
    ("alzheimer", "fullgrad"): 2,
    ("imagenette", "fullgrad"): 4,
}
_FRESH = count(10_000)


def picture(model: Model, number: int | None = None) -> Image:
    """A sample under faint noise, which makes it new to the cache."""
    sample = uc.read_image(app_root() / "assets" / "samples" / f"{SAMPLES[model.name]}.png")
    pixels = model.spec.preprocessing.fit(sample).pixels
    noise = np.random.default_rng(next(_FRESH) if number is None else number).random(pixels.shape)
    return Image((pixels * (1 - 0.1 * noise)).astype(np.float32))


def explain(model: Model, image: Image, method: MethodName = "fullgrad") -> Findings:
    return SERVER.explain(model, image, Options(method=method))


def soak(requests: int = 1000) -> None:
    """With a cache small enough to be full by the 200th request."""
    server, resident, lock = Server(result_bytes=24 * 2**20), list[int](), threading.Lock()
    kinds = [kind for kind, share in MIX.items() for _ in range(share)]
    order = np.random.default_rng(0).permutation(requests).tolist()

    def request(number: int) -> tuple[Model, Image, Options]:
        name, method = kinds[number % len(kinds)]
        model, options = SERVER.catalogue.model(name), Options(method=method, steps=8, samples=8)
        return model, picture(model, number % 900), options  # a tenth are repeats

    def summary(result: Findings) -> np.ndarray:
        maps = result.maps.belief, result.maps.vacuity, result.maps.dissonance
        return np.concatenate([result.adjusted.belief, result.opinion.belief, *map(np.ravel, maps)])

    with tempfile.TemporaryDirectory() as folder:  # results wait on disk, not in what is measured

        def visit(visitor: int) -> None:
            VISITOR.set(f"visitor {visitor}")
            for number in order[visitor::VISITORS]:
                np.save(f"{folder}/{number}", summary(server.explain(*request(number))))
                with lock:
                    resident.append(psutil.Process().memory_info().rss)
                    if len(resident) == 200:
                        full = server.results.cache.currsize / RESULT_BYTES
                        print(f"The cache is {full:.0%} full.")

        with ThreadPoolExecutor(VISITORS) as pool:
            list(pool.map(visit, range(VISITORS)))  # any error is raised here
        gap = max(
            np.abs(np.load(f"{folder}/{n}.npy") - summary(explain_fitted(*request(n)))).max()
            for n in range(requests)
        )
    print(
        f"{len(resident)} requests by {VISITORS} visitors: at most {gap:.1g} from the serial ones; "
        f"memory at the last is {resident[-1] / resident[199]:.3f} x that at the 200th "
        f"({resident[199] / 2**20:.0f} MB), and at most {max(resident[199:]) / resident[199]:.3f} x"
    )


def together() -> None:
    model = SERVER.catalogue.model("mnist")
    rounds = [[[picture(model) for _ in range(VISITORS)] for _ in "ab"] for _ in range(21)]
    ask = partial(explain, model)
    with ThreadPoolExecutor(VISITORS) as pool:
        serial, at_once = medians(
            [lambda x: list(map(ask, x[0])), lambda x: list(pool.map(ask, x[1]))], rounds
        )
    print(f"mnist: {VISITORS} requests at once finish {serial / at_once:.1f} x as fast as in turn")


def waiting() -> None:
    """A request's whole time is an upper bound on its wait."""
    photos = SERVER.catalogue.model("imagenette")
    uc.explain(photos, picture(photos), "shap", samples=1)
    for name in ("imagenette", "mnist"):
        model, times = SERVER.catalogue.model(name), []
        job = partial(explain, photos, picture(photos), "shap")
        alone = seconds(partial(explain, photos, picture(photos), "shap"))
        with ThreadPoolExecutor(1) as pool:
            long = pool.submit(job)
            while not long.done():
                times.append(seconds(partial(explain, model, picture(model))))
                time.sleep(0.2)
        print(
            f"During SHAP on imagenette ({alone:.1f} s alone), 95% of {len(times)} FullGrad "
            f"requests on {name} are done within {np.percentile(times, 95) / alone:.3f} of that"
        )


def cache() -> None:
    model = SERVER.catalogue.model("imagenette")
    ask = partial(explain, model)
    first, again = medians([ask, ask], [picture(model) for _ in range(11)])
    print(f"imagenette: a repeated request is {first / again:.0f} x as fast as the first")


def score() -> None:
    model = SERVER.catalogue.model("imagenette")

    @torch.no_grad()
    def plain(pixels: Sequence[np.ndarray], layout: torch.memory_format) -> None:
        for batch in stack([Image(each) for each in pixels]).split(model.batch_size):
            model.module(model.spec.preprocessing.normalise(batch).to(memory_format=layout))

    ours, usual, fastest = medians(
        [
            partial(uc.score, model),
            partial(plain, layout=torch.contiguous_format),
            partial(plain, layout=torch.channels_last),
        ],
        ([picture(model).pixels for _ in range(32)] for _ in range(8)),
    )
    print(
        f"imagenette: uc.score takes {ours / usual:.2f} x the plain batched forward pass, and "
        f"{ours / fastest:.2f} x that pass with channels last"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(machine())
    known: list[Callable[[], None]] = [soak, together, waiting, cache, score]
    parts = {each.__name__: each for each in known}
    for name in sys.argv[1:] or parts:
        parts[name]()
