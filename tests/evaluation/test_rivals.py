from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import uncertainty_core as uc
from tests.helpers import SAMPLES, hook_count
from uncertainty_core.analysis.score import evidence_of
from uncertainty_core.evaluation.assembly import assemble
from uncertainty_core.evaluation.attacks import AMOUNTS, ATTACKS, attack, corrupted
from uncertainty_core.evaluation.baselines import BASELINES
from uncertainty_core.evaluation.edl_variants import disagreement
from uncertainty_core.evaluation.plan import Plan
from uncertainty_core.evaluation.rivals import TITLES, judge
from uncertainty_core.inputs.datasets.read import read_dataset
from uncertainty_core.preprocessing.fitting import stack, unstack
from uncertainty_core.progress import directly, silent


@pytest.fixture(scope="module")
def shoe():
    return uc.read_image(SAMPLES / "sneaker.png")


@given(st.integers(0, 1000), st.integers(2, 6))
def test_c_edls_conflict_equals_its_definition_pair_by_pair(seed, classes):
    views = np.exp(np.random.default_rng(seed).normal(0, 2, (5, classes)))
    within = (views.std(0) / views.mean(0)).mean()

    def split(view):
        pairs = (sorted(pair) for pair in combinations(view, 2))
        return np.linalg.norm([low / high * 2 * low / view.sum() for low, high in pairs])

    between = np.mean([1 - np.exp(-1.5 * split(view)) for view in views])
    expected = np.clip(within + between - within * between - 0.5 * (within - between) ** 2, 0, 1)
    assert disagreement(torch.from_numpy(views)[:, None]).item() == pytest.approx(
        expected, abs=1e-5
    )


def test_every_rival_doubts_a_shoe_more_by_every_score_whatever_the_batch(mnist, seven, shoe):
    digits, names = read_dataset([seven]), tuple(x for x in TITLES if x not in BASELINES)
    rival_set = assemble(mnist, Plan(rivals=names), None, None, digits, [], directly, silent)
    together, alone = judge(mnist, [seven, shoe], rival_set), judge(mnist, [shoe], rival_set)
    assert list(together) == [TITLES[x] for x in names]
    for method, outcome in together.items():
        for name, values in outcome.scores.items():
            assert values[1] > values[0], (method, name)
            assert values[1] == pytest.approx(alone[method].scores[name][0], rel=1e-3)
    expected = uc.score(mnist, [seven, shoe])["ood_score"]
    np.testing.assert_allclose(together["CLEAR default"].scores["ood_score"], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "epsilon", "norm"),
    [
        ("l2-pgd", 5, 2),
        ("linf-pgd", 0.3, torch.inf),
        ("fgsm", 0.3, torch.inf),
        ("salt-pepper", 20, 2),
        ("autoattack", 5, 2),
        ("evasion", 5, 2),
    ],
)
def test_each_attack_keeps_to_its_budget_and_takes_the_belief_away(
    mnist, seven, name, epsilon, norm
):
    picture = stack([seven])
    found = attack(mnist, picture, torch.tensor([7]), name, epsilon, 0, silent)
    assert 0 < (found - picture).flatten().norm(norm) <= epsilon + 1e-3
    assert uc.Opinion.from_evidence(evidence_of(mnist, found)).belief[7] < 0.5
    assert all(weight.grad is None for weight in mnist.network.parameters())
    assert (hook_count(mnist.network), mnist.network.training, name in ATTACKS) == (0, False, True)


def test_on_a_foreign_image_pgd_raises_the_evidence_and_evasion_lowers_the_score_more(mnist, shoe):
    pictures = [attack(mnist, stack([shoe]), None, x, 2, 0, silent) for x in ("l2-pgd", "evasion")]
    plain, pushed, hidden = uc.score(mnist, [shoe, *unstack(torch.cat(pictures))]).itertuples()
    assert pushed.label == plain.label
    assert pushed.vacuity < plain.vacuity / 2
    assert hidden.ood_score < pushed.ood_score


@pytest.mark.parametrize("name", AMOUNTS)
def test_each_severity_does_more_damage_than_the_last(name):
    photo = uc.read_image(SAMPLES / "cat.png")
    damage = [np.abs(corrupted(photo, name, x).pixels - photo.pixels).mean() for x in range(1, 6)]
    assert np.diff([0, *damage]).min() > 0
