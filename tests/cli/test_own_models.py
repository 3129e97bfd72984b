"""train, adapt, calibrate, scan and models."""

import io
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import uncertainty_core as uc
from tests.helpers import SHAPES, contents, encode, shapes, until, write_shapes


def test_a_killed_run_resumes_and_leaves_only_the_bundle(run, shapes_folder, tmp_path):
    arguments = ["train", str(shapes_folder), "--out", str(tmp_path / "model"), "--epochs", "60"]
    with subprocess.Popen([sys.executable, "-m", "uncertainty_core", *arguments]) as process:
        until((tmp_path / ".model.checkpoint" / "model").exists)
        process.kill()
    assert not (tmp_path / "model").exists()
    code, out, err = run(*arguments)
    assert code == 0
    assert "resumed after epoch" in err
    assert "Accuracy" in out
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_groups_renames_a_recipe_and_an_unreadable_image_all_reach_the_card(run, tmp_path):
    data = write_shapes(tmp_path / "ward", 30)
    (data / "bar" / "broken.png").write_bytes(b"")
    paths = sorted(data.rglob("*.png"))
    rows = [f"{path.relative_to(data)},{path.parent.name}{n % 10}" for n, path in enumerate(paths)]
    (tmp_path / "groups.csv").write_text("\n".join(["path,subject", *rows]))
    (tmp_path / "recipe.toml").write_text(
        'epochs = 6\nfolds = 3\n[about]\nnotice = "Not for <b>use"'
    )
    code, out, err = run(
        *("train", data, "--out", tmp_path / "model", "--groups", tmp_path / "groups.csv"),
        *("--rename", "bar=line", "--rename", "post=line", "--recipe", tmp_path / "recipe.toml"),
    )
    assert code == 0
    assert err.count("bar/broken.png is empty") == 1
    assert "Not for <b>use" in out
    assert uc.load_model(tmp_path / "model").classes == ("line", "box")
    card = (tmp_path / "model" / "README.md").read_text()
    for fact in (r"Not for \<b\>use", "no subject is in two parts", "30 cross-validated subjects"):
        assert fact in card
    assert not any(
        str(tmp_path).encode() in content for content in contents(tmp_path / "model").values()
    )


def keep_one_class(data):
    shutil.rmtree(data / "bar")
    shutil.rmtree(data / "box")


@pytest.mark.parametrize(
    ("command", "spoil", "extra", "cause"),
    [
        (
            "train",
            lambda d: (d / "rare").mkdir() or shutil.copy(d / "bar/0.png", d / "rare"),
            [],
            '"rare" has 1',
        ),
        ("train", keep_one_class, [], "at least two classes"),
        ("train", None, ["--arch", "resnet19"], "Unknown architecture"),
        ("train", None, ["--epochs", "0"], "epochs"),
        ("train", None, ["--rename", "cat=dog"], 'no class "cat"'),
        ("train", None, ["--learning-rate", "1e30", "--epochs", "9"], "NaN"),
        ("calibrate", lambda d: (d / "bar").rename(d / "cat"), [], "do not match"),
        ("calibrate", lambda d: shutil.rmtree(d / "bar"), [], '"bar" has 0'),
        ("calibrate", None, ["--layer", "nowhere"], "such as stage1"),
        ("calibrate", None, ["--preset", "best"], "'default' or 'paper'"),
    ],
)
def test_a_failed_command_says_why_and_leaves_the_bundle_untouched(
    run, bundle, tmp_path, command, spoil, extra, cause
):
    data, before = write_shapes(tmp_path / "data", 8), contents(bundle)
    if spoil:
        spoil(data)
    arguments = [data, "--out", bundle] if command == "train" else [bundle, data]
    code, _, err = run(command, *arguments, "--force", *extra)
    assert code == 2
    assert cause in err.splitlines()[-1]
    assert contents(bundle) == before


def test_an_unusable_destination_is_refused_before_any_work(run, shapes_folder):
    code, _, err = run("train", shapes_folder, "--out", shapes_folder, "--force")
    assert (code, len(err.splitlines())) == (2, 1)
    assert "not a bundle" in err


