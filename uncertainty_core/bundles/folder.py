"""A bundle's folder: finding it, and reading its files."""

import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, get_args

from safetensors import SafetensorError

from uncertainty_core import hub
from uncertainty_core.bundles.spec import FORMAT_VERSION, Description
from uncertainty_core.clear.calibration import Preset
from uncertainty_core.errors import InputError, check_version, reason
from uncertainty_core.hub.repository import is_saved_network
from uncertainty_core.locations import app_root
from uncertainty_core.networks import unet

SPEC = "model.json"
CARD = "README.md"
WEIGHTS = "weights.safetensors"
BACKGROUND = "background.safetensors"
CALIBRATION = "calibration-{preset}.safetensors"
LOCAL = CALIBRATION.format(preset="local")
CALIBRATIONS = tuple(CALIBRATION.format(preset=preset) for preset in get_args(Preset))
PARTS = WEIGHTS, BACKGROUND, *CALIBRATIONS, LOCAL, SPEC
PREVIOUS = ".doubtmap-previous"

T = TypeVar("T")
D = TypeVar("D", bound=Description)


def installed(extra_folders: Iterable[Path] = ()) -> dict[str, Path]:
    """The bundled models and those in (or at) ``extra_folders``, by name."""
    found: dict[str, Path] = {}
    for parent in (app_root() / "models", *extra_folders):
        specs = [parent / SPEC] if (parent / SPEC).is_file() else parent.glob(f"[!.]*/{SPEC}")
        for spec in sorted(specs):
            name = own = spec.parent.resolve().name
            copies = 1
            while name in found and found[name].resolve() != spec.parent.resolve():
                copies += 1
                name = f"{own}-{copies}"
            found[name] = spec.parent
    return found


def declared_task(folder: Path) -> str:
    """A damaged bundle passes for a classifier, and is refused when it is loaded."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        fields = json.loads((current_folder(folder) / SPEC).read_bytes())
        if "task" in fields:
            return str(fields["task"])
        if fields["architecture"]["name"] == unet.NAME:  # before version 4, neither says
            return "segmentation"
    return "classification"


def is_network_name(name: str | os.PathLike[str]) -> bool:
    """Whether it is like "timm/resnet50" and no path here, or a folder from ``save_pretrained``."""
    if is_saved_network(name) and not Path(name, SPEC).expanduser().exists():
        return name not in installed()
    if not (isinstance(name, str) and re.fullmatch(hub.REPOSITORY, name)) or Path(name).exists():
        return False
    owner = name.partition("/")[0]
    return owner in ("timm", "torchvision") or not Path(owner).exists()


def locate(model: str | Path) -> Path:
    """The folder of a bundled model's name or of a path. A name wins; write ``./name`` if not."""
    bundled = installed()
    if isinstance(model, str) and model in bundled:
        return bundled[model]
    folder = Path(model).expanduser().absolute()
    if folder.name == SPEC:
        folder = folder.parent
    if not folder.exists() and interrupted_save_folder(folder).is_dir():
        return interrupted_save_folder(folder)
    if not (folder / SPEC).is_file():
        problem = f"has no {SPEC}" if folder.is_dir() else "is neither a bundled model nor a folder"
        raise InputError(
            f"{model} {problem}. Choose one of {', '.join(bundled)}, the folder of a bundle, or a "
            "pretrained network such as timm/resnet18.a1_in1k."
        )
    return folder


def name_of(folder: Path) -> str:
    """What a bundle is called: its folder's name, even while that is set aside."""
    return re.sub(r"^\.(.+)\.previous$", r"\1", folder.resolve().name)


def read_part(folder: Path, name: str, parse: Callable[[bytes], T]) -> T:
    """One file of a bundle, with any failure to read or parse it reported as damage."""
    try:
        return parse((current_folder(folder) / name).read_bytes())
    except InputError:
        raise
    except (OSError, SafetensorError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise damaged(folder, f"{name}: {reason(error)}") from error


def read_description(folder: Path, kind: type[D]) -> D:
    """A bundle's description, without loading its weights."""

    def parse(content: bytes) -> D:
        fields = json.loads(content)
        check_version(f"The bundle {folder}", fields["format_version"], FORMAT_VERSION)
        return kind.model_validate(fields)

    return read_part(folder, SPEC, parse)


def damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"The bundle {folder} is damaged ({cause}). Copy or train it again.")


def modification_stamp(folder: Path) -> tuple[object, ...]:
    """Something that changes whenever a file of the bundle does."""
    try:
        stats = [(path.name, path.stat()) for path in sorted(folder.iterdir())]
    except OSError:
        return ()
    return tuple((name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats)


def is_bundle(folder: Path) -> bool:
    """Even a damaged one; but many other programs also write a ``model.json``."""
    with suppress(InputError, TypeError):
        if {"format_version", "about", "provenance"} <= set(read_part(folder, SPEC, json.loads)):
            return True
    return (folder / BACKGROUND).is_file() and any((folder / x).is_file() for x in CALIBRATIONS)


def is_part_of_bundle(path: Path) -> bool:
    return path.name.lower() in (*PARTS, CARD.lower()) and is_bundle(path.parent)


def current_folder(folder: Path) -> Path:
    """Where a consistent set of the bundle's files is, even during a save or after a killed one."""
    return folder / PREVIOUS if (folder / PREVIOUS).is_dir() else folder


def interrupted_save_folder(folder: Path) -> Path:
    """Where Doubtmap 0.1.0 left a bundle, if it was killed while it saved another."""
    return folder.parent / f".{folder.name}.previous"
