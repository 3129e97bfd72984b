import numpy as np
import pytest

import uncertainty_core as uc
from tests.helpers import shape
from tests.scans import nifti, shape_scan
from uncertainty_core.review.case import Case, read_case


@pytest.fixture(scope="session")
def site_model(trained_bundle):
    return uc.load_model(trained_bundle)


@pytest.fixture(scope="session")
def case_of(site_model):
    def case_of(source, label="", model=site_model):
        volume = uc.read_volume(source)
        return Case(volume, read_case(model, volume), label)

    return case_of


@pytest.fixture(scope="session")
def boxes():
    """A scan in RAS order that the shapes model knows, with a blank slice at each end."""
    random, blank = np.random.default_rng(5), np.zeros((16, 16), np.uint8)
    return shape_scan([blank, *(shape("box", random) for _ in range(10)), blank])


@pytest.fixture(scope="session")
def case(case_of, boxes):
    return case_of(nifti(boxes), "Trial 12")
