"""The public surface. A changed line of ``surface.txt`` needs an upgrade step in the changelog."""

import inspect
import re
import subprocess
import sys

import typer

import uncertainty_core as uc
from tests.helpers import FIXTURES, ROOT, SAMPLES
from uncertainty_core.cli import cli

REFERENCE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")


def parameters(name, function):
    """A line each, so that a new keyword is a new line and breaks none."""
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        position = "" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else f" at {place}"
        yield f"{name}({each.replace(annotation=each.empty)}){position}"


def flags(name, command):
    yield name
    for each in command.params:
        hint = inspect.signature(command.callback).parameters[each.name].annotation
        choices = ["", *re.findall(r"(?<!class )'([\w-]+)'", str(hint))]
        yield from (
            f"{name} {'/'.join(each.opts + each.secondary_opts)} {x}".strip() for x in choices
        )
    for word, child in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {word}", child)


def surface(mnist):
    result, sweep = (
        uc.explain(mnist, SAMPLES / "digit-7.png", versus=1),
        uc.sweep(mnist, SAMPLES / "digit-7.png", frames=2),
    )
    wine, image = uc.load_model("wine"), uc.read_image(SAMPLES / "digit-7.png")
    objects = {
        "uc": (uc, " ".join(set(uc.__all__) - {"InputError", "Opinion"})),
        "uc.Opinion": (uc.Opinion, "from_evidence"),
        "model": (mnist, "classes network preprocess save"),
        "regressor": (wine, "network save"),
        "image": (image, "pixels"),
        "result": (
            result,
            "label verdict opinion adjusted latent maps image residual warnings over_original save "
            "figure export",
        ),
        "opinion": (result.opinion, "evidence belief probability vacuity dissonance"),
        "latent": (result.latent, "conflict scale ood_score p_value unfamiliar"),
        "maps": (result.maps, "belief vacuity dissonance contrast by_class skipped_belief"),
        "audit": (uc.audit(mnist, [image]), "table accepts mean_maps shortcuts export"),
        "experiment": (sweep, "table arrays figure export"),
    }
    lines = [f"uc.{name}" for name in uc.__all__]
    for owner, (value, names) in objects.items():
        for name in names.split():
            member, path = getattr(value, name), f"{owner}.{name}"
            lines += parameters(path, member) if inspect.isroutine(member) else [path]
    lines += [f"score column {name}" for name in uc.score(mnist, [image])]
    return sorted({*lines, *flags("doubtmap", typer.main.get_command(cli))})


def test_the_names_arguments_and_flags_are_those_of_the_snapshot(mnist):
    assert surface(mnist) == (FIXTURES / "surface.txt").read_text().splitlines()


def test_the_reference_gives_each_function_with_all_its_arguments():
    for name in set(uc.__all__) - {"InputError", "Opinion"}:
        listed = re.search(rf"^\| `{name}\((.*?)\)` \|", REFERENCE, re.MULTILINE)[1]
        arguments = list(inspect.signature(getattr(uc, name)).parameters)
        assert re.findall(r"(?:^|, )\**(\w+)", listed) == arguments, name


def test_the_reference_gives_each_command_with_just_its_flags():
    rows = re.findall(r"^\| `doubtmap \[?([a-z ]+)\]?(.*)", REFERENCE, re.MULTILINE)
    listed = {name.strip(): set(re.findall(r"--[\w-]+", rest)) for name, rest in rows}
    shared = set(
        re.findall(r"--[\w-]+", re.search(r"`train` and `adapt` share.*?\n\n", REFERENCE, re.S)[0])
    )
    real = {}
    for line in flags("", typer.main.get_command(cli)):
        if command := line.partition(" --")[0].strip() if " --" in line else "":
            real.setdefault(command, set()).update(re.findall(r"--[\w-]+", line))
    assert listed.keys() == real.keys()
    for command, own in real.items():
        assert own - shared <= listed[command] <= own, command


def test_help_imports_neither_torch_nor_streamlit():
    check = "import sys, uncertainty_core.cli; print({'torch', 'streamlit'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