def test_calibrating_at_a_new_site_makes_its_images_familiar(run, bundle, tmp_path):
    def dim(per_class, seed):
        images, labels = shapes(per_class, seed)
        return images // 2 + 40, labels

    def flagged():
        return uc.score(uc.load_model(bundle), dim(30, seed=2)[0])["unfamiliar"].mean()

    np.savez(tmp_path / "site.npz", **dict(zip("xy", dim(40, seed=1), strict=True)))
    weights = (bundle / "weights.safetensors").read_bytes()
    assert flagged() > 0.9
    assert run("calibrate", bundle, tmp_path / "site.npz", "--force")[0] == 0
    assert flagged() < 0.15
    assert (bundle / "weights.safetensors").read_bytes() == weights
    assert "120 calibration images from site" in (bundle / "README.md").read_text()


def test_calibrate_takes_a_preset_and_layers(run, bundle, shapes_folder, tmp_path):
    layers = ["backbone.body.stage1", "head.relu2"]
    options = ["--preset", "paper", "--layer", layers[0], "--layer", layers[1]]
    assert run("calibrate", bundle, shapes_folder, "--out", tmp_path / "new", *options)[0] == 0
    model = uc.load_model(tmp_path / "new")
    assert list(model.calibration().geometries) == layers[1:]
    assert list(model.calibration("default").geometries) == layers


def test_a_bundled_model_is_never_recalibrated_in_place(run, shapes_folder):
    assert "--out" in run("calibrate", "mnist", shapes_folder)[2]


FACTORY = """
import timm, torch

def transformer():
    torch.manual_seed(0)
    return timm.create_model("vit_tiny_patch16_224", img_size=32, patch_size=8, depth=2)
"""


def test_a_factorys_transformer_works_with_ig_and_fullgrad(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_networks.py").write_text(FACTORY)
    data, factory = write_shapes(tmp_path / "data", 8), "my_networks:transformer"
    assert run("adapt", factory, data, "--out", "vit", "--size", "32", "--epochs", "3")[0] == 0
    explain = ["explain", data / "bar" / "0.png", "--model", "vit"]
    assert "--model-factory" in run(*explain)[2]
    assert run(*explain, "--model-factory", factory, "--method", "ig")[::2] == (0, "")
    assert run(*explain, "--model-factory", factory, "--method", "fullgrad")[::2] == (0, "")


def test_scan_writes_a_row_per_readable_image_and_keeps_names_as_text(
    run, trained_bundle, tmp_path
):
    data = write_shapes(tmp_path / "data", 4, seed=5)
    (data / "=1+1.png").write_bytes(encode(shapes(1)[0][0]))
    (data / "bar" / "broken.png").write_bytes(b"")
    (data / "bar" / "0.png").rename(data / "box" / "misfiled.png")
    code, out, err = run("scan", data, "--model", trained_bundle, "--out", tmp_path / "scores.csv")
    table = pd.read_csv(tmp_path / "scores.csv", index_col="image")
    assert (code, out, len(table)) == (0, "", 13)
    assert "bar/broken.png" in err
    assert table.loc["'=1+1.png", "label"] == "bar"
    assert list(table.index[table["correct"].eq(False)]) == ["box/misfiled.png"]
    alone = uc.score(uc.load_model(trained_bundle), [data / "post" / "2.png"])
    assert table.loc["post/2.png", "ood_score"] == pytest.approx(alone["ood_score"][0], abs=1e-3)


def test_scanning_foreign_images_says_that_their_labels_do_not_count(run, shapes_folder):
    code, out, err = run("scan", shapes_folder, "--model", "mnist")
    table = pd.read_csv(io.StringIO(out))
    assert code == 0
    assert "do not match" in err
    assert set(table["true_label"]) == set(SHAPES)
    assert table["correct"].isna().all()


def test_models_lists_bundled_own_and_damaged_ones(run, bundle):
    shutil.copytree(bundle, bundle.with_name("broken")).joinpath("model.json").write_text("{")
    lines = dict(
        line.split(None, 1) for line in run("models", "--models", bundle.parent)[1].splitlines()
    )
    assert set(lines) == {
        "mnist",
        "scenes",
        "imagenet",
        "imagenette",
        "cifar10",
        "svhn",
        "alzheimer",
        "glioma",
        "wine",
        "pedestrians",
        "shapes-model",
        "broken",
    }
    assert "not for diagnosis" in lines["alzheimer"]
    assert "damaged" in lines["broken"]
