import pytest

import uncertainty_core as uc
from tests.helpers import SAMPLES


@pytest.fixture(scope="session")
def glioma():
    return uc.load_model("glioma", device="cpu")


@pytest.fixture(scope="session")
def painted(glioma):
    return uc.explain_volume(glioma, SAMPLES / "colin27-painted.nii.gz")
