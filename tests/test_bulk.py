"""Data as people have it, many images at once, methods of one's own, and their figures."""

import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from captum.attr import IntegratedGradients
from matplotlib.figure import Figure
from torch.utils.data import DataLoader, Subset, TensorDataset

import uncertainty_core as uc
from tests.helpers import SAMPLES
from tests.test_own_networks import FORMAT, IMAGES, LABELS, logits_model, small
from uncertainty_core.api.reproduce import reproduce
from uncertainty_core.figures.storage.archive import read_archive
from uncertainty_core.progress import silent

pytestmark = pytest.mark.filterwarnings("ignore:.*(no ordinary images|held out for calibration)")
DIGITS = [*sorted(SAMPLES.glob("ambiguous-*.png")), *sorted(SAMPLES.glob("digit-*.png"))]
PICTURES = torch.from_numpy(IMAGES).permute(0, 3, 1, 2) / 255
NORMALISED = (PICTURES - 0.5) / 0.25
PAIRS = TensorDataset(NORMALISED, torch.from_numpy(LABELS))


@pytest.mark.parametrize(
    "data",
    [
        PAIRS,
        DataLoader(PAIRS, 5),
        (NORMALISED.clone().requires_grad_(), torch.from_numpy(LABELS)),
        list(DataLoader(PAIRS, 7)),
        DataLoader([{"pixel_values": x, "labels": y} for x, y in PAIRS], 5),
    ],
    ids=["dataset", "loader", "tensors", "batches", "dicts"],
)
def test_preprocessed_data_in_any_form_gives_the_model_that_the_pictures_do(data):
    plain, model = (
        logits_model(small(), (IMAGES, LABELS)),
        logits_model(small(), data, preprocessed=True),
    )
    expected = uc.score(plain, IMAGES).drop(columns=["p_value", "unfamiliar"])
    found = uc.score(model, data, preprocessed=True)[expected.columns]
    pd.testing.assert_frame_equal(found, expected, atol=1e-3)


def test_a_loader_keeps_the_class_names_and_order_of_its_set():
    pairs = TensorDataset(PICTURES, torch.from_numpy(LABELS))
    pairs.classes = ["zebra", "ant", "moth"]
    loader = DataLoader(Subset(pairs, range(30)), 4)
    assert logits_model(small(), loader).classes == ("zebra", "ant", "moth")
    assert uc.adapt(small(), loader, epochs=1, **FORMAT).classes == ("zebra", "ant", "moth")


@pytest.mark.parametrize(
    "change", [lambda x: x[None], lambda x: x.clone().requires_grad_(), torch.Tensor.bfloat16]
)
def test_the_network_gets_the_tensor_that_was_passed(change):
    model = logits_model(small())
    for tensor, preprocessed in ((NORMALISED[0], True), (PICTURES[0], False)):
        result = uc.explain(model, change(tensor), preprocessed=preprocessed)
        np.testing.assert_allclose(result.image.pixels, IMAGES[0] / 255, atol=0.005)


def test_normalised_data_that_is_not_declared_or_not_of_that_mean_is_refused():
    with pytest.raises(uc.InputError, match="preprocessed=True"):
        logits_model(small(), DataLoader(PAIRS, 5))
    with pytest.raises(uc.InputError, match="preprocessed=True"):
        uc.explain(logits_model(small()), NORMALISED[0])
    with pytest.raises(uc.InputError, match="mean= and std="):
        uc.wrap(small(), PAIRS, output="logits", preprocessed=True)


