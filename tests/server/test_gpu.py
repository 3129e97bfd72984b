import numpy as np
import pytest

import uncertainty_core as uc
from tests.helpers import SAMPLES, shapes
from uncertainty_core.bundles.architecture import lenet
from uncertainty_core.devices import choose_device

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(choose_device().type == "cpu", reason="needs CUDA or MPS"),
]


def both(name):
    return uc.load_model(name), uc.load_model(name, "cpu")


@pytest.mark.parametrize("method", ["fullgrad", "ig", "shap", "gradcam"])
@pytest.mark.parametrize(("name", "sample"), [("mnist", "ambiguous-1"), ("cifar10", "tiny-cat")])
def test_the_accelerator_agrees_with_the_cpu(name, sample, method):
    there, here = (uc.explain(model, SAMPLES / f"{sample}.png", method) for model in both(name))
    np.testing.assert_allclose(there.opinion.belief, here.opinion.belief, atol=1e-3)
    np.testing.assert_allclose(there.maps.vacuity, here.maps.vacuity, atol=0.03)
    assert there.latent.ood_score == pytest.approx(here.latent.ood_score, abs=0.01)
    assert method != "fullgrad" or there.residual < 1e-4


@pytest.mark.parametrize("experiment", [uc.sweep, uc.region_map, uc.latent_view])
def test_experiments_agree_with_the_cpu(torn, experiment):
    there, here = (experiment(model, torn).table.select_dtypes(float) for model in both("mnist"))
    np.testing.assert_allclose(there, here, atol=0.02, rtol=0.02)


def test_a_model_can_be_trained_and_calibrated_there():
    images, labels = shapes(80)
    model = uc.adapt(lenet(1), (images, labels))
    assert (uc.score(model, images)["label"] == labels).mean() > 0.8
