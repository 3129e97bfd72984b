"""An ordinary network's probabilities stay its own, however it gives them."""

import warnings

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from torch import nn

import uncertainty_core as uc
from tests.test_own_networks import FORMAT, IMAGES, LABELS, Then, small
from uncertainty_core.evaluation.plan import Plan
from uncertainty_core.evidence import opinion
from uncertainty_core.evidence.readout import Softmax
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.tasks.classification.evaluate import evaluate

pytestmark = pytest.mark.filterwarnings("ignore:.*(no ordinary images|held out for calibration)")
WAYS = {
    "softmax": lambda z: z.softmax(1),
    "mean of softmaxes": lambda z: (z.softmax(1) + (2 * z.flip(1)).softmax(1)) / 2,
    "exp of log-softmax": lambda z: z.log_softmax(1).exp(),
    "by hand": lambda z: z.exp() / z.exp().sum(1, keepdim=True),
    "half": lambda z: ((z.softmax(1) + (2 * z).softmax(1)) / 2).half(),
    "bfloat16 and back": lambda z: z.softmax(1).bfloat16().float(),
    "zeros": lambda z: nn.functional.normalize(z - z.amin(1, keepdim=True), p=1),
    "sigmoid": lambda z: z[:, 0].sigmoid(),
    "sigmoid by hand": lambda z: 1 / (1 + (-z[:, :1]).exp()),
    "mean of sigmoids": lambda z: z.sigmoid().mean(1),
}


def reported(model, images=IMAGES[:4]):
    return uc.score(model, images, by_class=True).filter(like="probability_").to_numpy()


def own(network, model, images=IMAGES[:4]):
    values = network(torch.cat([model.preprocess(each) for each in images]))
    values = values.detach().double().numpy().reshape(len(images), -1)
    return np.hstack([1 - values, values]) if values.shape[1] == 1 else values


@given(st.lists(st.floats(1e-6, 1e6), min_size=2, max_size=9), st.floats(1e-5, 1))
def test_clear_spreads_evenly_just_the_belief_that_it_takes(values, scale):
    evidence, shares = torch.tensor(values, dtype=torch.float64), np.array(values) / sum(values)
    np.testing.assert_allclose(opinion.own_probability(evidence), shares)
    kept, before = opinion.belief(evidence * scale), opinion.belief(evidence)
    expected = kept + opinion.vacuity(evidence) * torch.tensor(shares) + (before - kept).mean()
    np.testing.assert_allclose(opinion.own_probability(evidence, scale), expected, atol=1e-12)


@pytest.mark.parametrize("output", [None, "logits", "probabilities"])
@pytest.mark.parametrize("way", WAYS)
def test_probabilities_come_back_as_they_were_made(way, output):
    network = Then(WAYS[way])
    with warnings.catch_warnings(record=True, action="always") as said:
        model = uc.wrap(network, output=output, **FORMAT)
    guesses = [x for x in said if "probabilities" in str(x.message)]
    assert len(guesses) == (output != "probabilities")
    tolerance = 4e-3 if way in ("half", "bfloat16 and back") else 1e-5
    np.testing.assert_allclose(reported(model), own(network, model), atol=tolerance)


@pytest.mark.parametrize("way", ["mean of softmaxes", "half", "zeros", "sigmoid by hand"])
@pytest.mark.filterwarnings("ignore:.*(not complete|not linear)")
def test_such_a_model_has_maps_and_comes_back_from_its_bundle(way, tmp_path):
    model = uc.wrap(Then(WAYS[way]), list(IMAGES), output="probabilities", **FORMAT)
    model.save(tmp_path / "own")
    again = uc.load_model(tmp_path / "own", factory=lambda: Then(WAYS[way]))
    assert again.digest == model.digest
    for method in ("fullgrad", "local", "ig", "gradcam"):
        result = uc.explain(again, IMAGES[0], method)
        np.testing.assert_allclose(result.opinion.probability, reported(model)[0], atol=1e-3)
        assert np.isfinite(result.maps.vacuity).all()
    assert uc.explain(again, IMAGES[0], "fullgrad").maps.belief.any()


def test_the_last_of_several_sure_members_is_not_taken_for_the_ensemble():
    def vote(z):
        sure = torch.tensor([200.0, 0, 0])
        return ((sure + z).softmax(1) + (sure + z).softmax(1)) / 2

    model = uc.wrap(Then(vote), output="probabilities", **FORMAT)
    assert model.spec.architecture.returns == "probabilities"


