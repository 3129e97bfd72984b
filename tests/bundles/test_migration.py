"""Bundles as earlier releases wrote them, where those got something wrong."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torchvision.ops import Permute

import uncertainty_core as uc
from tests.test_own_networks import FORMAT, IMAGES, LABELS, Then, logits_model, small
from tests.test_probabilities import WAYS, own, reported
from uncertainty_core.bundles.architecture import Architecture, build_network
from uncertainty_core.bundles.card import model_card
from uncertainty_core.clear.calibration import UNCALIBRATED
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.networks import layers
from uncertainty_core.progress import silent
from uncertainty_core.tasks.classification import wrap
from uncertainty_core.tasks.classification.recalibrate import recalibrate
from uncertainty_core.tasks.regression import train
from uncertainty_core.tasks.regression.regressor import PictureInput, Regressor, RegressorSpec
from uncertainty_core.training import calibrate
from uncertainty_core.training.recipe import Recipe

DATA = read_dataset((IMAGES, LABELS))


def channels_last():
    torch.manual_seed(0)
    stage = nn.Sequential(nn.Conv2d(3, 6, 2, 2), Permute([0, 2, 3, 1]), nn.LayerNorm(6))
    pooling = Permute([0, 3, 1, 2]), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(stage, *pooling, nn.Linear(6, 3))


def stored_as(version, model, folder):
    model.save(folder)
    spec = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(spec | {"format_version": version}))
    return folder


def calibrated_as_before(monkeypatch, *presets):
    model = uc.wrap(channels_last(), (IMAGES, LABELS), activation="exp", **FORMAT)
    with monkeypatch.context() as patch:
        patch.setattr(calibrate, "with_layout", lambda layer, _: layer)
        recipe = Recipe(presets=presets, layers=("0", "4" + layers.INPUT))
        return calibrate.calibrate(model, DATA, None, recipe, silent)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_calibration_of_misread_layers_is_off_until_it_is_made_again(
    version, monkeypatch, tmp_path
):
    old = calibrated_as_before(monkeypatch, "default")
    with pytest.warns(UserWarning, match="mistook for places.*doubtmap calibrate"):
        model = uc.load_model(stored_as(version, old, tmp_path), factory=channels_last)
    table = uc.score(model, IMAGES)
    assert model.digest == old.digest
    assert table.unfamiliar.isna().all()
    np.testing.assert_array_equal(table.adjusted_vacuity, uc.score(old, IMAGES).vacuity)
    assert "mistook" in model_card("old", model.spec)
    assert "after CLEAR" not in model_card("old", model.spec)

    again = recalibrate(model, read_dataset(list(IMAGES)))
    assert uc.score(again, IMAGES).unfamiliar.notna().all()
    assert "mistook" not in model_card("old", again.spec)


def test_a_preset_that_watched_no_such_layer_stays(monkeypatch, tmp_path):
    old = calibrated_as_before(monkeypatch, "default", "paper")
    with pytest.warns(UserWarning, match='uses the preset "paper"'):
        model = uc.load_model(stored_as(2, old, tmp_path), factory=channels_last)
    expected = uc.score(old, IMAGES, preset="paper").ood_score
    np.testing.assert_allclose(uc.score(model, IMAGES).ood_score, expected, atol=1e-3)


@pytest.mark.filterwarnings("error")
def test_layers_that_were_read_rightly_are_left_alone(tmp_path):
    old = uc.wrap(channels_last(), list(IMAGES), activation="exp", **FORMAT)
    model = uc.load_model(stored_as(3, old, tmp_path), factory=channels_last)
    assert uc.score(model, IMAGES).unfamiliar.notna().all()


@pytest.mark.parametrize("way", ["mean of softmaxes", "exp of log-softmax", "sigmoid by hand"])
def test_probabilities_that_were_taken_for_logits_are_read_as_they_are(way, monkeypatch, tmp_path):
    fields = {"single_score": "sigmoid" in way, "before_softmax": False, "returns": "scores"}
    monkeypatch.setattr(wrap, "logit_fields", lambda *_, **__: fields)
    old = logits_model(network := Then(WAYS[way]), list(IMAGES))
    assert np.abs(reported(old) - own(network, old)).max() > 0.02
    with pytest.warns(UserWarning, match="probabilities for logits"):
        model = uc.load_model(stored_as(3, old, tmp_path), factory=lambda: Then(WAYS[way]))
    np.testing.assert_allclose(reported(model), own(network, model), atol=1e-5)
    assert uc.score(model, IMAGES[:2]).unfamiliar.isna().all()


def test_a_softmax_keeps_its_scores_and_loses_only_the_false_calibration_errors(tmp_path):
    old = logits_model(small(), (IMAGES, LABELS))
    model = uc.load_model(stored_as(3, old, tmp_path), factory=small)
    gone = {x.name for x in old.spec.measures} - {x.name for x in model.spec.measures}
    assert gone == {"Calibration error before CLEAR", "Calibration error after CLEAR"}
    assert "calibration errors are left out" in model_card("old", model.spec)
    assert replace(model).digest == old.digest


def test_a_regressor_of_misread_layers_keeps_its_predictions_and_judges_nothing(tmp_path):
    pictures = PictureInput(
        architecture=Architecture(source="factory", name="Sequential"),
        preprocessing=logits_model(small()).spec.preprocessing,
    )
    spec = RegressorSpec(
        task="regression", target="y", centre=0, spread=1, edges=[0], pictures=pictures
    )
    network = build_network(channels_last(), pictures.architecture, pictures.preprocessing, 4)
    x = torch.tensor(IMAGES).movedim(-1, 1) / 255
    old = Regressor("old", spec, network, UNCALIBRATED, x[:1])
    y = torch.linspace(-1, 1, 48).double()
    old = train.calibrate_regressor(old, [x], ["backbone.body.0"], y, y[:, None], np.arange(48))
    with pytest.warns(UserWarning, match="mistook for places"):
        model = uc.load_model(stored_as(2, old, tmp_path), factory=channels_last)
    table = uc.score(model, [0 * IMAGES[0]])
    assert table.prediction[0] == pytest.approx(uc.score(old, [0 * IMAGES[0]]).prediction[0])
    assert (table.unfamiliar.isna().all(), table.conflict[0]) == (True, 0)
    assert model.digest == old.digest
