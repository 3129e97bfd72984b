"""Ensembles and Monte Carlo dropout."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import uncertainty_core as uc
from tests.helpers import SHAPES, pooled_network, shapes
from uncertainty_core.evidence import opinion
from uncertainty_core.evidence.members import MemberAgreement

pytestmark = pytest.mark.filterwarnings("ignore::uncertainty_core.errors.DoubtmapWarning")
FORM = {"output": "logits", "size": 16, "classes": SHAPES}
IMAGES, LABELS = shapes(20)
X = torch.from_numpy(IMAGES)[:, None] / 255


def with_dropout():
    *body, last = pooled_network()
    return nn.Sequential(*body, nn.Dropout(0.3), last)


def made(build, seed):
    torch.manual_seed(seed)
    network = build().eval()
    network[-1].weight.data *= 60
    return network


def probabilities(model, images=IMAGES):
    return uc.score(model, images, by_class=True).filter(like="probability_").to_numpy()


@pytest.fixture(scope="module")
def members():
    return [made(pooled_network, seed) for seed in range(3)]


@given(st.integers(0, 1000), st.integers(2, 5), st.integers(2, 6))
def test_vacuity_is_the_mass_on_which_members_differ(seed, count, classes):
    logits = 3 * torch.randn(count, classes, generator=torch.Generator().manual_seed(seed)).double()
    readout, shares = MemberAgreement(classes=classes), logits.softmax(1)
    evidence = readout.evidence(torch.cat([logits.mean(0), *logits])[None])
    assert opinion.vacuity(evidence).item() == pytest.approx(
        1 - shares.amin(0).sum().item(), abs=1e-5
    )
    np.testing.assert_allclose(readout.probability(evidence)[0], shares.mean(0), atol=1e-9)


def test_shared_ambiguity_is_dissonance_and_disagreement_is_vacuity():
    def opinion_of(*rows):
        readout, scores = MemberAgreement(classes=3), torch.tensor([[0.0] * 3, *rows]).double()
        return readout.opinions(readout.evidence(scores.view(1, -1)))[0]

    torn, split = opinion_of([9, 9, 0], [9, 9, 0]), opinion_of([9, 0, 0], [0, 9, 0])
    assert (torn.dissonance, torn.vacuity) == pytest.approx((1, 0), abs=0.01)
    assert (split.dissonance, split.vacuity) == pytest.approx((0, 1), abs=0.01)


@pytest.mark.parametrize("data", [None, (IMAGES, LABELS)])
def test_an_ensembles_probability_is_its_members_mean(members, data):
    expected = torch.stack([each(X).softmax(1) for each in members]).mean(0).detach()
    np.testing.assert_allclose(probabilities(uc.wrap(members, data, **FORM)), expected, atol=1e-5)


@pytest.mark.parametrize("method", ["local", "fullgrad", "ig", "shap", "gradcam"])
@pytest.mark.parametrize("kind", ["ensemble", "dropout"])
def test_every_method_maps_the_opinion_that_scoring_gives(members, kind, method):
    own = members if kind == "ensemble" else made(with_dropout, 0)
    model = uc.wrap(own, dropout=5 if kind == "dropout" else None, **FORM)
    result = uc.explain(model, IMAGES[0], method, samples=8)
    assert result.opinion.vacuity == pytest.approx(uc.score(model, IMAGES)["vacuity"][0], abs=1e-4)
    assert 0.01 < result.opinion.vacuity < 1
    assert np.ptp(result.maps.belief) > 0


def test_dropout_is_seeded_and_leaves_the_network_and_the_callers_seed_alone():
    network = made(with_dropout, 0)
    model, state = uc.wrap(network, dropout=8, **FORM), torch.get_rng_state()
    np.testing.assert_allclose(probabilities(model)[7], probabilities(model, IMAGES[7:8])[0], 1e-4)
    assert torch.equal(state, torch.get_rng_state())
    assert not any(each.training for each in (*network.modules(), *model.network.modules()))


def test_what_cannot_differ_or_does_not_match_is_refused(members):
    with pytest.raises(uc.InputError, match="no dropout"):
        uc.wrap(members[0], dropout=10, **FORM)
    with pytest.raises(uc.InputError, match="Network 2 differs"):
        uc.wrap([members[0], nn.Sequential(members[1], nn.Linear(3, 4))], output="logits", size=16)


@pytest.mark.parametrize("dropout", [None, 4])
def test_both_are_saved_and_work_on_the_command_line(dropout, tmp_path, shapes_folder, run):
    networks = [made(with_dropout, seed) for seed in range(1 if dropout else 2)]
    model = uc.wrap(networks, (IMAGES, LABELS), dropout=dropout, **FORM)
    model.save(tmp_path / "own")
    loaded = uc.load_model(tmp_path / "own", factory=with_dropout)
    np.testing.assert_allclose(probabilities(loaded), probabilities(model), atol=1e-6)
    flags = "--model", tmp_path / "own", "--model-factory", f"{__name__}:with_dropout"
    code, out, _ = run("explain", shapes_folder / "bar" / "0.png", *flags, "--out", tmp_path)
    assert (code, "model" in out) == (0, True)


def test_every_experiment_takes_an_ensemble(members, tmp_path):
    model, image = uc.wrap(members, (IMAGES, LABELS), **FORM), IMAGES[0]
    for change in ("rotation", "attack"):
        assert uc.sweep(model, image, change, frames=3).table["vacuity"].nunique() > 1
    for each in (uc.deletion_curves, uc.latent_view, uc.region_map):
        each(model, image).export(tmp_path / "figure.png", dpi=50)
    assert uc.conflict_map(model, image).shape == (16, 16)


@pytest.mark.parametrize("data", [None, IMAGES])
def test_segmenters_are_vacuous_where_they_differ(data):
    def bright_above(level):
        network = nn.Sequential(nn.Conv2d(1, 1, 1), nn.ReLU(), nn.Conv2d(1, 2, 1))
        network[0].weight.data, network[0].bias.data = torch.ones(1, 1, 1, 1), torch.zeros(1)
        network[2].weight.data = torch.tensor([0, 60.0]).view(2, 1, 1, 1)
        network[2].bias.data = torch.tensor([0, -60 * level])
        return network

    model = uc.wrap(
        [bright_above(0.3), bright_above(0.7)], data, size=16, classes=["dark", "bright"]
    )
    image = np.repeat(np.float32([0, 0, 0.5, 1]), 4) * np.ones((16, 1), "f4")
    result = uc.explain(model, image, adjusted_maps=False)
    np.testing.assert_allclose(result.maps.vacuity[8, [2, 10, 14]], [0, 1, 0], atol=0.02)
    assert result.maps["classes"][8, [2, 14]].tolist() == [0, 1]
    assert np.isfinite(uc.explain(model, image, "ig").maps.belief).all()
