"""A map that survives scrambled weights says nothing about the model (Adebayo et al., 2018)."""

import pytest
import torch
from scipy.stats import spearmanr

import uncertainty_core as uc


@pytest.mark.parametrize("method", ["fullgrad", "ig"])
def test_maps_change_when_the_weights_are_scrambled(seven, method):
    model, ink = uc.load_model("mnist"), seven.pixels > 0
    before = uc.explain(model, seven, method).maps.belief
    torch.manual_seed(0)
    for weight in model.network.parameters():
        weight.data = weight.data.flatten()[torch.randperm(weight.numel())].view_as(weight)
    after = uc.explain(model, seven, method).maps.belief
    assert spearmanr(before[ink], after[ink]).statistic < 0.7
