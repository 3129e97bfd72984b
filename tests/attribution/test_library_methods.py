"""IG, SHAP and Grad-CAM, each against its definition."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import uncertainty_core as uc


def unit(values):
    values = values.detach().clamp(min=0)
    return ((values - values.min()) / (values.max() - values.min())).numpy()


def path_integral(network, start, x, index, steps=400):
    along = (torch.arange(steps)[:, None, None, None] + 0.5) / steps
    path = (start + along * (x - start)).requires_grad_()
    (gradients,) = torch.autograd.grad(network(path)[:, index].sum(), path)
    return (gradients.mean(0) * (x - start)[0]).sum(0)


def test_ig_is_the_path_integral_from_black(mnist, torn):
    result = uc.explain(mnist, torn, "ig", steps=200)
    black = mnist.preprocess(np.zeros((28, 28), np.uint8))
    assert len(result.maps.by_class) >= 2
    for index, found in result.maps.by_class.items():
        expected = unit(path_integral(mnist.network, black, mnist.preprocess(torn), index))
        np.testing.assert_allclose(found, expected, atol=0.03)
    assert 0 < result.residual < 0.1


def test_shap_from_one_background_image_tends_to_the_path_integral_from_it(mnist, torn, seven):
    result = uc.explain(mnist, torn, "shap", samples=400, background=[seven])
    for index, found in list(result.maps.by_class.items())[:2]:
        exact = path_integral(mnist.network, mnist.preprocess(seven), mnist.preprocess(torn), index)
        assert np.corrcoef(found.ravel(), unit(exact).ravel())[0, 1] > 0.99


def test_shap_depends_on_its_seed_alone_and_leaves_numpys_state(mnist, torn):
    from uncertainty_core.analysis.explain import explain_fitted
    from uncertainty_core.analysis.explanation import Options

    def uncached(seed):
        return explain_fitted(
            mnist, torn, Options(method="shap", samples=20, seed=seed)
        ).maps.belief

    np.random.seed(5)  # noqa: NPY002
    first = uncached(0)
    assert np.random.random() == np.random.RandomState(5).random()  # noqa: NPY002
    assert np.array_equal(uncached(0), first)
    assert not np.array_equal(uncached(1), first)


def test_gradcam_weighs_the_last_stages_channels_by_their_mean_gradient(mnist, torn):
    body = mnist.network.backbone.body
    stage = body.stage2(body.stage1(mnist.preprocess(torn)))
    index, found = next(iter(uc.explain(mnist, torn, "gradcam").maps.by_class.items()))
    (gradient,) = torch.autograd.grad(mnist.network.head(stage.flatten(1))[0, index], stage)
    coarse = (gradient.mean((2, 3), keepdim=True) * stage).sum(1, keepdim=True).relu()
    expected = unit(functional.interpolate(coarse, (28, 28), mode="bilinear")[0, 0])
    assert found == pytest.approx(expected, abs=1e-5)
