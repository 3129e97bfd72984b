"""CLEAR as printed is no result where it had too few cases to calibrate on."""

import numpy as np
import pytest
import torch

import uncertainty_core as uc
from tests.test_own_networks import FORMAT, IMAGES, LABELS, small
from uncertainty_core.clear.calibration import Observations
from uncertainty_core.clear.fit import fit_as_printed
from uncertainty_core.evaluation.ablations import PAPER, why_collapsed
from uncertainty_core.evaluation.plan import Plan
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.tasks.classification.evaluate import evaluate
from uncertainty_core.tasks.classification.recalibrate import recalibrate


@pytest.mark.parametrize(
    ("count", "shift", "collapses"),
    [(10, 0, True), (24, 0, True), (55, 0, False), (200, 0, False), (200, 5, False)],
)
def test_few_cases_collapse_it_and_shifted_data_is_a_true_result(count, shift, collapses):
    def seen(rows, seed, shift=0):
        latents = torch.randn(rows, 20, generator=torch.Generator().manual_seed(seed)).double()
        return Observations(torch.ones(rows, 1), {"h": latents + shift}, torch.arange(rows))

    printed = fit_as_printed(seen(count, 0), torch.zeros(count).long(), "h", PAPER, PAPER.quantile)
    assert bool(why_collapsed(printed, count, seen(200, 1, shift))) == collapses


def test_it_is_left_out_with_its_ablations_or_refused_if_it_is_alone():
    model = uc.wrap(small(), (IMAGES, LABELS), activation="exp", **FORMAT)
    own = read_dataset((np.concatenate([IMAGES, IMAGES[:, ::-1]]), np.tile(LABELS, 2)))
    foreign = [read_dataset(list(IMAGES[:20] // 4))]
    report = evaluate(model, own, foreign, Plan(ablations=("delta",)))
    assert list(report.methods) == ["EDL", "C-EDL", "CLEAR default"]
    assert sum("too few" in note for note in report.notes) == 2

    with pytest.warns(UserWarning, match="held out"):
        stored = recalibrate(model, read_dataset((IMAGES[:12], LABELS[:12])), presets=["paper"])
    with pytest.raises(uc.InputError, match="12 calibration cases are too few"):
        evaluate(stored, own, foreign, Plan(rivals=("clear-paper",)))
