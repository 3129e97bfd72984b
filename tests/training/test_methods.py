import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import uncertainty_core as uc
from tests.helpers import shapes
from uncertainty_core.evidence.opinion import probability
from uncertainty_core.networks.heads import HyperOpinion, Posterior
from uncertainty_core.training.methods import (
    edl_loss,
    fisher_log_determinant,
    regularised_loss,
    relaxed_loss,
)
from uncertainty_core.training.recipe import Recipe

FIRST = torch.tensor([[1.0, 0, 0]])


@given(st.lists(st.floats(1, 50), min_size=2, max_size=6))
def test_the_fisher_determinant_is_that_of_the_log_normalisers_hessian(alpha):
    alpha = torch.tensor(alpha, dtype=torch.float64)
    hessian = torch.autograd.functional.hessian(
        lambda a: a.lgamma().sum() - a.sum().lgamma(), alpha
    )
    assert fisher_log_determinant(alpha).item() == pytest.approx(hessian.logdet().item(), abs=1e-4)


def test_r_edl_is_the_squared_error_under_a_prior_weight_of_a_tenth():
    evidence = torch.tensor([[3.0, 0.5, 0.2]])
    mean, scores = (evidence + 0.1) / (evidence + 0.1).sum(), (evidence / 0.1).log()
    torch.testing.assert_close(probability(scores.exp()), mean)
    torch.testing.assert_close(
        relaxed_loss(scores, FIRST, Recipe(), 0), (FIRST - mean).square().sum(-1)
    )
    only_right = torch.tensor([[3.0, -30, -30]])
    assert relaxed_loss(only_right, FIRST, Recipe(), 1) == pytest.approx(
        relaxed_loss(only_right, FIRST, Recipe(), 0), abs=1e-6
    )


def test_red_still_learns_where_there_is_no_evidence():
    scores = torch.full((1, 3), -20.0, requires_grad=True)
    plain, red = (
        torch.autograd.grad(loss(scores, FIRST, Recipe(), 1), scores)[0]
        for loss in (edl_loss, regularised_loss)
    )
    assert (plain[0, 0].item(), red[0, 0].item()) == pytest.approx((0, -1), abs=1e-5)


def test_a_hyper_opinion_shares_each_feature_among_the_classes_it_supports():
    layer, features = HyperOpinion(3, 2), torch.tensor([[4.0, 6, 9]])
    layer.weight.data = torch.tensor([[1.0, 2, -1], [-1, 5, -1]])
    assert layer.eval()(features).tolist() == [[4 + 3, 3]]
    assert layer.train()(features).tolist() == [[7, 17, 7, 3]]


def test_a_posterior_networks_flow_is_a_density():
    torch.manual_seed(0)
    layer, axis = Posterior(2, 3), torch.linspace(-9, 9, 241)
    layer.centres.data = layer.centres.data[..., :2]
    layer.pull.data.normal_()
    area = (
        layer.log_density(torch.cartesian_prod(axis, axis)).exp().sum(0) * (axis[1] - axis[0]) ** 2
    )
    assert area.tolist() == pytest.approx([1, 1, 1], abs=0.02)


@pytest.mark.parametrize("method", ["r-edl", "i-edl", "red", "h-edl", "postnet"])
def test_each_rival_trains_a_bundle_that_classifies_and_explains(
    run, shapes_folder, tmp_path, method
):
    assert (
        run("train", shapes_folder, "--method", method, "--epochs", 25, "--out", tmp_path / "m")[0]
        == 0
    )
    model, (images, labels) = uc.load_model(tmp_path / "m"), shapes(15, seed=4)
    assert (uc.score(model, images)["label"] == labels).mean() > 0.8
    assert uc.explain(model, images[0], "ig").maps.belief.max() == 1
    assert model.spec.provenance.recipe.items() >= {"method": method, "blend_share": 0}.items()
