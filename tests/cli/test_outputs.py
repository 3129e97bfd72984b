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
from tests.scans import lopsided, nifti
from uncertainty_core.cli.outputs import INDEX, ResultFiles
from uncertainty_core.errors import DoubtmapWarning
from uncertainty_core.tasks.classification.task import Classification

SEVEN, FOUR = SAMPLES / "digit-7.png", SAMPLES / "digit-4.png"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def is_refused(run, folder, *command):
    """In one line that names both remedies, before any result, and with nothing changed."""
    before = contents(Path(folder))
    code, out, err = run(*command)
    assert (code, out, len(err.splitlines()), contents(Path(folder))) == (2, "", 1, before), err
    return "--force" in err and "--out" in err


def write(content, *inputs, force=False, names=("a.csv", "b.pdf")):
    files = ResultFiles(Path("out"), "", ("a.csv", "b.pdf"), inputs, force)
    files.write(dict.fromkeys(names, content))
    return {name: each for name, each in contents(Path("out")).items() if name != INDEX}


def test_a_result_replaces_one_of_the_same_inputs_or_of_some_of_them():
    write(b"1", "cats")
    assert write(b"2", "cats")["a.csv"] == b"2"
    assert write(b"3", "dogs", "cats")["a.csv"] == b"3"
    for other in ("cats", "mice"):
        with pytest.raises(uc.InputError, match=r"another input.*--force"):
            write(b"4", other)
    assert write(b"5", "mice", force=True) == {"a.csv": b"5", "b.pdf": b"5"}


def test_no_file_of_a_replaced_result_is_left_beside_the_new_one():
    write(b"1", "cats")
    assert write(b"2", "cats", names=["a.csv"]) == {"a.csv": b"2"}


def test_even_force_keeps_an_edited_file():
    for note in (b"first", b"second"):
        write(b"1", "cats")
        Path("out/b.pdf").write_bytes(note)
        with pytest.raises(uc.InputError, match=r"b\.pdf was edited"):
            write(b"2", "cats")
        with pytest.warns(DoubtmapWarning, match=r"kept as b\.pdf\.bak"):
            files = write(b"2", "cats", force=True)
    assert files == {
        "a.csv": b"2",
        "b.pdf": b"2",
        "b.pdf.bak": b"first",
        "b.pdf.bak (2)": b"second",
    }


def test_a_result_that_another_run_wrote_meanwhile_is_kept():
    slow = ResultFiles(Path("out"), "", ["a.csv"], ["dogs"], force=False)
    write(b"1", "cats")
    with pytest.raises(uc.InputError, match="another input"):
        slow.write({"a.csv": b"2"})


def test_a_stored_index_still_vouches_for_its_files():
    shutil.copytree(FIXTURES / "results-v1", "out")
    assert write(b"2", "cats")["a.csv"] == b"2"


def test_explain_keeps_the_result_of_another_image_or_model_unless_forced(run, tmp_path):
    first, second = (shutil.copy(x, f"{'猫' * 80}{n}.png") for n, x in enumerate((SEVEN, FOUR)))
    namesake = shutil.copytree(FIXTURES / "bundle-v2", "own/mnist")
    flags = "--out", "e", "--format", "npz"
    assert run("explain", first, "--model", "mnist", *flags)[0] == 0
    assert is_refused(run, "e", "explain", FOUR, second, "--model", "mnist", *flags)
    assert is_refused(run, "e", "explain", first, "--model", namesake, *flags)
    assert "Cannot read" in run("explain", f"gone/{second}", "--model", "mnist", *flags)[2]
    assert run("explain", second, "--model", "mnist", *flags, "--force")[0] == 0
    (arrays,) = Path("e").glob("*.npz*")
    assert np.load(arrays)["evidence"].argmax() == 4


def test_results_are_known_with_other_options_on_another_computer(run, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "models/mnist", "here/model")
    for folder, sample in (("here/a", SEVEN), ("here/b", FOUR)):
        Path(folder).mkdir()
        shutil.copy(sample, f"{folder}/1.png")
    for place, images, target in (("here", "ab", 1), ("there", "ba", 2)):
        Path("here").rename(place)
        monkeypatch.setenv("DOUBTMAP_CACHE", str(tmp_path / f"cache-{place}"))
        flags = "--model", f"{place}/model", "--out", f"{place}/e", "--target", target
        code, _, err = run("explain", *(f"{place}/{x}/1.png" for x in images), *flags)
        assert (code, "b/1.png: another image has its name" in err) == (0, True)
    results = [json.loads(x.read_bytes())["result"] for x in sorted(Path("there").glob("e/*.json"))]
    assert [(each["label"], each["target"]) for each in results] == [("4", 2), ("7", 2)]


def test_the_same_command_replaces_its_output_after_the_model_has_changed(run, mnist):
    model = shutil.copytree(FIXTURES / "bundle-v2", "model")
    command = "explain", SEVEN, "--model", model, "--out", "e", "--method", "gradcam"
    run(*command)
    mnist.save(model)
    run(*command)
    (manifest,) = Path("e").glob("*.json")
    assert mnist.digest in manifest.read_text()


