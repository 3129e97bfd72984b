import dataclasses
import inspect
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pytest
import torch

import uncertainty_core as uc
from tests.helpers import FIXTURES, SAMPLES, hook_count

METHODS = ["fullgrad", "ig", "shap", "gradcam"]
COLUMNS = "label belief vacuity dissonance adjusted_vacuity conflict ood_score p_value unfamiliar"
FILES = [SAMPLES / f"{name}.png" for name in ("digit-7", "ambiguous-1", "sneaker", "cat")]


def test_importing_the_package_or_asking_for_help_loads_no_heavy_library():
    script = (
        "import sys; from uncertainty_core.cli import main; main(['explain', '--help']); "
        "print({'torch', 'numpy', 'streamlit'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


def test_fullgrad_loads_none_of_the_slow_libraries():
    script = (
        "import sys, uncertainty_core as uc; "
        f"uc.explain(uc.load_model('mnist'), {str(FILES[0])!r}); "
        "print({'captum', 'shap', 'timm', 'torchvision', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_every_public_name_is_documented():
    assert all(inspect.getdoc(getattr(uc, name)) for name in uc.__all__)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_the_same_opinion_and_maps_on_their_scales(mnist, torn, method):
    result = uc.explain(mnist, torn, method=method)
    evidence = mnist.network(mnist.preprocess(torn))[0].detach().double().exp().numpy()
    assert result.label == mnist.classes[evidence.argmax()]
    assert result.opinion.belief == pytest.approx(evidence / (evidence.sum() + 10), rel=1e-4)
    assert result.adjusted.evidence == pytest.approx(evidence * result.latent.scale, rel=1e-4)
    for name, top in (("belief", 1), ("vacuity", 1), ("dissonance", 0.5)):
        values = getattr(result.maps, name)
        assert values.shape == (28, 28)
        assert 0 <= values.min() < values.max() <= top


def test_a_result_cannot_be_changed(mnist, torn):
    result = uc.explain(mnist, torn)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.label = "other"
    for array in (
        result.maps.belief,
        result.maps.vacuity,
        result.opinion.belief,
        result.image.pixels,
    ):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    result.maps.by_class.clear()
    assert uc.explain(mnist, torn).maps.by_class


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_score_agrees_with_explain(mnist, preset):
    table = uc.score(mnist, iter(FILES), preset=preset)
    assert list(table.columns) == COLUMNS.split()
    for path, row in zip(FILES, table.to_dict("records"), strict=True):
        assert row == pytest.approx(uc.explain(mnist, path, preset=preset).row(), abs=1e-3)


def test_scoring_nothing_gives_an_empty_table(mnist):
    table = uc.score(mnist, [])
    assert (len(table), list(table.columns)) == (0, COLUMNS.split())


def test_maps_can_be_weighed_by_the_adjusted_opinion(mnist):
    result = uc.explain(mnist, SAMPLES / "sneaker.png", adjusted_maps=True)
    claimed = sum(result.adjusted.belief[k] * values for k, values in result.maps.by_class.items())
    assert result.latent.scale < 0.5
    assert result.maps.vacuity == pytest.approx(1 - claimed, abs=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: uc.explain(m, FILES[0], method="lime"), "fullgrad, ig.*not 'lime'"),
        (lambda m: uc.explain(m, FILES[0], threshold=2), "threshold"),
        (lambda m: uc.explain("mnist", FILES[0]), "uc.load_model"),
        (lambda m: uc.score(m, FILES[0]), "in a list"),
        (lambda m: uc.score(m, FILES, fit="crop"), "resize"),
        (lambda m: uc.score(m, FILES, preset="best"), "default or paper"),
        (lambda m: uc.load_model("minst"), "mnist"),
        (lambda m: uc.load_model("mnist", device="cuda:99"), "no device"),
    ],
)
def test_bad_arguments_name_the_remedy(mnist, call, message):
    with pytest.raises(uc.InputError, match=message):
        call(mnist)


def test_threads_get_their_own_results(mnist):
    from uncertainty_core.analysis.explain import explain_fitted
    from uncertainty_core.analysis.explanation import Options

    noise = np.random.default_rng(0).random((24, 28, 28), np.float32) / 10
    images = [uc.read_image(uc.read_image(FILES[1]).pixels * 0.9 + each) for each in noise]

    def job(n):
        result = uc.explain(mnist, images[n], METHODS[n % 4], samples=16)
        return result, uc.score(mnist, [images[n]])["ood_score"][0]

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(job, range(24)))
    assert hook_count(mnist.network) == 0
    for n, (result, ood_score) in enumerate(results):
        alone = explain_fitted(mnist, images[n], Options(method=METHODS[n % 4], samples=16))
        np.testing.assert_allclose(result.maps.vacuity, alone.maps.vacuity, atol=1e-5)
        assert (result.latent.ood_score, ood_score) == pytest.approx(
            (alone.latent.ood_score,) * 2, abs=1e-3
        )


@pytest.mark.parametrize("edit", [lambda w: torch.nn.init.normal_(w), lambda w: w.data.mul_(-1)])
def test_scrambled_weights_never_get_the_old_result(torn, edit):
    model = uc.load_model("mnist")
    before = uc.explain(model, torn)
    edit(model.network.backbone.body.stage2[0].weight)
    assert not np.allclose(uc.explain(model, torn).maps.belief, before.maps.belief, atol=0.01)


def keys(value):
    if not isinstance(value, dict):
        return set()
    return {*value, *(f"{key}.{name}" for key, inner in value.items() for name in keys(inner))}


def test_save_writes_the_figure_the_arrays_and_a_version_1_manifest(mnist, torn, tmp_path):
    result = uc.explain(mnist, torn, "ig", steps=8)
    result.save(tmp_path / "new" / "folder")
    folder = tmp_path / "new" / "folder"
    assert PIL.Image.open(folder / "figure.png").width == 1800
    with (
        np.load(folder / "arrays.npz") as arrays,
        np.load(FIXTURES / "result-v1" / "arrays.npz") as frozen,
    ):
        assert np.array_equal(arrays["dissonance"], result.maps.dissonance)
        assert arrays["class_indices"].tolist() == list(result.maps.by_class)
        assert arrays.files == frozen.files
    manifest = json.loads((folder / "manifest.json").read_bytes())
    assert manifest["model"]["digest"] == mnist.digest
    assert (manifest["options"]["steps"], manifest["options"]["preset"]) == (8, "default")
    assert keys(manifest) >= keys(
        json.loads((FIXTURES / "result-v1" / "manifest.json").read_bytes())
    )


def test_the_images_to_score_may_be_made_by_the_same_model_on_the_way(mnist):
    maps = (uc.fullgrad(mnist.network, mnist.preprocess(path), [0])[0] for path in FILES)
    assert len(uc.score(mnist, maps)) == len(FILES)
