"""What works on any model works on a lesion model."""

import numpy as np
import pytest

import uncertainty_core as uc
from tests.helpers import SAMPLES

PAINTED = SAMPLES / "head-painted.png"


@pytest.fixture(scope="module")
def changed():
    return uc.read_image(SAMPLES / "head.png").pixels - uc.read_image(PAINTED).pixels > 0.03


@pytest.mark.parametrize("method", ["local", "fullgrad", "gradcam", "ig", "shap"])
def test_each_method_finds_the_lesion(glioma, changed, method):
    result = uc.explain(glioma, PAINTED, method, steps=6, samples=6)
    belief = np.nan_to_num(result.over_original(result.maps.belief))
    assert result.label == "lesion"
    assert belief[changed].mean() > 2 * belief[~changed].mean()
    if method == "fullgrad":
        assert result.residual < 1e-3


def test_a_fitted_slice_is_not_cropped_again(glioma, run, tmp_path):
    result = uc.explain(glioma, PAINTED, "local")
    table = uc.sweep(glioma, PAINTED, span=(0, 10), frames=2, method="local").table
    assert table["belief"][0] == pytest.approx(result.opinion.belief.max(), abs=1e-4)
    result.export(tmp_path / "figure.zip", include_input=True)
    code, *said = run("reproduce", tmp_path / "figure.zip", "--out", tmp_path / "again")
    assert code == 0
    assert "equal the stored ones" in "".join(said)


@pytest.mark.parametrize("name", ["cat", "camera", "digit-0", "sneaker", "hubble-deep-field"])
def test_what_is_no_head_is_unfamiliar_and_vacuous(glioma, name):
    (row,) = uc.score(glioma, [SAMPLES / f"{name}.png"]).itertuples()
    assert row.unfamiliar
    assert row.adjusted_vacuity > 0.5