def test_a_tilde_that_the_shell_left_is_the_home_folder(run, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    run("scan", SEVEN, "--model", "mnist", "--out=~/a.csv")
    run("explain", SEVEN, "--model", "mnist", "--format", "npz", "--out=~")
    assert sorted(contents(tmp_path / "home")) == [INDEX, "a.csv", "digit-7-fullgrad.npz"]


def test_even_force_never_replaces_an_input(run):
    result = shutil.copy(FOUR, "digit-7-gradcam.png")
    flags = "--model", "mnist", "--method", "gradcam", "--format", "png", "--out", ".", "--force"
    assert "is an input" in run("explain", SEVEN, result, *flags)[2]
    shutil.copytree(FIXTURES / "bundle-v2", "m")
    flags = "--arch", "lenet", "--weights", "m/weights.safetensors", "--out", "m", "--force"
    assert "is an input" in run("train", "data", *flags)[2]


def test_review_replaces_its_worklist_only_by_one_with_the_same_scans(run):
    Path("scans").mkdir()
    command = "review", "scans", "--model", "mnist", "--out", "r"
    for count in (1, 2):
        Path(f"scans/{count}.nii").write_bytes(nifti(lopsided() * count))
        assert run(*command)[0] == 0
        assert len(pd.read_csv("r/worklist.csv")) == count
    Path("scans/1.nii").unlink()
    assert is_refused(run, "r", *command)
    assert run(*command, "--force")[0] == 0
    assert (len(pd.read_csv("r/worklist.csv")), len(list(Path("r").glob("*.pdf*")))) == (1, 2)
    (report,) = pd.read_csv("r/worklist.csv")["report"]
    Path("r", report.replace("report.pdf", "outline.nii.gz")).write_text("corrected")
    assert is_refused(run, "r", *command)


def test_an_evaluation_knows_its_sets_by_their_images_and_not_their_names(run):
    def store(name, images):
        Path(name).parent.mkdir(exist_ok=True)
        np.savez(name, x=images, y=np.arange(len(images)) % 3)
        return name

    own = write_shapes(Path("shapes"), 20)
    noise = np.random.default_rng(0).integers(256, size=(2, 20, 28, 28), dtype=np.uint8)
    command = "evaluate", "ood", "--model", FIXTURES / "bundle-v2", "--rival", "edl", "--out", "e"
    for name in ("a/noise.npz", "b/moved.npz"):
        assert run(*command, "--id", own, "--ood", store(name, noise[0]))[0] == 0
    assert is_refused(run, "e", *command, "--id", own, "--ood", store("b/moved.npz", noise[1]))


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
    assert is_refused(run, out, "reproduce", "a.zip")
    assert [run("reproduce", "a.zip", *flags)[0] for flags in (["--force"], [])] == [0, 0]
    assert (out / "arrays.npz.bak").read_text() == "mine"
    shutil.copy(FIXTURES / "figure-v1.zip", "a.zip")
    assert is_refused(run, out, "reproduce", "a.zip")


def test_a_named_table_replaces_anything_but_an_input_or_a_model(run, tmp_path):
    shutil.copytree(FIXTURES / "bundle-v2", "model")
    picture = next(write_shapes(tmp_path / "data", 2).rglob("*.png"))
    (tmp_path / "list.csv").write_text(f"path\n{picture}\n")
    (tmp_path / "groups.csv").write_text("path,subject\n")
    (tmp_path / "link").symlink_to("model/model.json")
    for out in (
        "model/model.json",
        "model/README.md",
        "link",
        picture,
        "data/../list.csv",
        "a.xlsx",
    ):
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


def test_no_command_replaces_a_model_unasked(run):
    write_shapes(Path("data"), 2)
    Path("t.csv").write_text("a,y\n1,2\n")
    shutil.copytree(FIXTURES / "bundle-v2", "m")
    shutil.copytree(FIXTURES / "regressor-v2", "r")
    shutil.copytree("m", "damaged")
    Path("damaged/model.json").write_text("{")
    for command in (
        ("train", "data", "--out", "m"),
        ("train", "data", "--out", "damaged"),
        ("train", "t.csv", "--target", "y", "--out", "r"),
        ("train", "boxes.json", "--out", "r"),
        ("adapt", "tests.helpers:pooled_network", "data", "--out", "m"),
        ("calibrate", "mnist", "data", "--out", "m"),
    ):
        assert is_refused(run, command[-1], *command)
    assert is_refused(run, "m", "calibrate", "m", "data")


def test_a_model_that_another_run_saved_meanwhile_is_kept(run, mnist, monkeypatch):
    def make(*_):
        shutil.copytree(FIXTURES / "bundle-v2", "m")
        return mnist

    monkeypatch.setattr(Classification, "train", make)
    assert "--force" in run("train", "data", "--out", "m")[2]
    assert contents(Path("m")) == contents(FIXTURES / "bundle-v2")


def test_a_calibration_outlives_one_on_foreign_images(run, mnist):
    shutil.copytree(ROOT / "models/mnist", "m")
    noise = np.random.default_rng(0).integers(256, size=(200, 28, 28), dtype=np.uint8)
    np.savez("noise.npz", x=noise, y=np.arange(200) % 10)
    code, _, err = run("calibrate", "m", "noise.npz", "--force")
    assert (code, "m.bak" in err) == (0, True)
    assert uc.load_model("m").digest != uc.load_model("m.bak").digest == mnist.digest


def test_training_twice_into_the_working_folder_leaves_only_the_model(run, tmp_path, monkeypatch):
    table = pd.DataFrame(np.random.default_rng(0).random((150, 2)), columns=["a", "y"])
    table.to_csv("t.csv", index=False)
    (tmp_path / "model").mkdir()
    monkeypatch.chdir("model")
    for flags in ([], ["--force"]):
        assert (
            run("train", "../t.csv", "--target", "y", "--epochs", 1, "--out", ".", *flags)[0] == 0
        )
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
    monkeypatch.setattr("uncertainty_core.figures.storage.export.result_files", lambda *_: files)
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
