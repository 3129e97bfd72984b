"""A map that survives scrambled weights says nothing about the model (Adebayo et al., 2018)."""

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

import uncertainty_core as uc
from tests.helpers import SAMPLES

PHOTOS = [SAMPLES / f"{name}.png" for name in ("tiny-cat", "astronaut", "coffee", "rocket")]


def scrambled(weight):
    return weight.flatten()[torch.randperm(weight.numel())].view_as(weight)


@pytest.mark.parametrize("method", ["fullgrad", "ig"])
def test_maps_change_when_the_weights_are_scrambled(seven, method):
    model, ink = uc.load_model("mnist"), seven.pixels > 0
    before = uc.explain(model, seven, method).maps.belief
    torch.manual_seed(0)
    for weight in model.network.parameters():
        weight.data = scrambled(weight.data)
    after = uc.explain(model, seven, method).maps.belief
    assert spearmanr(before[ink], after[ink]).statistic < 0.7


def local_correlations(part, change):
    """Mean rank correlations of the belief and the vacuity map, before and after ``change``.

    A coarse map can agree with another by chance, so the mean is over photos and seeds. A constant
    map has no ranks, and gives NaN.
    """
    model, found = uc.load_model("cifar10"), []
    before = uc.explain_many(model, PHOTOS, "local", progress=False)
    weights = [(x, x.data) for x in model.network.get_submodule(part).parameters() if x.ndim > 1]
    for seed in range(5):
        torch.manual_seed(seed)
        for weight, trained in weights:
            weight.data = change(trained)
        for photo, old in zip(PHOTOS, before, strict=True):
            new = uc.explain(model, photo, "local", target=old.label)
            pairs = ((old.maps[name], new.maps[name]) for name in ("belief", "vacuity"))
            found.append([spearmanr(a, b, axis=None).statistic for a, b in pairs])
    return np.mean(found, axis=0)


@pytest.mark.parametrize("part", ["head", "backbone.body.layer3", "backbone.body.conv1"])
def test_local_opinions_change_when_one_part_of_the_network_is_scrambled(part):
    """With the head alone scrambled, a map of where the features are strong would not change."""
    assert (np.abs(local_correlations(part, scrambled)) < 0.5).all()


def test_local_opinions_survive_a_slight_change_of_every_weight():
    """Or noise would pass the test above."""
    correlations = local_correlations(
        "", lambda weight: weight * (1 + torch.randn_like(weight) / 100)
    )
    assert (correlations > 0.95).all()
