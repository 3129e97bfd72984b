"""Gives Doubtmap the stand-in, as a device for one thread at a time. Any fault fails its test.

Pytest loads this before conftest.py, and so before any module has imported ``choose_device``.
"""

import pytest

from tests.standin.device import DEVICE, LOCK, recorded_faults
from uncertainty_core import devices

_choose_real_device = devices.choose_device


def _choose_device(name="auto"):
    return DEVICE if str(name).startswith(DEVICE.type) else _choose_real_device(name)


devices.choose_device = _choose_device
devices.ONE_THREAD_AT_A_TIME.add(DEVICE.type)
devices._LOCK = LOCK


@pytest.fixture(autouse=True)
def no_faults():
    with recorded_faults() as faults:
        yield
    if faults:
        places = {(fault.kind, fault.callers): fault for fault in faults}.values()
        pytest.fail("\n".join("{} in {}, at {}".format(*x) for x in places), pytrace=False)
