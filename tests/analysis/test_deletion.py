import numpy as np
import pandas as pd
import pytest
import torch

import uncertainty_core as uc
from tests.helpers import public_data
from uncertainty_core.analysis.deletion import Curves, deletion_curves
from uncertainty_core.evidence.readout import Evidential
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.tasks.classification.deletion_study import _standard_error, deletion_study


def test_the_curves_equal_removing_pixels_one_image_at_a_time(mnist, torn):
    values = np.random.default_rng(0).random((28, 28), np.float32)
    (curves,) = deletion_curves(mnist, torn, [values])
    label, order = uc.explain(mnist, torn).opinion.belief.argmax(), np.argsort(-values.ravel())
    for side, (direction, pixels) in enumerate({"MoRF": order, "LeRF": order[::-1]}.items()):
        for step in (0, 1, 2, 7, 19, 20):
            image = torn.pixels.copy()
            image.flat[pixels[: round(784 * step / 20)]] = 0
            np.testing.assert_array_equal(curves.picture(torn, (0,), direction, step), image)
            opinion = uc.explain(mnist, image).opinion
            found = [curves.of(name)[side, step] for name in ("belief", "vacuity", "dissonance")]
            expected = [opinion.belief[label], 1 - opinion.vacuity, opinion.dissonance]
            assert found == pytest.approx(expected, abs=1e-4)


def test_areas_of_a_straight_fall_and_a_flat_line():
    beliefs = torch.stack([torch.linspace(0.8, 0, 21), torch.full((21,), 0.8)]).double()
    evidence = torch.stack([2 * beliefs / (1 - beliefs), 0 * beliefs], dim=-1)
    expected = {"AOPC MoRF": 0.4, "AOPC LeRF": 0, "ΔAOPC": 0.4}
    expected |= {"AUPC MoRF": 0.4, "AUPC LeRF": 0.8, "ΔAUPC": -0.4}
    assert Curves(np.zeros((1, 1), int), evidence, Evidential(activation="exp")).areas(
        "belief"
    ) == pytest.approx(expected, abs=1e-6)


def test_ties_are_broken_by_the_seed_and_not_by_position(mnist, torn):
    flat = [np.zeros((28, 28), np.float32)]
    first, again, other = (deletion_curves(mnist, torn, flat, seed)[0].ranks for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert abs(np.corrcoef(first.ravel(), np.arange(784))[0, 1]) < 0.15


def test_both_controls_are_drawn_and_a_blank_dissonance_map_is_left_out(mnist, torn, seven):
    table = uc.deletion_curves(mnist, seven).table
    assert set(table["map"]) == {"belief", "vacuity"}
    assert set(table["order"]) == {"FullGrad", "Random order", "Brightness alone"}
    assert "dissonance" in set(uc.deletion_curves(mnist, torn).table["map"])


def test_on_mnist_every_method_has_the_papers_signs_and_the_best_beats_the_ink(mnist):
    data = read_dataset(public_data("mnist.npz")).part("test")
    table = deletion_study(mnist, data.of(data.items[:200]), ["fullgrad", "ig", "shap"], 3)
    gaps = table.pivot(index="order", columns="map", values="ΔAOPC")
    methods = gaps.loc[["FullGrad", "Integrated Gradients", "SHAP"]]
    assert (methods["belief"] > 0.5).all()
    assert (methods["vacuity"] < -0.2).all()
    assert methods["belief"].max() > max(0.8, gaps["belief"]["Brightness alone"])
    assert abs(gaps["belief"]["Random order"]) < 0.05
    assert set(table.query("map == 'belief'")["images"]) == {30}


def test_a_subjects_images_count_as_one_in_the_standard_error():
    values = pd.Series([1.0, 2, 6])
    alone = _standard_error(values, pd.Series(list("abc")))
    assert alone == pytest.approx(values.sem())
    assert _standard_error(values.repeat(9), pd.Series(list("abc")).repeat(9)) == pytest.approx(
        alone
    )


def test_the_command_writes_a_table_and_refuses_foreign_labels(
    run, bundle, shapes_folder, tmp_path
):
    command = ["evaluate", "deletion", shapes_folder, "--per-class", 2, "--method", "fullgrad"]
    code, out, _ = run(*command, "--model", bundle, "--out", tmp_path / "areas.csv")
    table = pd.read_csv(tmp_path / "areas.csv")
    assert (code, table["images"][0]) == (0, 6)
    assert f"{table['ΔAOPC'][0]:+.3f} ± {table['ΔAOPC SE'][0]:.3f}" in out
    code, _, err = run(*command, "--model", "mnist")
    assert (code, "labelled with its classes" in err) == (2, True)
