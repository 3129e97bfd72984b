"""Runs the ``check_`` files in a process of their own, as a device cannot be unregistered.

By hand: ``python -m pytest -p tests.standin.plugin tests/standin/check_tasks.py``
"""

import subprocess
import sys
from pathlib import Path

import pytest
from torch.utils import backend_registration

from tests.helpers import ROOT, skip_outside_ci


def test_every_task_runs_on_the_stand_in_device(tmp_path, request):
    if not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"):
        skip_outside_ci("needs a torch that can register a device written in Python")
    checks = sorted(Path(__file__).parent.glob("check_*.py"))
    options = ["-q", "--tb=short", "--disable-warnings", f"--basetemp={tmp_path}"]
    options += ["-p", "tests.standin.plugin", "-p", "no:cacheprovider"]
    options += ["-m", request.config.getoption("markexpr")]  # such as "not hub"
    command = [sys.executable, "-m", "pytest", *options, *checks]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)
