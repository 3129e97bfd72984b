"""The Makefile's choice of interpreter, with stand-ins that install nothing."""

import os
import shutil
import subprocess

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")

PYTHON = """#!/bin/sh
case "$*" in
    --version) echo Python 3.{minor}.0 ;;
    *sys.exit*) [ {minor} -ge 11 ] ;;
    -c*) echo {minor} ;;
    "-m venv .venv") mkdir -p .venv/bin; cp "$0" .venv/bin/python; touch .venv/pyvenv.cfg ;;
    "-m pip"*) echo {minor} >> installs; ln -sf "$(which true)" .venv/bin/doubtmap ;;
esac
"""


@pytest.fixture
def make(tmp_path):
    for name in ("Makefile", "pyproject.toml", "requirements.txt"):
        shutil.copy(ROOT / name, tmp_path)
    for minor in (9, 12, 13):
        (tmp_path / f"py{minor}").write_text(PYTHON.format(minor=minor))
        (tmp_path / f"py{minor}").chmod(0o755)

    def make(minor=None):
        command = ["make", "run", *([f"PYTHON=./py{minor}"] if minor else [])]
        alone = {"PATH": os.environ["PATH"]}  # not the flags of a make that runs these tests
        return subprocess.run(command, cwd=tmp_path, env=alone, capture_output=True, text=True)

    return make


def test_an_old_python_is_named_before_anything_is_made(make, tmp_path):
    assert "needs Python 3.11 or newer, and ./py9 is Python 3.9.0" in make(9).stderr
    assert not (tmp_path / ".venv").exists()


def test_the_environment_is_made_anew_only_for_another_python(make, tmp_path):
    assert [make(minor).returncode for minor in (12, 12, None, 9, 13, 13)] == [0, 0, 0, 2, 0, 0]
    assert (tmp_path / "installs").read_text().split() == ["12", "13"]


def test_the_users_own_environment_is_used_but_never_removed(make, tmp_path):
    subprocess.run(["./py12", "-m", "venv", ".venv"], cwd=tmp_path, check=True)
    assert "Remove or rename it" in make(13).stderr
    assert make().returncode == 0
    assert (tmp_path / "installs").read_text().split() == ["12"]
