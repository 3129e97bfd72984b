"""Every task gives the CPU's results on the stand-in, and leaves nothing of them there.

The plugin fails any test in which the stand-in records a fault.
"""

import gc
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import FunctionType, ModuleType

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import uncertainty_core as uc
from tests.detection.test_detection import Squinting, scene, write_scenes
from tests.helpers import FIXTURES, SAMPLES, encode, pooled_network, shapes, write_shapes
from tests.lesions.test_training import phantom, write_pictures
from tests.regression.test_regressors import rows
from tests.scans import head_slab, nifti, shape_scan
from tests.semantic import conftest as painted
from tests.standin.device import DEVICE, LOCK, DeviceTensor
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.maps import available
from uncertainty_core.server.jobs import Server
from uncertainty_core.tasks.detection.detector import Detections, Detr
from uncertainty_core.tasks.regression.estimate import conflict_drivers

CAT = SAMPLES / "tiny-cat.png"
IMAGES, LABELS = shapes(20)
loaded = cache(uc.load_model)


def assert_agree(job):
    """``job(device)`` gives tables, arrays, or lists and dicts of those."""
    assert_close(job(DEVICE), job("cpu"))


def assert_close(there, here):
    if isinstance(here, pd.DataFrame):
        assert len(here)
        pd.testing.assert_frame_equal(there, here, atol=1e-4, rtol=1e-3)
    elif isinstance(here, dict):
        assert_close([there[name] for name in here], list(here.values()))
    elif isinstance(here, list):
        for pair in zip(there, here, strict=True):
            assert_close(*pair)
    else:
        np.testing.assert_allclose(there, here, atol=1e-4, rtol=1e-3)


def in_main_memory(result):
    """``result``, which must lead to no device tensor outside a network."""
    waiting, seen = [result], set()
    while waiting:
        each = waiting.pop()
        assert not isinstance(each, DeviceTensor)
        if id(each) not in seen and not isinstance(
            each, nn.Module | type | ModuleType | FunctionType
        ):
            seen.add(id(each))
            waiting += gc.get_referents(each)
    return result


def numbers_of(result):
    in_main_memory(result)
    maps = {name: result.maps[name] for name in result.maps}
    return [maps, result.opinion.belief, result.latent.ood_score]


def printed_numbers(text):
    """Of the tables that an evaluation prints, except the one with timings."""
    tables = " ".join(table for table in text.split("\n\n") if "ms each" not in table)
    numbers = np.array(re.findall(r"-?\d+\.?\d*", tables), float)
    assert len(numbers) > 10
    return numbers


def saved_and_loaded(model, parent, device, **options):
    assert next(model.module.parameters()).device == torch.device(device)
    in_main_memory(model).save(folder := parent / torch.device(device).type)
    return uc.load_model(folder, device, **options)


@pytest.fixture
def command(run):
    """Runs ``doubtmap``, whose one thread has the device to itself, and returns what it prints."""

    def command(device, *arguments):
        with LOCK:
            code, out, err = run(*arguments, "--device", device)
        assert code == 0, err
        return out

    return command


@pytest.fixture
def trained(command, tmp_path):
    """Trains by ``doubtmap train`` for an epoch, and returns the bundle's folder."""

    def trained(device, *arguments):
        folder = tmp_path / f"trained-{torch.device(device).type}"
        command(device, "train", *arguments, "--epochs", 1, "--out", folder)
        return folder

    return trained


def test_a_device_tensor_in_a_result_would_be_found(seven):
    result = uc.explain(loaded("mnist", DEVICE), seven)
    with LOCK:
        vars(result.opinion)["left"] = [torch.ones(1, device=DEVICE)]
    with pytest.raises(AssertionError):
        in_main_memory(result)


@pytest.mark.parametrize("name", ["mnist", "cifar10"])
def test_scoring_with_a_saved_model(name, tmp_path, torn):
    def job(device):
        model = saved_and_loaded(loaded(name, device), tmp_path, device)
        assert model.digest == loaded(name, "cpu").digest
        return uc.score(model, [torn, CAT], by_class=True)

    assert_agree(job)


@pytest.mark.parametrize("method", ["local", "fullgrad", "ig", "shap", "gradcam"])
def test_every_map_of_a_folded_network(method):
    def job(device):
        model = loaded("cifar10", device)
        maps = available(model, method)
        result = uc.explain(model, CAT, method, maps=maps, steps=2, samples=2)
        assert model.fast_network() is not model.module
        return numbers_of(result)

    assert_agree(job)


