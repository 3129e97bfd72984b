"""What a command may overwrite, which it checks before it starts to work.

A file that the user names outright, and a command's own results for the same inputs, are replaced.
A model, or another input's result, is replaced only with ``--force``. An input never is.
"""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from uncertainty_core.errors import InputError, warn
from uncertainty_core.files import (
    check_writable,
    folder_lock,
    real,
    replace_file,
    same_file,
    unused_path,
    writing_to,
)

INDEX = ".doubtmap-results"
"""Beside the results, with lines of digests: a file's, and then those of its inputs and model."""


def check_named_file(out: Path | None, *inputs: str | Path | None) -> None:
    if out is None:
        return
    from uncertainty_core.bundles.folder import is_part_of_bundle

    with writing_to(out):
        if out.is_dir():
            problem = "is a folder"
        elif any(same_file(out, Path(each).expanduser()) for each in inputs if each):
            problem = "is an input of this command"
        elif is_part_of_bundle(out) or is_part_of_bundle(real(out)):
            problem = "is part of a model"
        elif out.is_file() and _may_be_input(out):
            problem = "holds images, weights or code, which this command may read"
        elif out.suffix.lower() in (".png", ".pdf", ".svg", ".zip", ".npz", ".xlsx", ".json"):
            problem = "would hold a CSV table, and so not open"
        else:
            check_writable(out)
            return
    raise InputError(f"{out} {problem}. Name another file for --out.")


def check_model_folder(out: Path, force: bool, weights: Path | None = None) -> None:
    from uncertainty_core.bundles.folder import PARTS
    from uncertainty_core.bundles.saving import check_destination, holds_bundle

    check_destination(out)
    if weights and any(same_file(weights, out / name) for name in PARTS):
        raise InputError(f"{weights} is an input, and would be replaced. Choose another --out.")
    if holds_bundle(out) and not force:
        raise InputError(
            f"{out} already holds a model. Add --force to replace it, or give --out a new folder."
        )


@dataclass(frozen=True)
class ResultFiles:
    """The files of one result, whose names the command chooses. Making this checks them.

    Attributes:
        names: All that the result may have, each after ``stem``.
        inputs: Their digests, which stay the same if the files move. A result for some of them is
            replaced too, as a worklist is once its folder has more scans.
        sources: The real paths of the files that the command reads.
        model: Its ``identities``, of which one must match.
    """

    folder: Path
    stem: str
    names: Collection[str]
    inputs: Collection[str]
    force: bool
    sources: Collection[Path] = ()
    model: Collection[str] = ("",)

    def __post_init__(self) -> None:
        check_writable(self.folder / INDEX)
        with writing_to(self.folder):
            self._check(self.names)

    def path(self, name: str) -> Path:
        return self.folder / f"{self.stem}{name}"

    def write(self, files: Mapping[str, bytes]) -> None:
        """In place of the whole earlier result, so that no stale map passes for a new one."""
        names = {*self.names, *files}
        origins = [" ".join(sorted(_digests(*self.inputs, each))) for each in self.model]
        lines = [f"{_digest(content)} {each}\n" for content in files.values() for each in origins]
        with writing_to(self.folder), folder_lock(self.folder):
            for path in self._check(names):  # again, as another run may have come between
                kept = path.rename(unused_path(path, ".bak"))
                warn(f"{path} may be your own work, and is kept as {kept.name}.")
            with (self.folder / INDEX).open("a") as index:  # first, in case of a kill
                index.writelines(lines)
            for name in names - files.keys():
                self.path(name).unlink(missing_ok=True)
            for name, content in files.items():
                replace_file(self.path(name), content)

    def _check(self, names: Iterable[str]) -> list[Path]:
        """Refuse to overwrite. Returns the edited or unknown files, which ``force`` backs up."""
        unknown, own = [], _digests(*self.inputs, *self.model)
        for path in filter(os.path.lexists, map(self.path, names)):
            if real(path) in self.sources:
                raise InputError(f"{path} is an input of this command. Choose another --out.")
            origins = self._origins(path)
            if not (self.force or any(each <= own for each in origins)):
                what, remedy = "is the result of another input or model", "replace it"
                if not origins:
                    what, remedy = "was edited, or is no known result", "rename it to .bak"
                raise InputError(
                    f"{path} {what}. Add --force to {remedy}, or choose another --out."
                )
            if not origins:
                unknown.append(path)
        return unknown

    def _origins(self, path: Path) -> list[set[str]]:
        """The inputs for which a file of this content was written here."""
        if path.is_symlink() or not (path.is_file() and (self.folder / INDEX).is_file()):
            return []
        index = (self.folder / INDEX).read_text(errors="replace")
        return [set(x.split()) for x in re.findall(f"{_digest(path.read_bytes())} (.+)\n", index)]


def identities(name: str, digest: str) -> tuple[str, str]:
    """A model is the same if it has only been moved, or has been trained anew where it was."""
    from uncertainty_core.bundles.folder import is_network_name, locate

    return digest, name if is_network_name(name) else str(real(locate(name)))


def numbered(stems: Iterable[str]) -> Iterator[str]:
    """With a number after each repeat. macOS and Windows ignore case and Unicode form."""
    seen = Counter[str]()
    for stem in stems:
        seen[folded := unicodedata.normalize("NFC", stem).casefold()] += 1
        yield stem if seen[folded] == 1 else f"{stem}-{seen[folded]}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _digests(*facts: str) -> set[str]:
    return {_digest(os.fsencode(each)) for each in facts}


def _may_be_input(path: Path) -> bool:
    """Judged by its kind, since links, manifests, COCO files and imports can point anywhere."""
    from uncertainty_core.inputs.file import File
    from uncertainty_core.inputs.formats import SUFFIXES

    suffix = real(path).suffix.lower()
    if suffix in {*SUFFIXES, ".npy", ".safetensors", ".py"} or "-ubyte" in path.name:
        return True
    return suffix not in (".csv", ".tex") and bool(File.of(path).kind_if_any)
