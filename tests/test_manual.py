"""The examples of the README and the manual, run as a reader would run them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import typer

from tests.helpers import ROOT, SAMPLES
from uncertainty_core.cli import cli

pytestmark = pytest.mark.filterwarnings("ignore::uncertainty_core.errors.DoubtmapWarning")

PAGES = {
    path.stem: path.read_text(encoding="utf-8")
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}
TESTED_APART = {"README", "recipes", "your-own-network", "extending"}


def blocks(text, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def commands(page):
    lines = "".join(blocks(PAGES[page], "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("doubtmap")]


def run_in_order(page):
    names = {}
    for example in blocks(PAGES[page]):
        exec(example.replace('"photos/", ', '"photos/", size=96, '), names)  # smaller, for speed
    return names


@pytest.fixture
def desk(tmp_path, monkeypatch, hub_weights):
    """The samples, a photo, a folder of photos, and one of digits among clothes."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "assets").symlink_to(ROOT / "assets")
    folders = {"photos": "cat coffee rocket camera", "new-images": "digit-7 digit-0 dress sandal"}
    for folder, names in folders.items():
        (tmp_path / folder).mkdir()
        for name in names.split():
            shutil.copy(SAMPLES / f"{name}.png", tmp_path / folder)
    PIL.Image.open(SAMPLES / "coffee.png").convert("RGB").save("photo.jpg")
    return tmp_path


def test_the_readmes_three_lines_give_a_figure(desk):
    (lines,) = blocks(PAGES["README"])
    assert len(lines.split("\n\n")[1].splitlines()) == 2
    exec(lines, names := {})
    assert np.ptp(PIL.Image.open(desk / "figure.png")) > 200
    assert names["uc"].explain(names["model"], "photo.jpg").label == "espresso"


def test_the_examples_for_ones_own_network_run_in_order(desk):
    names = run_in_order("your-own-network")
    assert names["result"].maps.belief.max() == 1
    assert names["table"].shape == (3, 9 + 2 * 1000)
    assert {path.name for path in desk.glob("*.pdf")} == {"grid.pdf", "deletion.pdf"}


def test_the_recipes_show_what_their_text_says(desk):
    names = run_in_order("recipes")
    assert names["scores"]["unfamiliar"].tolist() == [False, True]
    assert names["scores"]["dissonance"][0] > 0.5
    assert names["result"].label == "9"
    assert names["for_four"].any()
    areas = names["areas"]
    assert areas["FullGrad"] == pytest.approx(areas["Brightness alone"], abs=0.05)
    assert min(areas["SHAP"], areas["Integrated Gradients"]) > 1.5 * areas["FullGrad"]
    assert names["flagged"].low > 0.05
    assert {path.stem for path in names["worst"][:2]} == {"dress", "sandal"}
    assert (desk / "to-check.pdf").exists()


@pytest.mark.parametrize("page", [x for x in PAGES if blocks(PAGES[x]) and x not in TESTED_APART])
def test_the_other_pages_examples_run(page, desk):
    run_in_order(page)
    for written in re.findall(r'\.(?:export|save)\("(.*?)"', "".join(blocks(PAGES[page]))):
        assert (desk / written).exists()


def test_the_commands_that_need_no_more_than_the_samples_run(desk, run):
    on_desk = ("assets/", "new-images")
    ready = [x for page in PAGES for x in commands(page) if x[1:] and x[1].startswith(on_desk)]
    assert len(ready) >= 4
    for arguments in ready:
        assert run(*arguments)[0] == 0, arguments


def test_every_command_in_the_manual_is_understood():
    for arguments in (x for page in PAGES for x in commands(page)):
        command, rest = typer.main.get_command(cli), list(arguments)
        if not rest or rest[0].startswith("-"):
            rest.insert(0, "app")
        while hasattr(command, "commands"):
            command = command.commands[rest.pop(0)]
        command.make_context("doubtmap", rest)  # raises for an unknown, missing or bad option


def test_every_link_leads_to_a_file_and_a_heading():
    for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("models/*/README.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
            target = path.parent / name if name else path
            assert target.exists(), (path.name, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
                assert anchor in slugs, (path.name, name, anchor)


def apply_diff(diff):
    name, _, hunks = diff.removeprefix("--- ").partition("\n")
    text = Path(name).read_text(encoding="utf-8")
    for hunk in hunks.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(x[1:] for x in lines if x[0] != sign) for sign in "+-")
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    Path(name).write_text(text, encoding="utf-8")


IN_THE_APP = """
import contextlib, io
from streamlit.testing.v1 import AppTest
from tests.pages.driver import opened
from uncertainty_core.cli import main
from uncertainty_core.server.jobs import SERVER

digit = "assets/samples/ambiguous-1.png"
for command in ("explain", digit, "--json"), ("scan", digit, "--out", "scan.csv"):
    with contextlib.redirect_stdout(printed := io.StringIO()):
        assert main([*command, "--model", "many-fours"]) == 0
    assert '"label": "4"' in printed.getvalue() or ",4," in Path("scan.csv").read_text()
assert uc.load_model("many-fours").digest != uc.load_model("mnist").digest

SERVER.catalogue.offer([Path("many-fours").absolute()], [], None)
app = opened("explore", model="many-fours", sample="ambiguous-1")
assert app.header[0].value.index("4") < app.header[0].value.index("9")
next(each for each in app.button if each.label == "Pin").click().run()
figures = AppTest.from_file(Path("pages/figures.py").absolute(), default_timeout=120)
figures.session_state["work"] = app.session_state["work"]
assert "under many-fours" in figures.run().text[0].value, figures.main
"""


def test_a_copy_that_is_extended_as_the_manual_says_has_the_model_map_method_and_format(desk):
    shutil.copytree(ROOT / "uncertainty_core", "uncertainty_core")
    for name in ("app.py", "models", "pages", "tests"):
        (desk / name).symlink_to(ROOT / name)
    for diff in blocks(PAGES["extending"], "diff"):
        apply_diff(diff)
    uses = []
    for block in blocks(PAGES["extending"]):
        if name := re.match(r"# (\S+\.py)\n", block):
            Path(name[1]).write_text(block, encoding="utf-8")
        else:
            uses.append(block)
    assert len(uses) == 4
    here = os.environ | {"PYTHONPATH": str(desk)}
    subprocess.run([sys.executable, "-c", "\n".join([*uses, IN_THE_APP])], env=here, check=True)
    assert np.ptp(PIL.Image.open(desk / "entropy.png")) > 200
