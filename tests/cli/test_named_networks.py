"""Pretrained networks by name, unlabelled images and own methods, on the command line."""

import json
import shutil

import pytest
import torch
import transformers

import uncertainty_core as uc
from tests.helpers import SAMPLES, encode, shapes
from uncertainty_core.bundles.architecture import RESNET_WEIGHTS
from uncertainty_core.cli.options import offered
from uncertainty_core.preprocessing import processor
from uncertainty_core.server.catalogue import Catalogue

pytestmark = pytest.mark.filterwarnings("ignore:.*no ordinary images")
CAT = SAMPLES / "cat.png"


@pytest.fixture
def publish(on_hub):
    """Puts a small ViT on the hub."""

    def publish(kind, **config):
        torch.manual_seed(0)
        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
        settings = transformers.ViTConfig(image_size=[16, 32], patch_size=8, **sizes, **config)
        network = kind(settings).eval()
        network.save_pretrained(on_hub.folder)
        transformers.ViTImageProcessor(
            size={"height": 16, "width": 32}, image_mean=[0.1, 0.2, 0.3]
        ).save_pretrained(on_hub.folder)
        return network

    return publish


@pytest.fixture
def unlabelled(tmp_path):
    (tmp_path / "site").mkdir()
    for index, pixels in enumerate(shapes(15)[0]):
        (tmp_path / "site" / f"{index}.png").write_bytes(encode(pixels))
    return tmp_path / "site"


def test_a_timm_name_explains_and_says_what_it_cannot_judge(run, hub_weights, tmp_path):
    flags = "--method", "gradcam", "--layer", "layer3", "--json", "--out", tmp_path
    code, out, err = run("explain", CAT, "--model", RESNET_WEIGHTS, *flags)
    assert (code, json.loads(out)["label"], json.loads(out)["p_value"]) == (0, "Egyptian cat", None)
    assert "familiarity cannot be judged" in err
    manifest = json.loads((tmp_path / "cat-gradcam-manifest.json").read_text())
    assert manifest["options"]["layer"] == "layer3"


def test_a_hub_classifier_brings_its_names_and_format_and_is_offered_at_launch(publish):
    network = publish(transformers.ViTForImageClassification, id2label={0: "a", 1: "b", 2: "a"})
    catalogue = Catalogue()
    catalogue.offer(offered(["maker/tiny"]), [], None)
    assert next(iter(catalogue.models())) == "tiny"
    model = catalogue.model("tiny")
    assert model.classes == ("a (0)", "b", "a (2)")
    assert (model.spec.preprocessing.size, model.spec.preprocessing.mean) == (
        (16, 32),
        (0.1, 0.2, 0.3),
    )
    x = model.preprocess(CAT)
    torch.testing.assert_close(model.network(x), network(x).logits)
    with pytest.raises(uc.InputError, match="no longer installed"):
        catalogue.model("maker/another")


def test_a_named_network_is_calibrated_on_unlabelled_images(run, publish, unlabelled, tmp_path):
    publish(transformers.ViTForImageClassification)
    assert "Add --out" in run("calibrate", "maker/tiny", unlabelled)[2]
    for code in (0, 2):
        assert run("calibrate", "maker/tiny", unlabelled, "--out", tmp_path / "own")[0] == code
    model = uc.load_model(tmp_path / "own")
    assert list(uc.score(model, [unlabelled / "0.png", CAT]).unfamiliar) == [False, True]
    local, other = (uc.explain(model, CAT, method) for method in ("local", "gradcam"))
    assert local.latent.ood_score == pytest.approx(other.latent.ood_score, rel=1e-3)


def test_unlabelled_images_recalibrate_a_bundled_model(run, unlabelled, tmp_path):
    assert uc.score(uc.load_model("mnist"), unlabelled.iterdir()).unfamiliar.mean() > 0.5
    assert run("calibrate", "mnist", unlabelled, "--out", tmp_path / "own")[0] == 0
    assert uc.score(uc.load_model(tmp_path / "own"), shapes(10, 1)[0]).unfamiliar.mean() < 0.2
    code, _, err = run("calibrate", tmp_path / "own", unlabelled, "--preset", "paper", "--force")
    assert (code, "needs labels" in err) == (2, True)


def test_a_feature_extractor_is_sent_to_adapt_which_takes_it(run, publish, shapes_folder, tmp_path):
    publish(transformers.ViTModel)
    assert "doubtmap adapt maker/tiny" in run("explain", CAT, "--model", "maker/tiny")[2]
    out = tmp_path / "own"
    assert run("adapt", "maker/tiny", shapes_folder, "--out", out, "--epochs", 1)[0] == 0
    assert uc.load_model(out).classes == ("bar", "box", "post")


def test_code_on_the_hub_is_not_run(publish, on_hub, tmp_path):
    publish(transformers.ViTForImageClassification)
    config = on_hub.folder / "config.json"
    remote = {"model_type": "theirs", "auto_map": {"AutoConfig": "theirs.Config"}}
    config.write_text(json.dumps(json.loads(config.read_text()) | remote))
    (on_hub.folder / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(uc.InputError, match="runs no code"):
        uc.load_model("maker/tiny")
    assert not (tmp_path / "ran").exists()


def test_a_missing_extra_is_named(publish, monkeypatch):
    publish(transformers.ViTForImageClassification)
    monkeypatch.setattr(processor, "find_spec", lambda _name: None)
    with pytest.raises(uc.InputError, match=r'pip install ".\[transformers\]"'):
        uc.load_model("maker/tiny")


def test_a_mistyped_folder_is_not_looked_for_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    with pytest.raises(uc.InputError, match="neither a bundled model nor a folder"):
        uc.load_model("runs/frist")


def test_an_own_method_is_named_by_module_and_function(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_methods.py").write_text("def ink(network, x, index):\n    return x\n")
    for digit in "0479":
        (tmp_path / "digits" / digit).mkdir(parents=True)
        shutil.copy(SAMPLES / f"digit-{digit}.png", tmp_path / "digits" / digit)
    flags = "--model", "mnist", "--method", "my_methods:ink"
    assert run("explain", SAMPLES / "digit-7.png", *flags, "--out", "out")[0] == 0
    assert (tmp_path / "out" / "digit-7-own-ink-figure.png").exists()
    code, out, _ = run("evaluate", "deletion", "digits", *flags)
    assert (code, " ink " in out) == (0, True)
    assert "the methods are" in run("explain", CAT, "--model", "mnist", "--method", "lime")[2]


def test_without_an_image_processor_the_size_is_the_configs(publish, on_hub):
    publish(transformers.ViTForImageClassification)
    (on_hub.folder / "preprocessor_config.json").unlink()
    network = transformers.ViTForImageClassification.from_pretrained(on_hub.folder)
    with pytest.warns(UserWarning, match="No mean and std"):
        assert uc.wrap(network, output="logits").preprocess(CAT).shape == (1, 3, 16, 32)
