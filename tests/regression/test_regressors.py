import io

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

import uncertainty_core as uc
from tests.helpers import FIXTURES, SAMPLES, encode, public_data
from uncertainty_core.cli import main
from uncertainty_core.tasks.regression.estimate import conflict_drivers


def rows(count, seed):
    """``b`` follows ``a`` closely, and the price depends on ``a`` and ``c``."""
    random = np.random.default_rng(seed)
    a, c, near, noise = random.normal(size=(4, count))
    return pd.DataFrame(
        {"a": a, "b": a + near / 5, "c": 50 + 9 * c, "price": 1000 + 100 * (a + c) + 20 * noise}
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prices")
    rows(1000, 0).assign(note="text").to_csv(folder / "train.csv", sep=";", decimal=",")
    flags = (
        "--target",
        "Price",
        "--ignore",
        "note",
        "--epochs",
        "30",
        "--out",
        str(folder / "model"),
    )
    assert main(["train", str(folder / "train.csv"), *flags]) == 0
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return uc.load_model(folder / "model")


def test_it_predicts_with_intervals_that_hold_and_flags_few_of_its_own(model):
    data = rows(1000, 1)
    table = uc.score(model, data)
    assert (table["prediction"] - data["price"]).abs().mean() < 22
    assert 0.85 < data["price"].between(table["low"], table["high"]).mean() < 0.95
    assert 0.02 < table["unfamiliar"].mean() < 0.09
    assert (table["adjusted_high"] >= table["high"]).all()


def test_a_broken_relation_is_unfamiliar_and_its_column_is_the_driver(model):
    odd = pd.DataFrame({"c": [50.0], "b": [3.0], "a": [0.0]}, index=["x"])
    found = uc.score(model, odd).loc["x"]
    assert found["unfamiliar"]
    assert found["adjusted_high"] - found["adjusted_low"] > 5 * (found["high"] - found["low"])
    drivers = conflict_drivers(model, torch.tensor([[0.0, 3, 50]]))
    assert drivers.argmax() == 1
    assert drivers[1] > 0.7 * drivers.abs().sum()


def test_scan_and_evaluate_take_tables_however_they_were_saved(run, folder, tmp_path):
    data, bundle = rows(200, 2), folder / "model"
    data.to_csv(tmp_path / "clean.csv", index=False)
    saved = (
        data[["price", "c", "a", "b"]]
        .rename(columns=str.upper)
        .to_csv(sep="\t", decimal=",", index=False)
    )
    (tmp_path / "saved.txt").write_bytes(f"Prices\n\n{saved}".encode("utf-16"))
    clean, other = (
        pd.read_csv(io.StringIO(run("scan", tmp_path / x, "--model", bundle)[1]))
        for x in ("clean.csv", "saved.txt")
    )
    pd.testing.assert_frame_equal(clean, other.assign(row=other["row"] - 2))
    data.assign(b=-data["b"] + 1).to_csv(tmp_path / "odd.csv")
    command = "evaluate", "ood", "--model", bundle, "--id", tmp_path / "clean.csv", "--ood"
    assert run(*command, tmp_path / "odd.csv", "--attack", "linf-pgd", "--out", tmp_path)[0] == 0
    table = pd.read_csv(tmp_path / "summary.csv").set_index(["set", "method"])
    assert table["AUROC"]["odd", "CLEAR default"] > 0.85
    assert table["MAE"]["clean, L∞ PGD (ε = 0.1)", "DER"] > 1.5 * table["MAE"]["clean", "DER"]
    assert "the same cases" in run(*command, tmp_path / "saved.txt")[2]


def test_images_with_a_number_in_a_manifest(run, tmp_path):
    random, lines = np.random.default_rng(0), ["Length mm;file"]
    for index, length in enumerate(random.integers(3, 13, 360)):
        pixels = np.zeros((16, 16), np.uint8)
        pixels[6:9, 2 : 2 + length] = random.integers(180, 256, (3, length))
        (tmp_path / f"{index}.png").write_bytes(encode(pixels))
        lines.append(f"{length / 2}".replace(".", ",") + f";{index}.png")
    (tmp_path / "bars.csv").write_text("\n".join(lines[:261]))
    (tmp_path / "unseen.csv").write_text("\n".join(lines[:1] + lines[261:]))
    flags = "--target", "length mm", "--loss", "ur-ern", "--epochs", 30, "--out", tmp_path / "m"
    assert run("train", tmp_path / "bars.csv", *flags)[0] == 0
    table = pd.read_csv(
        io.StringIO(run("scan", tmp_path / "bars.csv", "--model", tmp_path / "m")[1])
    )
    assert (table["prediction"] - table["true_value"]).abs().mean() < 0.5
    model = uc.load_model(tmp_path / "m")
    pixels[12:, 12:] = 255
    assert uc.score(model, [pixels])["unfamiliar"][0]
    drivers = conflict_drivers(model, torch.from_numpy(pixels / 255).float()[None, None])[0].relu()
    assert drivers[12:, 12:].sum() > drivers.sum() / 2
    np.savez(
        tmp_path / "fog.npz",
        x_test=random.integers(0, 256, (20, 16, 16), np.uint8),
        y_test=np.zeros(20, int),
    )
    command = "evaluate", "ood", "--model", tmp_path / "m", "--ood", tmp_path / "fog.npz", "--id"
    assert "trained and calibrated on all" in run(*command, tmp_path / "bars.csv")[2]
    assert "CLEAR default      1" in run(*command, tmp_path / "unseen.csv")[1]


def test_the_wrong_kind_of_model_or_data_gets_one_line(run, folder, tmp_path):
    rows(10, 0).to_csv(tmp_path / "few.csv")
    out = "--out", tmp_path / "m"
    for command, cause in [
        (("train", folder / "train.csv", "--target", "price", *out), "--ignore"),
        (("train", folder / "train.csv", "--target", "cost", *out), "the column cost"),
        (("train", tmp_path / "few.csv", "--target", "price", *out), "needs 30"),
        (("train", tmp_path / "few.csv", *out), "give --target"),
        (("explain", SAMPLES / "cat.png", "--model", "wine"), "is a regression model"),
        (("scan", SAMPLES, "--model", "wine"), "takes a table"),
        (("scan", tmp_path / "few.csv", "--model", "wine"), "fixed acidity"),
        (("scan", tmp_path / "few.csv", "--model", "mnist"), "the column path"),
    ]:
        code, _, err = run(*command)
        assert (code, cause in err.splitlines()[-1]) == (2, True), err


def test_a_version_2_regressor_gives_its_frozen_answers():
    expected = pd.read_csv(FIXTURES / "regressor-v2.csv")
    found = uc.score(uc.load_model(FIXTURES / "regressor-v2"), expected)
    pd.testing.assert_frame_equal(found, expected[found.columns], rtol=1e-3, atol=1e-3)


def test_the_wine_model_tells_red_from_white():
    model = uc.load_model("wine")
    white, red = (uc.score(model, public_data(f"winequality_{x}.csv")) for x in ("white", "red"))
    truth = [0] * len(white) + [1] * len(red)
    assert roc_auc_score(truth, [*white["ood_score"], *red["ood_score"]]) > 0.891
