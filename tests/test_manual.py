"""The examples of the README and the manual, run as a reader would run them."""

import re
import shutil

import numpy as np
import PIL.Image
import pytest

from tests.helpers import ROOT, SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore::uncertainty_core.errors.DoubtmapWarning")


def examples(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


@pytest.fixture
def desk(tmp_path, monkeypatch, hub_weights):
    """A folder with a photo, and a few more in a folder of their own."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    for name in ("cat", "coffee", "rocket", "camera"):
        shutil.copy(SAMPLES / f"{name}.png", tmp_path / "photos")
    PIL.Image.open(SAMPLES / "coffee.png").convert("RGB").save("photo.jpg")
    return tmp_path


def test_the_readmes_three_lines_give_a_figure(desk):
    (lines,) = examples("README.md")
    assert len(lines.split("\n\n")[1].splitlines()) == 2
    exec(lines, names := {})
    assert np.ptp(PIL.Image.open(desk / "figure.png")) > 200
    assert names["uc"].explain(names["model"], "photo.jpg").label == "espresso"


def test_the_examples_for_ones_own_network_run_in_order(desk):
    names = {}
    for example in examples("docs/your-own-network.md"):
        exec(example.replace('"photos/", ', '"photos/", size=96, '), names)  # smaller, for speed
    assert names["result"].maps.belief.max() == 1
    assert names["table"].shape == (3, 9 + 2 * 1000)
    assert {path.name for path in desk.glob("*.pdf")} == {"grid.pdf", "deletion.pdf"}
