"""What commands and results may overwrite."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import uncertainty_core as uc
from tests.helpers import FIXTURES, ROOT, SAMPLES, contents, encode, shapes, write_shapes
from uncertainty_core.cli.outputs import write_outputs
from uncertainty_core.errors import DoubtmapWarning

SEVEN, FOUR = SAMPLES / "digit-7.png", SAMPLES / "digit-4.png"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_only_unedited_output_for_the_same_thing_is_replaced(tmp_path):
    def write(content, subject):
        return write_outputs(tmp_path, {"a.csv": content, "b.pdf": content}, subject)[0].name

    assert [write(b"1", "cats"), write(b"2", "cats")] == ["a.csv", "a.csv"]
    with pytest.warns(DoubtmapWarning, match="a-2.csv, b-2.pdf"):
        assert [write(b"3", "dogs"), write(b"4", "dogs")] == ["a-2.csv", "a-2.csv"]
    (tmp_path / "b.pdf").write_bytes(b"annotated")
    (tmp_path / "a-3.csv").symlink_to("unplugged")
    (tmp_path / "B-4.PDF").write_bytes(b"mine")
    with pytest.warns(DoubtmapWarning, match="b.pdf belongs to something else"):
        assert write(b"5", "cats") == "a-5.csv"


def test_explain_keeps_what_was_of_another_image_model_or_target(run, tmp_path):
    first, second = (shutil.copy(x, f"{'猫' * 80}{n}.png") for n, x in enumerate((SEVEN, FOUR)))
    commands = [
        (first, "--model", "mnist"),
        (second, "--model", "mnist"),
        (first, "--model", "mnist", "--target", "2"),
        (first, "--model", FIXTURES / "bundle-v2"),
    ]
    for command in commands * 2:
        assert run("explain", *command, "--out", "e", "--format", "npz")[0] == 0
    written = contents(tmp_path / "e")
    assert len(written) == len(set(written.values())) == 4


def test_the_same_command_replaces_its_output_after_the_model_has_changed(run, bundle, mnist):
    command = "explain", SEVEN, "--model", bundle, "--out", "e"
    run(*command)
    mnist.save(bundle)
    run(*command)
    (manifest,) = Path("e").glob("*.json")
    assert mnist.digest in manifest.read_text()


def test_explain_expands_wildcards_that_the_shell_left(run, tmp_path):
    (folder := tmp_path / "scans [1]").mkdir()
    for name, sample in (("b.png", SEVEN), ("a.png", FOUR), (".hidden.png", FOUR)):
        shutil.copy(sample, folder / name)
    out = run("explain", folder / "*.png", "--model", "mnist", "--json")[1]
    assert [json.loads(line)["label"] for line in out.splitlines()] == ["4", "7"]


def test_reproduce_keeps_the_users_files_beside_the_zip(run, tmp_path):
    shutil.copy(FIXTURES / "figure-v2.zip", "a.zip")
    (out := tmp_path / "a-reproduced").mkdir()
    (out / "arrays.npz").write_text("mine")
    assert "figure-2.pdf" in run("reproduce", "a.zip")[1]
    assert (out / "arrays.npz").read_text() == "mine"


def test_a_named_table_replaces_anything_but_an_input_or_a_model(run, tmp_path):
    shutil.copytree(FIXTURES / "bundle-v2", "model")
    picture = next(write_shapes(tmp_path / "data", 2).rglob("*.png"))
    (tmp_path / "list.csv").write_text(f"path\n{picture}\n")
    (tmp_path / "groups.csv").write_text("path,subject\n")
    (tmp_path / "link").symlink_to("model/model.json")
    for out in ("model/model.json", "model/README.md", "link", picture, "data/../list.csv"):
        code, _, err = run("scan", "list.csv", "--model", "mnist", "--out", out)
        assert (code, "Name another file" in err) == (2, True), out
    flags = "--model", "model", "--groups", "groups.csv", "--out", "groups.csv"
    assert "is an input" in run("evaluate", "deletion", "data", *flags)[2]
    assert "too long" in run("scan", "data", "--model", "model", "--out", "a" * 300)[2]
    for out in ("data/scores.csv", "model/scores.csv"):
        (tmp_path / out).write_text("old")
        (tmp_path / out).chmod(0o600)
        assert run("scan", "data", "--model", "model", "--out", out)[0] == 0
        assert (len(pd.read_csv(out)), (tmp_path / out).stat().st_mode & 0o777) == (6, 0o600)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_into_and_stays_a_pipe(run, tmp_path):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        run("scan", write_shapes(tmp_path / "data", 1), "--model", "mnist", "--out", "pipe")
        assert pipe.read().startswith(b"image,")


def test_commands_never_replace_a_model_of_something_else(run, tmp_path):
    write_shapes(tmp_path / "data", 2)
    (tmp_path / "t.csv").write_text("a,y\n1,2\n")
    shutil.copytree(ROOT / "models" / "mnist", "digits")
    shutil.copytree(ROOT / "models" / "wine", "wine")
    shutil.copytree(FIXTURES / "bundle-v3", "shapes")
    for command in (
        ("train", "data", "--out", "digits"),
        ("train", "data", "--out", "wine"),
        ("train", "t.csv", "--target", "y", "--out", "wine"),
        ("train", "t.csv", "--target", "y", "--out", "digits"),
        ("calibrate", FIXTURES / "bundle-v2", "data", "--out", "digits"),
        ("calibrate", FIXTURES / "bundle-v1", "data", "--out", "shapes"),
    ):
        code, _, err = run(*command)
        assert (code, "holds another model" in err) == (2, True), command


def test_training_twice_into_the_working_folder_leaves_only_the_model(run, tmp_path, monkeypatch):
    table = pd.DataFrame(np.random.default_rng(0).random((150, 2)), columns=["a", "y"])
    table.to_csv("t.csv", index=False)
    (tmp_path / "model").mkdir()
    monkeypatch.chdir("model")
    for _ in range(2):
        assert run("train", "../t.csv", "--target", "y", "--epochs", 1, "--out", ".")[0] == 0
    assert uc.load_model(".").name == "model"
    assert sorted(contents(tmp_path / "model")) == sorted(contents(FIXTURES / "regressor-v2"))
    assert {path.name for path in tmp_path.iterdir()} == {"model", "t.csv"}


def test_a_saved_result_replaces_an_earlier_one_and_nothing_else(mnist, tmp_path, monkeypatch):
    seven, four = uc.explain(mnist, SEVEN), uc.explain(mnist, FOUR)
    seven.save("out")
    seven.export("out/figure.png", dpi=50)
    with pytest.warns(DoubtmapWarning, match="another image"):
        four.save("out")
    assert json.loads((tmp_path / "out/manifest.json").read_bytes())["result"]["label"] == "4"
    files = contents(tmp_path / "out")  # drawing is slow
    monkeypatch.setattr(
        "uncertainty_core.figures.storage.saved_result.result_files", lambda _: files
    )
    for name in files:
        folder = shutil.copytree(tmp_path / "out", tmp_path / name)
        (folder / name).write_text("{}")
        before = contents(folder)
        with pytest.raises(uc.InputError, match="not part of a saved result"):
            seven.save(folder)
        assert contents(folder) == before


def test_an_export_never_replaces_its_input(mnist, tmp_path):
    shutil.copy(SEVEN, "a.png")
    with zipfile.ZipFile("scan.zip", "w") as archive:
        for index, pixels in enumerate(shapes(1)[0]):
            archive.writestr(f"{index}.png", encode(pixels))
    for result, path in (
        (uc.explain(mnist, "a.png"), tmp_path / "a.png"),
        (uc.explain(mnist, uc.read_image("a.png")), "a.png"),
        (uc.latent_view(mnist, "a.png"), "a.png"),
        (uc.explain(mnist, uc.read_volume("scan.zip").slices[1]), "scan.zip"),
    ):
        with pytest.raises(uc.InputError, match="was made from"):
            result.export(path)
    uc.explain(mnist, SEVEN).export("a.png", dpi=50)
    assert (tmp_path / "a.png").read_bytes() != SEVEN.read_bytes()