def test_a_batch_a_device_tensor_and_a_callers_own_method(torn, seven):
    def saliency(network, x, index):
        x = x.detach().requires_grad_()
        return torch.autograd.grad(network(x)[0, index], x)[0]

    def job(device):
        model = uc.load_model("mnist", device)
        x = model.preprocess(torn)
        results = uc.explain_many(model, [torn, seven])
        with LOCK, torch.inference_mode():  # a caller's tensor is the caller's to guard
            results.append(uc.explain(model, x[0], saliency, preprocessed=True))
        return [*map(numbers_of, results), uc.fullgrad(model.network, x, [1, 7])]

    assert_agree(job)


EXPERIMENTS = {
    "rotation": lambda *given: uc.sweep(*given, frames=3),
    "attack": lambda *given: uc.sweep(*given, "attack", frames=2),
    "evasion": lambda *given: uc.sweep(*given, "evasion", frames=2),
    "deletion": uc.deletion_curves,
    "latent view": uc.latent_view,
    "inversion": lambda *given: uc.invert_features(*given, steps=3),
    "regions": uc.region_map,
}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_experiment(name, torn):
    def job(device):
        return in_main_memory(EXPERIMENTS[name](loaded("mnist", device), torn)).table

    assert_agree(job)


@pytest.mark.parametrize(
    "make",
    [
        lambda *given, device: uc.wrap(*given, output="logits", device=device),
        lambda *given, device: uc.wrap(*given, activation="softplus", device=device),
        lambda *given, device: uc.adapt(*given, epochs=1, device=device),
    ],
    ids=["wrap a softmax", "wrap evidence", "adapt"],
)
def test_a_callers_own_network(make, tmp_path):
    def job(device):
        torch.manual_seed(0)
        with LOCK:
            network = pooled_network().to(device)
        model = make(network, (IMAGES, LABELS), device=device)
        model = saved_and_loaded(model, tmp_path, device, factory=pooled_network)
        return [uc.score(model, IMAGES[:3]), numbers_of(uc.explain(model, IMAGES[0]))]

    assert_agree(job)


@pytest.mark.parametrize("method", ["edl", "r-edl", "i-edl", "red", "h-edl", "postnet"])
def test_training_a_classifier(method, trained, tmp_path):
    data = write_shapes(tmp_path / "shapes", 20)
    assert_agree(
        lambda device: uc.score(loaded(trained(device, data, "--method", method), device), IMAGES)
    )


@pytest.mark.parametrize(("version", "factory"), [(1, None), (2, None), (3, pooled_network)])
def test_a_bundle_of_an_earlier_version(version, factory):
    folder = FIXTURES / f"bundle-v{version}"
    assert_agree(
        lambda device: uc.score(uc.load_model(folder, device, factory=factory), IMAGES[:3])
    )


def test_calibrating_and_evaluating_a_classifier(command, tmp_path, monkeypatch):
    data, fog = write_shapes(tmp_path / "shapes", 20, seed=5), tmp_path / "fog.npz"
    noise = np.random.default_rng(0).integers(0, 256, (8, 16, 16), np.uint8)
    np.savez(fog, x_test=noise, y_test=np.zeros(8, int))
    sets = "--id", data, "--ood", fog, "--images", 5, "--attacked", 5
    attacks = "--attack", "fgsm", "--attack", "evasion"

    def job(device):
        out = tmp_path / torch.device(device).type
        monkeypatch.setenv("DOUBTMAP_CACHE", str(out / "cache"))  # or one would resume the other
        command(device, "calibrate", FIXTURES / "bundle-v2", data, "--out", out / "model")
        ood = command(device, "evaluate", "ood", "--model", out / "model", *sets, *attacks)
        few = "--method", "fullgrad", "--per-class", 1
        deletion = command(device, "evaluate", "deletion", data, "--model", out / "model", *few)
        return [printed_numbers(ood), printed_numbers(deletion)]

    assert_agree(job)


def test_segmenting_a_scan():
    scan = uc.read_volume(nifti(*head_slab(slices=slice(30, 36, 2))))

    def job(device):
        result = in_main_memory(uc.explain_volume(loaded("glioma", device), scan))
        return [result.table, result.outline, *(result.maps[name] for name in result.maps)]

    assert_agree(job)


