import gc
import shutil
from types import SimpleNamespace

import huggingface_hub.constants
import pytest
from hypothesis import settings

import uncertainty_core as uc
from tests.helpers import SAMPLES, skip_outside_ci, write_shapes
from uncertainty_core import hub
from uncertainty_core.bundles.architecture import RESNET_WEIGHTS
from uncertainty_core.cli import main
from uncertainty_core.tasks.detection.detector import DETR

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
gc.set_threshold(100_000, 20, 20)  # each full collection walks all of torch and Streamlit

SLOW = ("test_ray", "test_bundled_models", "test_train", "test_reproduce", "test_standin")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Slow files first, so that the workers finish together."""
    for item in items:
        if {"hub_weights", "imagenet", "scenes", "detr_weights"} & set(item.fixturenames):
            item.add_marker("hub")
    items.sort(key=lambda x: not (x.path.parent.name == "pages" or x.path.stem in SLOW))


def pytest_terminal_summary(terminalreporter):
    reasons = [str(each.longrepr) for each in terminalreporter.stats.get("skipped", ())]
    if count := sum("DOUBTMAP_TEST_DATA" in reason for reason in reasons):
        warning = f"The models' quality was NOT tested: {count} tests need DOUBTMAP_TEST_DATA"
        terminalreporter.write_sep("!", warning, yellow=True)


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOUBTMAP_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("DOUBTMAP_REVIEWS", str(tmp_path_factory.mktemp("reviews") / "reviews.sqlite"))
        yield


@pytest.fixture(scope="session")
def mnist():
    return uc.load_model("mnist", device="cpu")


def fetch_or_skip(repository):
    try:
        hub.fetch(repository)
    except uc.InputError as error:
        skip_outside_ci(str(error))


@pytest.fixture
def on_hub(tmp_path, monkeypatch):
    """A hub of one repository, maker/tiny, whose files a test puts in ``folder``."""

    def unreachable(*_, **__):
        raise OSError("offline")

    repository = tmp_path / "hub" / "models--maker--tiny"
    own = SimpleNamespace(
        folder=repository / "snapshots" / ("a" * 40), main=repository / "refs/main"
    )
    own.folder.mkdir(parents=True)
    own.main.parent.mkdir()
    own.main.write_text(own.folder.name)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr("transformers.utils.hub.hf_hub_download", unreachable)  # before it is bound
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    return own


@pytest.fixture(scope="session")
def hub_weights():
    fetch_or_skip(RESNET_WEIGHTS)


@pytest.fixture(scope="session")
def imagenet():
    fetch_or_skip("timm/resnet50.a1_in1k")
    return uc.load_model("imagenet", device="cpu")


@pytest.fixture(scope="session")
def scenes():
    fetch_or_skip("timm/vit_small_patch14_dinov2.lvd142m")
    return uc.load_model("scenes", device="cpu")


@pytest.fixture(scope="session")
def detr_weights():
    fetch_or_skip(DETR)


@pytest.fixture(scope="session")
def torn():
    """A digit for which ``mnist`` believes two classes."""
    return uc.read_image(SAMPLES / "ambiguous-1.png")


@pytest.fixture(scope="session")
def seven():
    return uc.read_image(SAMPLES / "digit-7.png")


@pytest.fixture(scope="session")
def shapes_folder(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("data") / "shapes", per_class=80)


@pytest.fixture(scope="session")
def trained_bundle(shapes_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "shapes-model"
    assert main(["train", str(shapes_folder), "--out", str(folder), "--epochs", "25"]) == 0
    return folder


@pytest.fixture
def bundle(trained_bundle, tmp_path):
    """A bundle that a test may damage."""
    return shutil.copytree(trained_bundle, tmp_path / "models" / "shapes-model")


@pytest.fixture
def run(capsys):
    """Run ``doubtmap`` here, and return its exit code, stdout and stderr."""

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return run