def test_a_single_logit_that_happens_to_lie_between_0_and_1_is_a_logit():
    network = Then(lambda z: z[:, 0] / 100 + 0.5)
    model = uc.wrap(network, output="logits", **FORMAT)
    logits = own(network, model)[:, 1]
    assert ((logits > 0) & (logits < 1)).all()
    np.testing.assert_allclose(reported(model)[:, 1], 1 / (1 + np.exp(-logits)), atol=1e-6)


def test_log_probabilities_keep_a_vacuity_that_depends_on_the_image():
    network = Then(lambda z: WAYS["mean of softmaxes"](z).log())
    model = uc.wrap(network, output="logits", **FORMAT)
    np.testing.assert_allclose(reported(model), np.exp(own(network, model)), atol=1e-5)
    assert uc.score(model, [IMAGES[0], 0 * IMAGES[0]]).vacuity.std() > 1e-3


@pytest.mark.parametrize("step", [lambda z: z, torch.sigmoid, lambda z: 100 * z.softmax(1)])
def test_what_is_no_shares_of_1_is_refused_as_probabilities(step):
    with pytest.raises(uc.InputError, match="shares of 1"):
        uc.wrap(Then(step), output="probabilities", **FORMAT)


@pytest.mark.parametrize(
    ("step", "guess"),
    [
        (lambda z: z - 5, "for the logits"),
        (WAYS["by hand"], "for probabilities"),
        (nn.Softplus(), "for evidence"),
    ],
)
def test_with_labels_each_guess_is_said_and_none_is_softplus(step, guess):
    with pytest.warns(UserWarning, match=guess):
        model = uc.wrap(Then(step), (IMAGES, LABELS), **FORMAT)
    logits = own(small(), model)
    if guess == "for evidence":
        evidence = uc.score(model, IMAGES[:4], by_class=True).filter(like="evidence_")
        np.testing.assert_allclose(evidence, np.logaddexp(0, logits), atol=1e-5)
    else:
        expected = softmax(logits / model.spec.softmax.temperature, 1)
        np.testing.assert_allclose(reported(model), expected, atol=1e-5)


def test_labels_without_a_mistake_fit_no_temperature():
    logits = 3 * torch.eye(4)
    assert Softmax.fit(logits, torch.arange(4), logits).temperature == 1


def test_logits_far_below_the_usual_ones_keep_their_shares():
    reading = Softmax.fit(torch.eye(2), None, torch.eye(2))
    evidence = reading.evidence(torch.tensor([-5000.0, -5001], dtype=torch.float64))
    np.testing.assert_allclose(opinion.own_probability(evidence), softmax([1, 0]))


def test_the_card_and_the_evaluation_give_a_softmax_its_own_figures_and_name():
    random, labels = np.random.default_rng(0), np.arange(400) % 8
    images = 0.3 + 0.09 * random.standard_normal((400, 8, 8)) + 0.125 * np.eye(8)[labels, :, None]
    images = images.clip(0, 1).astype("f4")
    network = nn.Sequential(nn.Conv2d(1, 1, 1), nn.Flatten(), nn.Linear(64, 8, bias=False))
    nn.init.ones_(network[0].weight)
    network[2].weight.data = 15 * torch.eye(8).repeat_interleave(8, 1)
    model = uc.wrap(network, (images, labels), output="logits", size=8, mean=0.0, std=1.0)
    shares = softmax(15 * images.sum(2, dtype="f8") / model.spec.softmax.temperature, 1)
    gaps, bins = shares.max(1) - (shares.argmax(1) == labels), (15 * shares.max(1)).astype(int)
    card = {x.name: x.value for x in model.spec.measures}
    error = np.abs(np.bincount(bins, gaps)).sum() / 400
    assert card["Calibration error before CLEAR"] == pytest.approx(error, abs=1e-4)

    same = read_dataset((images[[0] * 20], labels[[0] * 20]))
    table = evaluate(model, same, [read_dataset(list(1 - images[:20]))], Plan()).summary()
    rows = table.dropna(subset="NLL").set_index("method")
    assert list(rows.index) == ["Softmax", "C-EDL", "CLEAR default"]
    assert rows["NLL"]["Softmax"] == pytest.approx(-np.log(shares[0, 0]), rel=1e-3)