def test_score_can_add_each_classs_evidence_and_probability(mnist):
    row, opinion = uc.score(mnist, DIGITS[:1], by_class=True), uc.explain(mnist, DIGITS[0]).opinion
    np.testing.assert_allclose(row.filter(like="evidence_").iloc[0], opinion.evidence, rtol=1e-4)
    assert row["probability_4"][0] == pytest.approx(opinion.probability[4], rel=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"method": "gradcam", "versus": 8}, {"method": "ig", "steps": 4, "target": 1}]
)
def test_many_at_once_equal_one_by_one(mnist, options):
    for many, digit in zip(uc.explain_many(mnist, iter(DIGITS), **options), DIGITS, strict=True):
        one = uc.explain(mnist, digit, **options)
        assert (many.label, list(many.maps)) == (one.label, list(one.maps))
        assert many.latent.p_value == pytest.approx(one.latent.p_value, abs=1e-3)
        for name in one.maps:
            np.testing.assert_allclose(many.maps[name], one.maps[name], atol=1e-4)
    assert uc.explain_many(mnist, []) == []


def test_an_unknown_option_is_named(mnist):
    with pytest.raises(uc.InputError, match="stepz"):
        uc.explain_many(mnist, DIGITS, stepz=3)


def captums(network, x, index):
    return IntegratedGradients(network).attribute(x, torch.zeros_like(x), index, n_steps=32)


def test_an_own_function_gets_every_map_that_the_same_method_of_ours_does(mnist):
    own, ours = (uc.explain(mnist, DIGITS[0], method, versus=9) for method in (captums, "ig"))
    for name in ("belief", "vacuity", "dissonance", "contrast"):
        np.testing.assert_allclose(own.maps[name], ours.maps[name], atol=1e-4)
    assert all(weight.grad is None for weight in mnist.network.parameters())


def test_an_own_function_may_call_the_library_and_is_never_recalled(mnist):
    calls = []

    def mine(network, x, index):
        calls.append(index)
        return uc.fullgrad(network, x, [index])[0]

    first, _ = (uc.explain(mnist, DIGITS[-1], mine) for _ in range(2))
    np.testing.assert_allclose(
        first.maps.belief, uc.explain(mnist, DIGITS[-1]).maps.belief, atol=1e-5
    )
    assert len(calls) == 2 * len(first.maps.by_class)


@pytest.mark.parametrize(
    ("returned", "cause"),
    [(None, "NoneType"), (np.ones((5, 28, 28)), "shape"), (np.full((28, 28), np.nan), "NaN")],
)
def test_what_is_no_map_is_refused(mnist, returned, cause):
    with pytest.raises(uc.InputError, match=cause):
        uc.explain(mnist, DIGITS[0], lambda *_: returned)


def test_deletion_puts_all_methods_on_the_same_axes_with_one_legend(mnist):
    methods = ["fullgrad", captums, lambda _n, x, _k: x, lambda _n, x, _k: -x]
    curves = uc.deletion_curves(mnist, DIGITS[0], methods)
    belief = curves.table.query("map == 'belief'").set_index("order")["AOPC MoRF"]
    assert list(belief.index[:4]) == ["FullGrad", "captums", "own", "own_4"]
    figure = curves.figure()
    (legend,) = filter(None, (axes.get_legend() for axes in figure.axes))
    assert f"captums: belief AOPC {belief['captums']:.2f}" in legend.get_texts()[1].get_text()
    assert sum(axes.axison for axes in figure.axes) == 3
    assert figure.get_size_inches()[1] < 7


def test_a_figure_by_an_own_function_is_exported_and_redrawn(mnist, tmp_path):
    result = uc.explain(mnist, DIGITS[0], captums)
    result.save(tmp_path / "saved")
    assert '"own-captums"' in (tmp_path / "saved" / "manifest.json").read_text()
    result.export(tmp_path / "figure.zip")
    with pytest.warns(UserWarning, match="function of your own"):
        again = reproduce(
            read_archive(tmp_path / "figure.zip"), [], [], torch.device("cpu"), silent
        )
    assert again.outcome.startswith("Redrawn")


