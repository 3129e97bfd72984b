import numpy as np
import pytest
import torch

import uncertainty_core as uc
from tests.helpers import SAMPLES, hook_count
from uncertainty_core.clear.fit import IDEALS, diagnose

SHOE = SAMPLES / "sneaker.png"


def steps(model, image, **settings):
    return uc.latent_view(model, image, **settings).table.set_index("step")["value"]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_steps_end_in_the_opinion_that_explain_gives(mnist, preset):
    found, result = steps(mnist, SHOE, preset=preset), uc.explain(mnist, SHOE, preset=preset)
    raw, reference = found["Raw conflict"], found["Reference"]
    assert found["Conflict"] == pytest.approx((raw - reference) / (raw + reference))
    assert found["Scale"] == pytest.approx(result.latent.scale, rel=1e-4)
    assert found["Vacuity after"] == pytest.approx(result.adjusted.vacuity)


def test_the_dials_move_what_they_should_and_the_usual_values_move_nothing(mnist):
    usual = steps(mnist, SHOE)
    assert steps(mnist, SHOE, percentile=95, delta=10).to_dict() == pytest.approx(usual.to_dict())
    assert steps(mnist, SHOE, delta=0)["Vacuity after"] == usual["Vacuity before"]
    assert steps(mnist, SHOE, percentile=50)["Conflict"] > usual["Conflict"]
    assert uc.latent_view(mnist, SHOE, views=40).arrays["views"].shape == (40, 2)
    with pytest.raises(uc.InputError, match="Choose from"):
        uc.latent_view(mnist, SHOE, layer="nowhere")


def test_a_clear_digit_lies_nearest_to_its_own_ellipse(mnist):
    arrays = uc.latent_view(mnist, SAMPLES / "digit-0.png").arrays
    assert np.linalg.norm(arrays["ellipses"].mean(1) - arrays["point"], axis=1).argmin() == 0


def test_the_diagnostics_are_ideal_for_white_noise_and_notice_a_wrong_scale():
    whitened = torch.randn(6000, 8, generator=torch.Generator().manual_seed(0)).double()
    groups, conflicts = torch.arange(6000) % 2, whitened[:, :1].expand(-1, 3)
    ideal = diagnose(whitened, groups, conflicts)[: len(IDEALS)]
    assert ideal.tolist() == pytest.approx(list(IDEALS.values()), abs=0.03)
    wide = dict(zip(IDEALS, diagnose(2 * whitened, groups, conflicts).tolist(), strict=False))
    assert wide["Mean diagonal covariance"] == pytest.approx(4, abs=0.1)
    assert wide["Coverage of the 95% Gaussian region"] < 0.2


def test_inversion_halves_the_distance_and_makes_a_shoe_more_ordinary(mnist):
    table = uc.invert_features(mnist, SHOE).table.set_index("target")
    assert (table["distance_left"].drop("Input") < 0.5).all()
    assert table["ood_score"]["Made ordinary"] < table["ood_score"]["Input"] - 2
    assert hook_count(mnist.network) == 0
    assert all(weight.grad is None for weight in mnist.network.parameters())
