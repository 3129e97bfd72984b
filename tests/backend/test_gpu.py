import numpy as np
import pytest

import uncertainty_core as uc
from uncertainty_core.backend.device import choose_device

pytestmark = pytest.mark.skipif(choose_device().type == "cpu", reason="needs CUDA or MPS")


@pytest.mark.parametrize("method", ["fullgrad", "ig", "shap", "gradcam"])
def test_the_accelerator_agrees_with_the_cpu(mnist, torn, method):
    from uncertainty_core.analysis.explain import explain_fitted
    from uncertainty_core.analysis.explanation import Options

    there, here = (
        explain_fitted(m, torn, Options(method=method)) for m in (uc.load_model("mnist"), mnist)
    )
    np.testing.assert_allclose(there.opinion.belief, here.opinion.belief, atol=0.01)
    np.testing.assert_allclose(there.maps.vacuity, here.maps.vacuity, atol=0.03)
