import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file

import uncertainty_core as uc
from tests.helpers import FIXTURES, contents, pooled_colour_network, pooled_network
from uncertainty_core import hub
from uncertainty_core.bundles import folder


def edit_spec(bundle, change):
    spec = json.loads((bundle / "model.json").read_text())
    change(spec)
    (bundle / "model.json").write_text(json.dumps(spec))


def edit_weights(bundle, value):
    weights = {name: tensor.clone() for name, tensor in load_file(bundle / folder.WEIGHTS).items()}
    weights["head.scores.bias"][0] = value
    save_file(weights, bundle / folder.WEIGHTS)


def test_a_version_1_bundle_still_opens_and_scores_as_it_did():
    model = uc.load_model(FIXTURES / "bundle-v1", device="cpu")
    images = np.load(FIXTURES / "bundle-v1-images.npy")
    for preset in ("default", "paper"):
        expected = pd.read_csv(FIXTURES / f"bundle-v1-{preset}.csv")
        pd.testing.assert_frame_equal(
            uc.score(model, images, preset=preset), expected, rtol=1e-2, atol=1e-3
        )


def test_a_version_3_bundle_of_a_softmax_network_scores_as_it_did():
    model = uc.load_model(FIXTURES / "bundle-v3", device="cpu", factory=pooled_network)
    scores = uc.score(model, np.load(FIXTURES / "bundle-v1-images.npy"))
    expected = pd.read_csv(FIXTURES / "bundle-v3.csv")
    pd.testing.assert_frame_equal(scores, expected, rtol=1e-2, atol=1e-3)


def test_a_version_4_bundle_keeps_its_processor_and_its_levels():
    model = uc.load_model(FIXTURES / "bundle-v4", device="cpu", factory=pooled_colour_network)
    images = np.load(FIXTURES / "bundle-v1-images.npy").astype("u2")
    scores = uc.score(model, [*(4 * images), *(16 * images)])
    expected = pd.read_csv(FIXTURES / "bundle-v4.csv")
    pd.testing.assert_frame_equal(scores, expected, rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("name", ["ensemble-v4", "multilabel-v4"])
def test_the_other_kinds_of_version_4_score_as_they_did(name):
    model = uc.load_model(FIXTURES / name, device="cpu", factory=pooled_network)
    scores = uc.score(model, np.load(FIXTURES / "bundle-v1-images.npy"), by_class=True)
    expected = pd.read_csv(FIXTURES / f"{name}.csv")
    pd.testing.assert_frame_equal(scores[expected.columns], expected, rtol=1e-3, atol=1e-4)


def test_saving_and_loading_changes_nothing(bundle, tmp_path):
    model = uc.load_model(bundle)
    model.save(tmp_path / "again" / bundle.name)
    assert contents(tmp_path / "again" / bundle.name) == contents(bundle)


def test_loading_leaves_the_callers_random_state_alone():
    before = torch.get_rng_state()
    uc.load_model("mnist")
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    "name", ["model.json", folder.WEIGHTS, folder.BACKGROUND, "calibration-default.safetensors"]
)
def test_a_cut_off_file_is_named(bundle, name):
    (bundle / name).write_bytes((bundle / name).read_bytes()[:-20])
    with pytest.raises(uc.InputError, match=f"damaged.*{name}"):
        uc.load_model(bundle)


def flip_last_bit(path):
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda b: (b / folder.WEIGHTS).unlink(), "damaged.*no such file"),
        (lambda b: (b / "model.json").unlink(), "has no model.json"),
        (lambda b: (b / "model.json").write_text("[]"), "damaged"),
        (lambda b: flip_last_bit(b / "calibration-default.safetensors"), "checksum"),
        (
            lambda b: edit_spec(b, lambda s: s.update(format_version=99, novelty=1)),
            "Upgrade Doubtmap",
        ),
        (lambda b: edit_spec(b, lambda s: s["classes"].append("more")), "do not fit"),
        (lambda b: edit_spec(b, lambda s: s["preprocessing"].update(std=[0])), "std"),
        (lambda b: edit_spec(b, lambda s: s["architecture"].update(name="hf-hub:a/b")), "damaged"),
        (
            lambda b: edit_spec(b, lambda s: s["architecture"].update(source="factory")),
            "--model-factory",
        ),
        (lambda b: edit_weights(b, 3.0), "made for other weights"),
        (lambda b: edit_weights(b, torch.nan), "NaN"),
        (shutil.rmtree, "neither a bundled model nor a folder"),
    ],
)
def test_a_bad_bundle_gets_a_clear_error(bundle, damage, message):
    damage(bundle)
    with pytest.raises(uc.InputError, match=message):
        uc.load_model(bundle)


def test_a_pickle_in_place_of_the_weights_is_never_run(bundle, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save(Trap(), bundle / folder.WEIGHTS)
    with pytest.raises(uc.InputError, match="damaged"):
        uc.load_model(bundle)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("code", "message"), [(errno.ENOSPC, "Free some space"), (errno.EROFS, "read-only")]
)
def test_a_failed_write_leaves_the_old_bundle_and_no_litter(
    bundle, mnist, monkeypatch, code, message
):
    def fail(_):
        raise OSError(code, os.strerror(code))

    before = contents(bundle)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(uc.InputError, match=message):
        mnist.save(bundle)
    assert contents(bundle) == before
    assert list(bundle.parent.iterdir()) == [bundle]


def test_replacing_a_bundle_keeps_the_users_own_files(bundle, mnist):
    (bundle / "notes.txt").write_text("mine")
    mnist.save(bundle)
    assert (bundle / "notes.txt").read_text() == "mine"
    assert uc.load_model(bundle).digest == mnist.digest


def test_a_folder_that_is_no_bundle_is_never_replaced(tmp_path, mnist):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(uc.InputError, match="not a bundle"):
        mnist.save(tmp_path)


def test_changed_weights_cannot_be_saved_beside_the_old_calibration(bundle):
    model = uc.load_model(bundle)
    model.network.head.scores.bias.data += 1
    with pytest.raises(uc.InputError, match="changed since"):
        model.save(bundle)


def test_without_the_hub_only_the_model_that_needs_it_says_so(tmp_path, seven):
    script = """
import uncertainty_core as uc
print(uc.load_model("mnist").classes[7])
try:
    uc.load_model("imagenette")
except uc.InputError as error:
    print(error)
"""
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    lines = subprocess.check_output(
        [sys.executable, "-c", script], env=offline, text=True
    ).splitlines()
    assert lines[0] == "7"
    assert "timm/resnet18.a1_in1k could not be downloaded" in lines[1]


def test_a_backbone_with_another_digest_is_refused(tmp_path, monkeypatch):
    save_file({"weight": torch.ones(1)}, tmp_path / "model.safetensors")
    monkeypatch.setattr(hub, "_cached", lambda *_: Path(tmp_path, "model.safetensors"))
    with pytest.raises(uc.InputError, match="cut short, damaged or another version"):
        uc.load_model("imagenette")
