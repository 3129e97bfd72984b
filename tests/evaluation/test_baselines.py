"""The usual OOD baselines against pytorch-ood's, and further rows from Python."""

import numpy as np
import pytest
import torch
from pytorch_ood import detector as peer
from torch.nn.functional import nll_loss

import uncertainty_core as uc
from tests.helpers import SHAPES, pooled_network, shapes
from uncertainty_core.evaluation.baselines import BASELINES, NEIGHBOURS

pytestmark = pytest.mark.filterwarnings("ignore::uncertainty_core.errors.DoubtmapWarning")
NOISE = np.random.default_rng(0).integers(0, 256, (40, 16, 16), np.uint8)


@pytest.fixture(scope="module")
def cases():
    """Logits, features and labels to fit on; and other logits and features."""
    torch.manual_seed(0)
    labels, centres = torch.arange(400) % 4, torch.randn(4, 6).double()
    features = centres[labels] + torch.randn(400, 6) * torch.linspace(0.5, 2, 6)
    logits = 3 * features @ centres.T
    return (logits[:300], features[:300], labels[:300]), (logits[300:], features[300:])


def ours(name, cases):
    baseline = BASELINES[name]
    return (baseline.detector or baseline.fit(*cases[0]))(*cases[1])[1]


@pytest.mark.parametrize(("name", "kind"), [("softmax", "MaxSoftmax"), ("energy", "EnergyBased")])
def test_scores_of_logits_equal_the_peers(cases, name, kind):
    expected = getattr(peer, kind)(None).predict_logits(cases[1][0])
    np.testing.assert_allclose(ours(name, cases), expected, atol=1e-9)


def test_the_temperature_fits_at_least_as_well_as_the_peers(cases):
    logits, features, labels = cases[0]
    other = peer.TemperatureScaling(None).fit_logits(logits.float(), labels)
    shares = BASELINES["temperature"].fit(*cases[0])(logits, features)[0]
    own, theirs = (nll_loss(x.log(), labels) for x in (shares, (logits / other.t).softmax(1)))
    assert own <= theirs < nll_loss(logits.log_softmax(1), labels)


def test_mahalanobis_is_the_peers_but_for_a_factor(cases):
    other = peer.Mahalanobis(None).fit_features(cases[0][1].float(), cases[0][2])
    ratios = ours("mahalanobis", cases) / other.predict_features(cases[1][1].float())
    assert ratios.max() / ratios.min() == pytest.approx(1, abs=1e-3)


def test_knn_is_the_peers_on_unit_vectors(cases):
    known, new = (torch.nn.functional.normalize(each[1]) for each in cases)
    other = peer.KNN(None, k=NEIGHBOURS).fit_features(known, cases[0][2])
    np.testing.assert_allclose(ours("knn", cases), other.predict_features(new).flatten(), atol=1e-6)


def brightness(network, x):
    return x.mean((1, 2, 3))


def test_baselines_an_ensemble_and_an_own_score_are_rows_of_one_table(trained_bundle, tmp_path):
    model = uc.load_model(trained_bundle)
    ensemble = uc.wrap(
        [model.network] * 2,
        output="logits",
        size=model.spec.preprocessing.size,
        classes=model.classes,
        mean=model.spec.preprocessing.mean,
        std=model.spec.preprocessing.std,
    )
    rivals = [*BASELINES, "clear-default", ensemble, brightness]
    found = uc.evaluate_ood(model, shapes(40, seed=5), {"noise_1": NOISE}, rivals)
    own, foreign = (x.set_index("method") for _, x in found.table.groupby("set", sort=False))
    titles = [*(x.title for x in BASELINES.values()), "CLEAR default", ensemble.name, "brightness"]
    assert own.index.tolist() == titles
    assert own["accuracy"].min() > 0.9
    assert foreign["AUROC"][["Mahalanobis", "brightness"]].min() > 0.99
    assert foreign["ID coverage"][["Mahalanobis", "kNN"]].min() > 0.7  # no threshold is in sample

    found.export(tmp_path / "table.tex")
    latex = (tmp_path / "table.tex").read_text()
    assert r"\begin{tabular}{llrrrr}" in latex
    assert r"brightness & $1.000{\scriptstyle\pm0.000}$" in latex
    assert latex.count(r"noise\_1") == 1


def test_the_command_takes_a_bundle_and_a_function(run, trained_bundle, shapes_folder, tmp_path):
    np.savez(tmp_path / "noise.npz", x_test=NOISE, y_test=np.zeros(40, int))
    sets = "--id", shapes_folder, "--ood", tmp_path / "noise.npz", "--model", trained_bundle
    rivals = [f"--rival={x}" for x in ("knn", trained_bundle, f"{__name__}:brightness")]
    code, out, _ = run("evaluate", "ood", *sets, *rivals)
    assert (code, [out.count(x) for x in ("kNN", "shapes-model", "brightness")]) == (0, [2, 2, 2])


@pytest.mark.parametrize(
    ("rival", "cause"),
    [
        (lambda network, x: x.mean(), "gave 1 numbers for"),
        (lambda network, x: "high", "returned a str"),
        (pooled_network(), "is no rival"),
        ("mnist", "rivals"),
    ],
)
def test_a_bad_rival_is_named(trained_bundle, rival, cause):
    with pytest.raises(uc.InputError, match=cause):
        uc.evaluate_ood(uc.load_model(trained_bundle), shapes(10), NOISE, [rival])


def test_a_model_of_other_classes_is_no_rival(trained_bundle, mnist):
    with pytest.raises(uc.InputError, match=f"same classes: {SHAPES[0]}"):
        uc.evaluate_ood(uc.load_model(trained_bundle), shapes(10), NOISE, [mnist])


def test_the_deletion_table_comes_to_python_and_fits_a_page(trained_bundle, tmp_path):
    found = uc.evaluate_deletion(uc.load_model(trained_bundle), shapes(4, 5), "ig", per_class=2)
    row = found.table.iloc[0]
    found.export(tmp_path / "table.tex"), found.export(tmp_path / "figure.png", dpi=50)
    latex = (tmp_path / "table.tex").read_text()
    assert r"\begin{tabular}{llrrrr}" in latex
    assert rf"${row['ΔAOPC']:.3f}{{\scriptstyle\pm{row['ΔAOPC SE']:.3f}}}$" in latex
