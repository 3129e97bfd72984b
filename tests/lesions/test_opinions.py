"""The mathematics of a lesion model, and the search for the head."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import uncertainty_core as uc
from tests.helpers import SAMPLES
from uncertainty_core.inputs.image import to_grey
from uncertainty_core.inputs.volumes.head import find_head, has_skull
from uncertainty_core.networks.unet import log_masses, pooled
from uncertainty_core.tasks.segmentation.inference import with_neighbours
from uncertainty_core.tasks.segmentation.model import LesionMaps
from uncertainty_core.tasks.segmentation.train import lesion_loss

SCORE = st.floats(-12, 12)


@given(SCORE, SCORE)
def test_the_three_masses_are_the_opinion_of_exp_evidence(none, lesion):
    opinion = uc.Opinion.from_evidence(np.exp([none, lesion]))
    masses = log_masses(torch.tensor([none, lesion], dtype=torch.float64)).exp().numpy()
    assert masses == pytest.approx([*opinion.belief, opinion.vacuity])
    dissonance = LesionMaps(masses[1:2], masses[2:], None).through(np.asarray)["dissonance"]
    assert dissonance == pytest.approx(opinion.dissonance, abs=1e-6)


@pytest.mark.parametrize("odd", [(-3.0, 5.0), (-4.0, -6.0)], ids=["lesion", "foreign"])
def test_a_slice_has_the_opinion_of_its_least_normal_places(odd):
    scores = torch.tensor([9.0, -2.0]).repeat(1, 72, 56, 1)
    scores[0, 10:15, 10:15] = torch.tensor(odd)
    assert pooled(scores).tolist() == [list(odd)]


def test_the_loss_teaches_dissonance_where_outlines_disagree_and_vacuity_on_foreign_matter():
    truth = torch.zeros(2, 3, 8, 8)
    truth[:, 1, :3], truth[:, 0, 5:7], truth[:, 2, 7:] = 1, 1, 1
    truth[0, 0, 3:5], truth[1, 1, 3:5] = 1, 1  # two experts, one picture
    scores = torch.zeros(1, 8, 8, 2, requires_grad=True)
    optimiser = torch.optim.Adam([scores], 0.3)
    for _ in range(150):
        optimiser.zero_grad()
        lesion_loss(scores.expand(2, -1, -1, -1), truth).backward()
        optimiser.step()
    _, belief, vacuity = log_masses(scores[0, :, 4]).exp().detach().numpy().T
    maps = LesionMaps(belief, vacuity, None).through(np.asarray)
    assert (belief[:3] > 0.95).all()
    assert (maps["dissonance"][3:5] > 0.5).all()
    assert (vacuity[:7] < 0.05).all()
    assert vacuity[7] > 0.95


@pytest.mark.parametrize(("step", "kept"), [(1.0, False), (20.0, True)])
def test_a_finding_on_one_slice_stands_only_if_the_slice_is_thick(step, kept):
    scores = torch.tensor([4.0, -4.0]).repeat(100, 1, 1, 1)
    scores[50] *= -1
    assert (with_neighbours(scores, step, np.ones(100, bool))[50].argmax() == 1) == kept


@given(st.integers(0, 90), st.integers(0, 90), st.floats(0.05, 1))
def test_the_head_is_found_wherever_it_lies_and_however_dark(top, left, gain):
    head = uc.read_image(SAMPLES / "head.png").pixels
    alone, moved = find_head([head]), find_head([np.pad(head, [(top, 20), (left, 20)]) * gain])
    assert moved.box == pytest.approx(np.add(alone.box, [top, left] * 2), abs=6)
    assert moved.level == pytest.approx(alone.level * gain, rel=0.04)


def test_a_blank_slice_is_its_own_box():
    assert find_head([np.zeros((20, 30), np.float32)]).box == (0, 0, 20, 30)


@pytest.mark.parametrize(
    "name", ["head", "template-22", "template-2", "coffee", "digit-0", "dress"]
)
def test_only_a_whole_head_has_a_skull(name):
    assert has_skull(to_grey(uc.read_image(SAMPLES / f"{name}.png").pixels)) == (name == "head")
