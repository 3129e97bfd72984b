"""Options that several commands share."""

import atexit
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from glob import glob
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from typer import Argument, Option

import uncertainty_core as uc
from uncertainty_core.cli.console import say
from uncertainty_core.errors import InputError, reason
from uncertainty_core.evaluation.plan import RivalName

if TYPE_CHECKING:
    from uncertainty_core.attribution import AnyMethod
    from uncertainty_core.bundles.architecture import Factory
    from uncertainty_core.bundles.model import Model


def out_option(help: str) -> Any:
    """``--out``, with ``~`` expanded, which shells leave alone on Windows and in ``--out=~/x``."""
    return Option(help=help, callback=lambda path: path and path.expanduser())


PresetName = Literal["default", "paper"]

Data = Annotated[
    str,
    Argument(
        help="A folder of images, its zip or tar archive, an .npz file, IDX files, "
        "a CSV manifest, or a public set's name."
    ),
]
Download = Annotated[bool, Option("--download", help="Fetch a data set that is given by name.")]
Groups = Annotated[Path | None, Option(help="A CSV file of path and subject, to split by subject.")]
SplitOption = Annotated[
    str | None, Option(metavar="train|val|test", help="Only this part of the set.")
]
OwnData = Annotated[
    bool | None,
    Option(
        "--own/--foreign",
        help="Whether the labels mean the model's classes. [default: judged from the images]",
    ),
]
Rename = Annotated[
    list[str] | None,
    Option(metavar="OLD=NEW", help="Rename a class; the same new name merges classes. Repeatable."),
]
ModelName = Annotated[
    str,
    Option("--model", help="A bundled model, a bundle's folder, or a name such as timm/resnet50."),
]
ModelFolders = Annotated[
    list[str] | None,
    Option(
        "--models", help="A bundle, a folder of them, or a name such as timm/resnet50. Repeatable."
    ),
]
ModelFactory = Annotated[
    str | None,
    Option(metavar="MODULE:FUNCTION", help="The function that builds your own network."),
]
PresetOption = Annotated[
    PresetName | None, Option(help="CLEAR's preset. [default: the model's usual one]")
]
Presets = Annotated[
    list[str] | None,
    Option("--preset", metavar="default|paper", help="A CLEAR preset to calibrate. Repeatable."),
]
LayersOption = Annotated[
    list[str] | None,
    Option("--layer", help="A layer for CLEAR to watch. Repeatable. [default: every stage]"),
]
Device = Annotated[
    str,
    Option(envvar="DOUBTMAP_DEVICE", metavar="auto|cpu|cuda|cuda:N|mps", help="Where to compute."),
]
Cluster = Annotated[
    str | None,
    Option("--ray", metavar="ADDRESS", help="Compute on this Ray cluster; local starts one."),
]
FitOption = Annotated[
    Literal["auto", "resize"],
    Option(help="auto also inverts, crops and centres a digit for a handwriting model."),
]
Force = Annotated[
    bool, Option("--force", help="Replace a model, or another input's result, in --out.")
]
IncludeInput = Annotated[
    bool,
    Option(
        "--include-input",
        help="Show a scan's picture even if its header declares burned-in text, and store the "
        "uncut input in arrays and zips.",
    ),
]
TableFile = Annotated[Path | None, out_option("A .csv or .tex file for every figure.")]
SamplingSeed = Annotated[int, Option(min=0, max=2**32 - 1)]


def load(name: str, device: str, factory: str | None = None) -> Any:
    return uc.load_model(name, device, factory=import_factory(factory))


def load_classifier(name: str, device: str, factory: str | None) -> "Model":
    from uncertainty_core.bundles.model import require_opinions

    return require_opinions(load(name, device, factory))


def is_model_or_function(name: str) -> bool:
    from uncertainty_core.bundles.folder import installed

    is_path = "/" in name or ":" in name or Path(name).expanduser().is_dir()
    return name not in get_args(RivalName) and (is_path or name in installed())


def rival(name: str, device: str, factory: str | None) -> Any:
    is_function = re.fullmatch(r"[\w.]+:\w+", name)
    return _imported(name, "score") if is_function else load_classifier(name, device, factory)


def offered(models: list[str] | None) -> list[Path]:
    """The folders behind ``--models``. A pretrained network becomes a bundle, for this launch."""
    from uncertainty_core.bundles.folder import is_network_name

    folders = []
    for each in map(str, models or ()):
        folder = _bundle_of(each) if is_network_name(each) else Path(each).expanduser()
        if not folder.is_dir():
            raise InputError(f"{each} is not a folder. Give a bundle, or a folder of bundles.")
        folders.append(folder.absolute())
    return folders


def _bundle_of(name: str) -> Path:
    from uncertainty_core import hub

    if size := hub.megabytes_to_download(name):
        say(f"{name} is a download of {size:,.0f} MB from Hugging Face, once. Ctrl-C stops it.")
    parent = tempfile.TemporaryDirectory(prefix="doubtmap-")
    atexit.register(parent.cleanup)
    folder = Path(parent.name, Path(name).resolve().name)
    load(name, "cpu").save(folder)
    return folder


def methods_named(names: Iterable[str]) -> "list[AnyMethod]":
    """Built-in methods by name, and the user's own as ``package.module:function``."""
    from uncertainty_core.analysis.explanation import distinct_methods

    unique = dict.fromkeys(names)
    return distinct_methods(_imported(x, "method") if ":" in x else x for x in unique)


def expanded(patterns: Iterable[str | Path]) -> list[str]:
    """With ``*`` and ``?`` expanded, which Windows' shells leave to the program."""
    names = []
    for pattern in map(str, patterns):
        found = []
        if not os.path.lexists(pattern):
            # Brackets are no wildcard on Windows. Path.glob would take hidden files too.
            found = sorted(glob(pattern.replace("[", "[[]"), recursive=True))  # noqa: PTH207
        names += found or [pattern]
    return names


def renames(pairs: list[str] | None) -> dict[str, str] | None:
    """The ``OLD=NEW`` pairs as a mapping, or ``None`` if there are none."""
    names = {}
    for pair in pairs or ():
        old, _, new = pair.rpartition("=")
        if not (old and new):
            raise InputError(f'--rename "{pair}" lacks a name. Write OLD=NEW.')
        names[old] = new
    return names or None


def import_factory(name: str | None) -> "Factory | None":
    """The function that ``package.module:function`` names, looked for in this folder too."""
    if name is None:
        return None
    from torch import nn

    function = _imported(name, "model factory")

    def factory() -> Any:
        try:
            network = function()
        except Exception as error:
            raise InputError(
                f"The model factory {name} failed ({reason(error)}). Fix it."
            ) from error
        members = network if isinstance(network, list | tuple) else [network]
        if not (members and all(isinstance(each, nn.Module) for each in members)):
            raise InputError(f"{name} returned a {type(network).__name__}. Return an nn.Module.")
        return network

    return factory


def _imported(name: str, role: str) -> Any:
    module, _, attribute = name.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(import_module(module), attribute)
    except Exception as error:  # importing runs the user's code
        raise InputError(
            f"Cannot import the {role} {name} ({reason(error)}). "
            "Write package.module:function, for a module that is installed or in this folder."
        ) from error
