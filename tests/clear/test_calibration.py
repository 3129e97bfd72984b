from dataclasses import replace

import pytest
import torch

from uncertainty_core.clear.calibration import Observations, Settings, layer_conflicts
from uncertainty_core.clear.fit import TRAINED_ON, fit_calibration
from uncertainty_core.evidence.opinion import differential_entropy


def observed(count, seed, shift=0.0, width=60):
    """Two classes in many dimensions, where a covariance flatters the examples it was fitted on."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(count) % 2

    def normal(*shape):
        return torch.randn(*shape, generator=generator, dtype=torch.float64)

    spread = torch.logspace(-1, 1, width)
    latents = {
        "early": normal(count, 8) + shift,
        "late": normal(count, width) * spread + labels[:, None],
    }
    evidence = torch.eye(2)[labels] * (4 + normal(count, 1)).exp()
    return Observations(evidence, latents, torch.arange(count) + seed * 10**6), labels


def fitted(count=600, preset="default"):
    seen, labels = observed(count, seed=0)
    return fit_calibration(seen, labels, torch.arange(count) // 2 % 10, Settings(preset=preset))


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_about_one_new_ordinary_image_in_twenty_is_flagged(preset):
    ood = fitted(preset=preset).score(observed(4000, seed=1)[0])
    assert 0.02 < ood.unfamiliar.double().mean() < 0.075


def test_the_default_preset_touches_about_one_ordinary_image_in_twenty():
    ood = fitted().score(observed(4000, seed=1)[0])
    assert 0.02 < (ood.scale < 1).double().mean() < 0.075


def test_a_shift_in_an_early_layer_alone_is_noticed():
    ood = fitted().score(observed(200, seed=1, shift=20)[0])
    assert ood.unfamiliar.double().mean() > 0.9
    assert ood.scale.median() < 0.5


def test_no_amount_of_evidence_hides_a_clear_shift():
    seen, _ = observed(200, seed=1, shift=20)
    overconfident = Observations(seen.evidence * 1e6, seen.latents, seen.seeds)
    assert fitted().score(overconfident).unfamiliar.double().mean() > 0.9


def test_the_default_scores_follow_their_formulas():
    calibration, (seen, _) = fitted(), observed(50, seed=1, shift=1)
    logs = layer_conflicts(calibration.geometries, seen, calibration.settings).log()
    z = ((logs - calibration.centre[:2]) / calibration.spread[:2]).mean(1)
    raw, r = torch.exp(calibration.spread[1] * z), calibration.reference
    lack = (-seen.evidence.sum(1).log() - calibration.centre[2]) / calibration.spread[2]
    ood = calibration.score(seen)
    torch.testing.assert_close(ood.ood_score, z + torch.where(lack > -1.5, lack, -3 - lack))
    torch.testing.assert_close(ood.scale, torch.exp(-10 * ((raw - r) / (raw + r)).clamp(min=0)))
    for score, p_value in zip(ood.ood_score, ood.p_value, strict=True):
        assert p_value.item() == pytest.approx(
            (1 + int((calibration.held_out >= score).sum())) / 601
        )


@pytest.mark.parametrize("deviations", [-8, 8])
def test_far_too_much_evidence_is_as_unfamiliar_as_far_too_little(deviations):
    calibration, (seen, _) = fitted(), observed(50, seed=1)
    evidence = seen.evidence * torch.exp(deviations * calibration.spread[-1])
    assert calibration.score(seen).unfamiliar.double().mean() < 0.2
    assert calibration.score(replace(seen, evidence=evidence)).unfamiliar.double().mean() > 0.9


def test_the_paper_preset_takes_the_median_in_sample_and_scores_by_differential_entropy():
    seen, _ = observed(600, seed=0)
    ood = fitted(preset="paper").score(seen)
    assert (ood.conflict > 0).double().mean() == pytest.approx(0.5, abs=0.02)
    torch.testing.assert_close(
        ood.ood_score, differential_entropy(seen.evidence * ood.scale[:, None])
    )


def test_sampled_views_are_seeded_per_image_not_per_batch():
    calibration, (seen, _) = fitted(preset="paper"), observed(20, seed=1)
    rows = torch.tensor([7, 3])
    torch.testing.assert_close(
        calibration.score(seen.take(rows)).scale, calibration.score(seen).scale[rows]
    )


def test_training_images_shape_the_geometry_but_are_no_reference():
    seen, labels = observed(300, seed=0)
    folds = torch.where(torch.arange(300) < 100, torch.arange(300) // 2 % 10, TRAINED_ON)
    calibration = fit_calibration(seen, labels, folds, Settings())
    assert len(calibration.held_out) == 100
    expected = seen.latents["early"][labels == 0].mean(0)
    torch.testing.assert_close(calibration.geometries["early"].means[0], expected)


def test_familiarity_is_not_judged_from_fewer_than_forty_images():
    ood = fitted(count=38).score(observed(10, seed=1, shift=9)[0])
    assert ood.p_value.isnan().all()
    assert not ood.unfamiliar.any()
