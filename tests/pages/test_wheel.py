"""The product as pip installs it, used from an unrelated folder with no network."""

import json
import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.helpers import ROOT, SAMPLES
from tests.pages.driver import overlays, serving, verdict


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    target = tmp_path_factory.mktemp("site-packages")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--no-index", "--target", target, ROOT], check=True)
    return target


def offline(installed, folder):
    return {"PYTHONPATH": str(installed), "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(folder)}


def test_the_wheel_has_one_package_which_explains_an_image(installed, tmp_path):
    packages = [path.name for path in installed.iterdir() if not path.name.endswith("dist-info")]
    assert sorted(packages) == ["bin", "uncertainty_core"]

    def output(*command):
        environment = os.environ | offline(installed, tmp_path)
        return subprocess.check_output(
            [sys.executable, *command], cwd=tmp_path, env=environment, text=True
        )

    where = "from uncertainty_core.locations import app_root; print(app_root())"
    assert output("-c", where).startswith(str(installed))
    explain = ["explain", SAMPLES / "digit-7.png", "--model", "mnist", "--json"]
    assert json.loads(output(installed / "bin" / "doubtmap", *explain))["label"] == "7"


def test_the_wheel_runs_the_app(installed, page, tmp_path):
    command = [sys.executable, installed / "bin" / "doubtmap", "--no-browser", "--port", "{port}"]
    with serving(command, tmp_path, **offline(installed, tmp_path)) as server:
        page.goto(server.url)
        expect(verdict(page)).to_contain_text("between")
        assert len(overlays(page)) == 3