@pytest.mark.parametrize("method", ["local", "fullgrad", "ig"])
def test_a_callers_own_segmentation_network(method, tmp_path):
    pictures = [painted.scene(seed)[0] for seed in range(6)]

    def job(device):
        torch.manual_seed(0)
        with LOCK:
            network = painted.untrained(4).to(device)
        model = uc.wrap(network, pictures, output="logits", device=device, **painted.FORMAT)
        model = saved_and_loaded(model, tmp_path, device, factory=lambda: painted.untrained(4))
        return numbers_of(uc.explain(model, pictures[0], method, steps=2))

    assert_agree(job)


def test_training_on_label_masks(trained, tmp_path):
    manifest = painted.write_scenes(tmp_path / "painted", 8)

    def job(device):
        model = loaded(trained(device, manifest, *painted.TINY[:3], "--size", 64), device)
        return numbers_of(uc.explain(model, painted.scene(99)[0]))

    assert_agree(job)


def test_training_a_segmenter(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # or only the CPU may use bfloat16
    manifest, scan = write_pictures(tmp_path, 3), nifti(shape_scan(phantom(9)[0]))

    def job(device):
        model = loaded(trained(device, manifest, "--no-pretrained"), device)
        return uc.explain_volume(model, scan).table

    assert_agree(job)


def regression_results(model, cases, one):
    drivers = Server().run(conflict_drivers, model, one)
    return [uc.score(model, cases), in_main_memory(drivers)]


def test_regression_on_a_table(trained, command, tmp_path):
    for seed, name in enumerate(("train", "own", "foreign")):
        rows(60, seed).to_csv(tmp_path / f"{name}.csv", index=False)

    def job(device):
        folder = trained(device, tmp_path / "train.csv", "--target", "price")
        sets = "--id", tmp_path / "own.csv", "--ood", tmp_path / "foreign.csv"
        ood = command(device, "evaluate", "ood", "--model", folder, *sets, "--attack", "linf-pgd")
        model = saved_and_loaded(loaded(folder, device), tmp_path, device)
        results = regression_results(model, rows(5, 9), torch.tensor([[0.0, 3, 50]]))
        return [*results, printed_numbers(ood)]

    assert_agree(job)


def test_regression_on_images(trained, tmp_path):
    for index, pixels in enumerate(IMAGES):
        (tmp_path / f"{index}.png").write_bytes(encode(pixels))
    files = [f"{index}.png" for index in range(len(IMAGES))]
    pd.DataFrame({"file": files, "ink": IMAGES.mean((1, 2))}).to_csv(tmp_path / "ink.csv")

    def job(device):
        model = loaded(trained(device, tmp_path / "ink.csv", "--target", "ink"), device)
        return regression_results(model, IMAGES[:3], torch.tensor(IMAGES[:1, None]) / 255)

    assert_agree(job)


@pytest.fixture
def stub_detector(monkeypatch):
    """Like DETR, it leaves what it finds beside its weights."""

    def make(self, _weights):
        self.network, self.labels, self.source = nn.Linear(1, 1), ("Square",), Squinting.source

    def find(self, pixels, side):
        found, device = Squinting().find(pixels, side), self.network.weight.device
        boxes = (x.to(device) for x in (found.corners, found.scores, found.labels))
        return Detections(*boxes, [x.to(device) for x in found.maps])

    monkeypatch.setattr(Detr, "__init__", make)
    monkeypatch.setattr(Detr, "find", find)


def test_training_a_detector(stub_detector, trained, tmp_path):
    coco = write_scenes(tmp_path, 40)

    def job(device):
        model = loaded(trained(device, coco), device)
        in_main_memory(model).save(tmp_path / "copy")
        return uc.score(model, [scene(235), scene(0), scene(60)])

    assert_agree(job)


def test_detecting_with_detr(detr_weights):
    photo = SAMPLES / "astronaut.png"
    assert_agree(lambda device: uc.score(uc.load_model("pedestrians", device), [photo]))


def test_visitors_share_the_device_through_the_servers_queue(torn):
    def job(device):
        server = Server()
        server.catalogue.device = str(device)

        def visit(name, steps):
            model = server.catalogue.model(name)
            assert model.device == torch.device(device)
            return numbers_of(server.explain(model, torn, Options(method="ig", steps=steps)))

        with ThreadPoolExecutor(3) as threads:
            results = list(threads.map(visit, ["mnist", "mnist", "cifar10"], [8, 4, 2]))
        assert server.status()["Queue"]["Device"] == str(device)
        return results

    assert_agree(job)