def test_a_grid_has_a_row_for_each_result_and_can_be_computed_again(mnist, tmp_path):
    results = uc.explain_many(mnist, DIGITS[:3])
    grid = uc.grid(results, maps=["belief", "vacuity"], labels=["a", "b", "c"])
    pictures = [x for axes in grid.figure().axes for x in axes.images if x.get_size() == (28, 28)]
    assert len(pictures) == 9
    np.testing.assert_array_equal(grid.arrays["row3_column1_vacuity"], results[2].maps.vacuity)
    grid.export(tmp_path / "grid.zip")
    with warnings.catch_warnings(action="error"):
        again = reproduce(read_archive(tmp_path / "grid.zip"), [], [], torch.device("cpu"), silent)
    np.testing.assert_allclose(
        again.arrays["row2_column1_belief"], results[1].maps.belief, atol=1e-4
    )
    with pytest.raises(uc.InputError, match="made from"):
        grid.export(DIGITS[1])
    with pytest.raises(uc.InputError, match='no map "contrast"'):
        uc.grid(results, maps=["contrast"])


def test_a_map_is_drawn_on_the_users_axes_and_on_the_original():
    result, figure = uc.explain(logits_model(small()), IMAGES[0].repeat(3, 1)), Figure()
    first, second = figure.subplots(1, 2)
    drawn = result.plot("vacuity", first, colours="viridis")
    np.testing.assert_array_equal(drawn.get_array(), result.maps.vacuity)
    assert (drawn.axes, drawn.get_clim(), drawn.get_cmap().name) == (first, (0, 1), "viridis")
    assert result.plot("belief", second, original=True).get_size() == (16, 48)
    for whole in (result.figure(original=True), uc.grid([result], original=True).figure()):
        assert sum(x.get_size() == (16, 48) for axes in whole.axes for x in axes.images) >= 4


def test_a_dataset_is_read_to_its_length_and_mean_may_be_a_number_or_a_tensor():
    class Endless(torch.utils.data.Dataset):
        def __len__(self):
            return 6

        def __getitem__(self, index):
            return PAIRS[index % 48]

    model = logits_model(small(), Endless(), preprocessed=True, mean=0.5, std=torch.full([3], 0.25))
    assert len(uc.score(model, Endless(), preprocessed=True)) == 6


def test_the_columns_of_a_comparison_are_headed_by_what_differs(mnist):
    layers = "stage1", "stage2"
    row = [uc.explain(mnist, DIGITS[0], "gradcam", layer=name) for name in layers]
    grid = uc.grid([[*row, uc.explain(mnist, DIGITS[0])]], maps=["belief"])
    titles = [panel.subtitle for panel in grid._result_figure().blocks[0].panels]
    assert titles == ["", *(f"Grad-CAM at {name}" for name in layers), "FullGrad"]
    assert grid.table["method"].tolist() == ["Grad-CAM", "Grad-CAM", "FullGrad"]


def test_every_panel_lies_on_the_original_and_the_caption_keeps_the_caveats():
    result = uc.explain(logits_model(small()), IMAGES[0].repeat(3, 1))
    figure = result._result_figure(original=True)
    panels = [x for block in figure.blocks for x in getattr(block, "panels", ())]
    assert len(panels) > 4
    assert {x.image.shape[:2] for x in panels} == {(16, 48)}
    assert "softmax network" in figure.caption
    assert "rough" in figure.caption
    assert len(repr(result)) < 600


def test_another_networks_factory_is_noticed(tmp_path):
    class Other(torch.nn.Sequential):
        pass

    logits_model(small()).save(tmp_path / "model")
    with pytest.warns(UserWarning, match="builds Other, but .* from Sequential"):
        uc.load_model(tmp_path / "model", factory=lambda: Other(*small()))
    with pytest.raises(uc.InputError, match="function that builds it"):
        uc.load_model(tmp_path / "model", factory=small())


def test_labels_do_not_make_a_network_that_ends_in_a_softmax_evidential():
    network = torch.nn.Sequential(*small(), torch.nn.LogSoftmax(1))
    with pytest.warns(UserWarning, match="its logits are read before that"):
        model = uc.wrap(network, (IMAGES, LABELS), **FORMAT)
    assert uc.score(model, IMAGES)["vacuity"].median() < 0.3
