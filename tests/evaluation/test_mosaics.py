import numpy as np
import pandas as pd
import pytest

from tests.helpers import encode, public_data
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.inputs.image import to_bytes
from uncertainty_core.tasks.classification.mosaics import TILE, Mosaic, judged


def tiled(*values):
    return np.kron(np.reshape(values, (2, 2)), np.ones((TILE, TILE)))


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("belief", (1, 6, 3, 0), [1, 0.6]),
        ("belief", (1, 3, 6, 0), [0, 0.3]),
        ("belief", (0, 0, 0, 0), [0.25, 0.25]),
        ("vacuity", (1, 2, 1, 1), [1]),
        ("dissonance", (0, 0, 0, 0), [0.25]),
    ],
)
def test_a_map_is_judged_by_its_tile_and_an_empty_one_scores_chance(name, values, expected):
    assert list(judged(Mosaic(None, name, 1), tiled(*values)).values()) == pytest.approx(expected)


def test_the_command_prints_chance_and_a_control_beside_the_method(run, tmp_path, hub_weights):
    photos, foreign = tmp_path / "photos", public_data("emnist_letters.npz")
    for number, item in enumerate(
        read_dataset(public_data("imagenette.tar.xz")).part("test").items[::30]
    ):
        (photos / item.label).mkdir(parents=True, exist_ok=True)
        (photos / item.label / f"{number}.png").write_bytes(encode(to_bytes(item.read().pixels)))
    flags = "--method", "local", "--mosaics", 12, "--foreign", foreign, "--out", tmp_path / "a.csv"
    code, out, _ = run("evaluate", "mosaics", photos, "--model", "imagenette", *flags)
    assert code == 0
    assert all(word in out for word in ("Local opinions", "Edges alone", "Chance", "emnist"))
    table = pd.read_csv(tmp_path / "a.csv").set_index(["test", "method"])["value"]
    share = table["Named class: share of its map there"]
    assert share["Local opinions"] > 0.6 > 0.4 > share["Edges alone"]


def test_too_few_classes_get_one_line(run, trained_bundle, shapes_folder):
    code, _, err = run("evaluate", "mosaics", shapes_folder, "--model", trained_bundle)
    assert code == 2
    assert "five classes" in err.splitlines()[-1]
