import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

import uncertainty_core as uc
from tests.helpers import FIXTURES, contents
from uncertainty_core.bundles.folder import interrupted_save_folder
from uncertainty_core.bundles.saving import write_bundle


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURES / "bundle-v1", tmp_path / "model")


@pytest.fixture(scope="module")
def newer():
    """Unlike version 1, it has a calibration for the conflict map."""
    return uc.load_model(FIXTURES / "bundle-v2")


def test_only_the_bundles_own_files_change(folder, newer, monkeypatch):
    theirs = ["docs/README.md", "site/model.json", ".notes.partial", "calibration-old.safetensors"]
    for name in theirs:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")
    monkeypatch.chdir(folder)
    newer.save(".")
    assert uc.load_model(".").digest == newer.digest
    uc.load_model("wine").save(".")
    assert [(folder / name).read_text() for name in theirs] == ["mine"] * 4
    assert len(list(folder.glob("calibration-*"))) == 2


def test_an_edited_card_is_kept_and_new_ones_do_not_pile_up(folder, newer):
    edited = (folder / "README.md").read_text() + "Ask me first."
    (folder / "README.md").write_text(edited)
    for model in (newer, uc.load_model("wine")):
        with pytest.warns(UserWarning, match="README-2.md"):
            model.save(folder)
    assert (folder / "README.md").read_text() == edited
    assert len(list(folder.glob("*.md"))) == 2


def test_another_programs_model_json_is_no_bundle_but_a_damaged_one_is(folder, newer, tmp_path):
    for place in (folder, tmp_path):
        (place / "model.json").write_text('{"format": "layers-model"}')
    (folder / "README.md").unlink()
    newer.save(folder)
    with pytest.raises(uc.InputError, match="not a bundle"):
        newer.save(tmp_path)


def survives(step, folder, files):
    """Write a bundle in a child that dies before that many files were moved or removed."""
    steps = count()

    def die(event, _):
        if event in ("os.rename", "os.remove") and next(steps) == step:
            os._exit(9)

    if not (child := os.fork()):
        try:
            sys.addaudithook(die)
            write_bundle(folder, files)
        finally:
            os._exit(0)
    return not os.waitpid(child, 0)[1]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_kill_at_any_step_leaves_a_whole_model_and_the_next_save_tidies_up(
    folder, newer, tmp_path
):
    (folder / "notes.txt").write_text("mine")
    found, other = set(), contents(FIXTURES / "regressor-v2")
    for step in count():
        killed = shutil.copytree(folder, tmp_path / str(step) / "model")
        survived = survives(step, killed, contents(FIXTURES / "bundle-v2"))
        model = uc.load_model(killed)
        found.add((model.digest, model.local is None))
        write_bundle(killed, other)
        assert contents(killed) == other | {"notes.txt": b"mine"}
        assert list(killed.parent.iterdir()) == [killed]
        if survived:
            break
    assert found == {(uc.load_model(folder).digest, True), (newer.digest, False)}


def test_a_failure_half_way_puts_the_old_files_back(folder, newer, monkeypatch):
    before, replace, calls = contents(folder), os.replace, count()

    def fail_once(*paths):
        if next(calls) == 5:
            raise PermissionError
        replace(*paths)

    monkeypatch.setattr(os, "replace", fail_once)
    with pytest.raises(uc.InputError, match="Cannot write"):
        newer.save(folder)
    assert contents(folder) == before


def test_a_bundle_that_the_first_release_left_aside_comes_back_with_its_notes(folder, newer):
    (folder / "notes.txt").write_text("mine")
    shutil.copytree(folder, folder.with_name(".model.0123abcd.partial"))
    folder.rename(interrupted_save_folder(folder))
    assert uc.load_model(folder).name == "model"
    newer.save(folder)
    assert (folder / "notes.txt").read_text() == "mine"
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.skipif(sys.platform == "win32", reason="folders cannot be locked")
def test_saves_at_the_same_time_leave_one_whole_model(folder, newer):
    models = [uc.load_model(folder), newer] * 4
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda model: model.save(folder), models))
    assert uc.load_model(folder).digest in {model.digest for model in models}


def test_a_name_may_fill_the_file_systems_limit(newer, tmp_path):
    for _ in range(2):
        newer.save(tmp_path / ("猫" * 85))
    with pytest.raises(uc.InputError, match="too long"):
        newer.save(tmp_path / ("猫" * 86))
