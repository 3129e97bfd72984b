"""Where a command may write: never over an input, a model, or what it did not write itself."""

import hashlib
import json
import os
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from uncertainty_core.errors import InputError, warn
from uncertainty_core.files import check_writable, locked, real, replace_file, same_file, writing_to
from uncertainty_core.locations import cache_folder


def check_named_file(out: Path | None, *inputs: str | Path | None) -> None:
    """A file that the user names is overwritten, unless it is an input or part of a model."""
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
        elif out.is_file() and _holds_images_or_weights(out):
            problem = "holds images or weights, which this command may read"
        else:
            check_writable(out)
            return
    raise InputError(f"{out} {problem}. Name another file for --out.")


def check_folder(out: Path | None) -> None:
    if out:
        check_writable(out / "figure")


def place_of(model: str) -> str:
    """What names a model in a subject: one that is trained anew is still the same thing."""
    from uncertainty_core.bundles.folder import is_network_name, locate

    return model if is_network_name(model) else str(real(locate(model)))


def write_outputs(
    folder: Path, files: Mapping[str, bytes], subject: object, stem: str = ""
) -> list[Path]:
    """Write files whose names the command chose. If one is taken, they all get a number.

    A file is replaced only if it is unchanged since it was written for the same ``subject``. To
    tell, each leaves a receipt in the user's cache. Without that, only its equal replaces it.

    Args:
        files: By name, after ``stem``. The number follows the stem, or else precedes the suffix.
        subject: What the files are about, as JSON can hold it.
    """

    def path(name: str, number: int) -> Path:
        start, end = (stem, name) if stem else (Path(name).stem, Path(name).suffix)
        return folder / (f"{start}-{number}{end}" if number > 1 else f"{start}{end}")

    def may_write(path: Path, content: bytes) -> bool:
        if not os.path.lexists(path):
            return _folded(path.name) not in taken
        if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
            return False
        earlier = path.read_bytes()
        return earlier == content or os.access(_receipt(subject, earlier), os.F_OK)

    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with writing_to(folder), locked(folder):
        taken = {_folded(each.name) for each in folder.iterdir()}
        number = next(n for n in count(1) if all(may_write(path(x, n), files[x]) for x in files))
        in_the_way = [path(x, 1) for x in files if not may_write(path(x, 1), files[x])]
        _leave_receipts(subject, files.values())  # first, in case of a kill
        for name, content in files.items():
            replace_file(path(name, number), content)
    written = [path(name, number) for name in files]
    if in_the_way:
        names = ", ".join(each.name for each in written)
        warn(f"{in_the_way[0]} belongs to something else and is kept. Wrote {names}.")
    return written


def _receipt(subject: object, content: bytes) -> Path:
    facts = json.dumps([subject, hashlib.sha256(content).hexdigest()], sort_keys=True)
    return cache_folder() / "receipts" / hashlib.sha256(facts.encode()).hexdigest()[:32]


def _leave_receipts(subject: object, contents: Iterable[bytes]) -> None:
    with suppress(OSError):
        for receipt in (_receipt(subject, content) for content in contents):
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()


def _folded(name: str) -> str:
    """Names that fold alike are one file once the folder is copied to macOS or Windows."""
    return unicodedata.normalize("NFC", name).casefold()


def _holds_images_or_weights(path: Path) -> bool:
    """Links, manifests and COCO files lead anywhere, so any such file may be an input."""
    from uncertainty_core.inputs.file import File
    from uncertainty_core.inputs.formats import SUFFIXES

    suffix = real(path).suffix.lower()
    if suffix in {*SUFFIXES, ".npy", ".safetensors"} or "-ubyte" in path.name:
        return True
    return suffix not in (".csv", ".tex") and bool(File.of(path).kind_if_any)
