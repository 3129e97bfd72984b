import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from uncertainty_core.analysis import metrics as stats

scores = st.lists(st.integers(0, 12), min_size=2, max_size=40).map(lambda x: np.array(x, float))


@given(scores, scores, st.integers(0, 200))
def test_every_resample_equals_scikit_learn_on_those_very_images(own, foreign, row):
    weights = [stats.resampled(np.arange(len(each)), seed=1) for each in (own, foreign)]
    found = {name: x[row] for name, x in stats.separation(own, foreign, *weights).items()}
    own, foreign = (
        x.repeat(w[row].astype(int)) for x, w in zip((own, foreign), weights, strict=True)
    )
    is_foreign, values = np.arange(len(own) + len(foreign)) >= len(own), np.append(own, foreign)
    admitted, kept, _ = metrics.roc_curve(~is_foreign, -values, drop_intermediate=False)
    assert found == pytest.approx(
        {
            "AUROC": metrics.roc_auc_score(is_foreign, values),
            "AUPR": metrics.average_precision_score(is_foreign, values),
            "FPR95": admitted[kept >= 0.95][0],
        }
    )


@given(scores, scores)
def test_no_threshold_separates_better_than_the_chosen_one(own, foreign):
    def gain(limit):
        return (own <= limit).mean() - (foreign <= limit).mean()

    assert gain(stats.threshold(own, foreign)) >= max(map(gain, np.append(own, foreign))) - 1e-9


def test_accuracy_likelihood_and_calibration_agree_with_independent_answers():
    random = np.random.default_rng(0)
    probabilities, labels = random.dirichlet([0.5] * 4, 300), random.integers(4, size=300)
    found = stats.classification(probabilities, labels, stats.resampled(np.arange(300), 0))
    correct = probabilities.argmax(1) == labels
    assert found["NLL"][0] == pytest.approx(metrics.log_loss(labels, probabilities))
    gaps = np.histogram(probabilities.max(1), 15, (0, 1), weights=probabilities.max(1) - correct)[0]
    assert found["calibration error"][0] == pytest.approx(np.abs(gaps).sum() / 300)
    binomial = (correct.var() / 300) ** 0.5
    assert found["accuracy"][1:].std() == pytest.approx(binomial, rel=0.15)
    x, y = probabilities.T[:2]
    assert stats.correlation(x, y, np.ones((1, 300)))[0] == pytest.approx(np.corrcoef(x, y)[0, 1])


def test_a_subjects_images_are_drawn_together():
    weights = stats.resampled(np.array(list("aabbbc")), 0)
    assert (weights[:, 0] == weights[:, 1]).all()
    assert (weights[:, 1] != weights[:, 2]).any()
